package registry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/internal/textfile"
)

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && address.IsLoopback()
}

func isLinkLocal(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return err == nil && (address.Unmap().IsLinkLocalUnicast() || address.IsUnspecified())
}

func (c *Client) isInsecure(u *url.URL) bool {
	return slices.ContainsFunc(c.options.Insecure, func(listed string) bool {
		return strings.EqualFold(listed, u.Host) || strings.EqualFold(strings.Trim(listed, "[]"), u.Hostname())
	})
}

// mayVisit judges an address that a registry named: a redirect, an upload, a page or a token service.
func (c *Client) mayVisit(registry, target *url.URL) error {
	switch {
	case sameOrigin(registry, target), c.isInsecure(target):
		return nil
	case isLinkLocal(target), isLoopback(target) && !isLoopback(registry):
		return refusal(fmt.Sprintf("the registry points at %s, an address local to this machine; if that is meant, add --insecure-registry %[1]s", target.Host))
	case target.Scheme != "https" && !isLoopback(target):
		return refusal(fmt.Sprintf("the registry points at %s without TLS; if that is meant, add --insecure-registry %[1]s", target.Host))
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Port() == "" {
			return map[string]string{"http": "80", "https": "443"}[u.Scheme]
		}
		return u.Port()
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// tlsConfig trusts the system's roots, the CA files, and what certs.d holds for the host.
func (c *Client) tlsConfig(hostName string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	roots := slices.Clone(c.roots)
	for _, dir := range c.logins.certificateDirs() {
		entries, _ := os.ReadDir(filepath.Join(dir, hostName))
		for _, entry := range entries {
			path := filepath.Join(dir, hostName, entry.Name())
			var err error
			switch filepath.Ext(path) {
			case ".crt":
				var more []*x509.Certificate
				more, err = readCertificates(path)
				roots = append(roots, more...)
			case ".cert":
				var pair tls.Certificate
				if pair, err = tls.LoadX509KeyPair(path, strings.TrimSuffix(path, ".cert")+".key"); err == nil {
					config.Certificates = append(config.Certificates, pair)
				}
			}
			if err != nil {
				c.warn(fmt.Sprintf("%s is not used: %v", path, err))
			}
		}
	}
	var err error
	config.RootCAs, err = withSystemRoots(roots)
	return config, err
}

// Roots returns the system's trusted roots with those in the PEM files, for a tls.Config. With no files it is nil, which means the same.
func Roots(caFiles []string) (*x509.CertPool, error) {
	roots, err := readCAFiles(caFiles)
	if err != nil {
		return nil, err
	}
	return withSystemRoots(roots)
}

func withSystemRoots(roots []*x509.Certificate) (*x509.CertPool, error) {
	if len(roots) == 0 {
		return nil, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		pool.AddCert(root)
	}
	return pool, nil
}

func readCAFiles(paths []string) (roots []*x509.Certificate, err error) {
	for _, path := range paths {
		more, err := readCertificates(path)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		roots = append(roots, more...)
	}
	return roots, nil
}

func readCertificates(path string) (certificates []*x509.Certificate, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate (-----BEGIN CERTIFICATE-----); `openssl x509 -inform der` converts a binary one", path)
	}
	return certificates, nil
}
