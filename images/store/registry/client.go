// Package registry is a client for the OCI distribution API that asks little and survives much.
package registry

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

// DefaultTimeout is how long a registry may stay silent before a request is tried again.
const DefaultTimeout = 20 * time.Second

// Options configure a Client. The zero value is anonymous, with the system's trusted roots.
type Options struct {
	// Environment, as from os.Environ, locates Docker's and podman's files and runs credential helpers.
	Environment []string
	// Insecure lists each HOST or HOST:PORT that may use plain HTTP or an unverified certificate.
	Insecure []string
	// CAFiles hold PEM certificates to trust beside the system's.
	CAFiles []string
	// Mirrors redirect reading.
	Mirrors []Mirror
	// Timeout bounds a silence, not a transfer. A short one also shortens the pauses between tries.
	Timeout time.Duration
	// Cache keeps manifests by digest.
	Cache *cache.Cache
	// Warn receives each distinct warning once, from any goroutine.
	Warn func(message string)
}

// Client shares connections and tokens between all its repositories. It implements store.Opener for registries.
type Client struct {
	options Options
	roots   []*x509.Certificate
	logins  *keychain
	hosts   memo.Map[string, *host]
	warned  sync.Map
}

// NewClient returns a client. It reads the CA files, and touches no network.
func NewClient(options Options) (*Client, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	c := &Client{options: options}
	c.logins = &keychain{environment: options.Environment, warn: c.warn}
	var err error
	if c.roots, err = readCAFiles(options.CAFiles); err != nil {
		return nil, err
	}
	return c, nil
}

// Reader implements store.Opener.
func (c *Client) Reader(ctx context.Context, ref store.Ref) (store.Reader, error) {
	return c.open(ctx, ref.Repository, c.options.Mirrors, "pull")
}

// Writer implements store.Opener.
func (c *Client) Writer(ctx context.Context, ref store.Ref) (store.Writer, error) {
	return c.open(ctx, ref.Repository, nil, "pull,push")
}

func (c *Client) open(ctx context.Context, written string, mirrors []Mirror, actions string) (store.Writer, error) {
	parsed, err := name.NewRepository(written)
	if err != nil {
		return nil, err
	}
	label := written
	if target, found := mirrored(mirrors, parsed); found {
		if parsed, err = name.NewRepository(target); err != nil {
			return nil, fmt.Errorf("the mirror of %s: %w", written, err)
		}
		label = fmt.Sprintf("%s (the mirror of %s)", target, written)
	}
	hostName := canonicalHost(parsed.RegistryStr())
	h, err := c.hosts.Do(ctx, hostName, func() (*host, error) { return c.newHost(hostName) })
	if err != nil {
		return nil, err
	}
	return &repository{host: h, name: parsed.RepositoryStr(), label: label, scope: parsed.Scope(actions)}, nil
}

func (c *Client) warn(message string) {
	if _, said := c.warned.LoadOrStore(message, true); !said && c.options.Warn != nil {
		c.options.Warn(message)
	}
}
