package registry

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/everyarch/everyarch/images/store"
)

var (
	errStalled = errors.New("the registry was silent")
	errWebPage = refusal("the answer is a web page, not a registry's; check the host, and whether a proxy or a login portal is in the way")
)

// refusal is a fault that another try would not cure.
type refusal string

func (r refusal) Error() string { return string(r) }

// networkError means that no whole answer arrived.
type networkError struct{ cause error }

func (n networkError) Error() string { return "the connection failed: " + n.cause.Error() }

// Unwrap hides the ends of file, which a reader's caller would blame on the content.
func (n networkError) Unwrap() error {
	if errors.Is(n.cause, io.EOF) || errors.Is(n.cause, io.ErrUnexpectedEOF) {
		return nil
	}
	return n.cause
}

// sourceError comes from the store that an upload reads, not from this registry.
type sourceError struct{ error }

func (s sourceError) Unwrap() error { return s.error }

// statusError is an answer other than success.
type statusError struct {
	status     int
	code, text string
	retryAfter time.Duration
	loginFrom  string
	elsewhere  string // the host that answered, if the registry pointed at another
}

func (s *statusError) Error() string {
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", cmp.Or(s.elsewhere, "the registry"), s.status, http.StatusText(s.status)))
	if said := strings.Trim(s.code+": "+s.text, ": "); said != "" {
		message += " (" + said + ")"
	}
	return message
}

func statusOf(err error) int {
	if status, ok := errors.AsType[*statusError](err); ok && !is[sourceError](err) {
		return status.status
	}
	return 0
}

// failure closes the reply and describes it, without any secret that the registry echoed.
func (r reply) failure(as login) *statusError {
	failure := &statusError{status: r.StatusCode, loginFrom: as.source}
	body := r.discard()
	var parsed struct {
		Errors  []struct{ Code, Message string }
		Details string
	}
	switch {
	case json.Unmarshal(body, &parsed) == nil && len(parsed.Errors) > 0:
		failure.code, failure.text = parsed.Errors[0].Code, parsed.Errors[0].Message
	case parsed.Details != "":
		failure.text = parsed.Details
	case r.mediaType() == "text/plain":
		failure.text = string(body)
	}
	_, sent, _ := strings.Cut(r.authorization, " ")
	for _, secret := range []string{sent, as.basic(), as.Password, as.IdentityToken} {
		if secret != "" {
			failure.code, failure.text = strings.ReplaceAll(failure.code, secret, "***"), strings.ReplaceAll(failure.text, secret, "***")
		}
	}
	failure.code, failure.text = excerpt(failure.code), excerpt(failure.text)
	if seconds, err := strconv.ParseUint(r.Header.Get("Retry-After"), 10, 32); err == nil {
		failure.retryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(r.Header.Get("Retry-After")); err == nil {
		failure.retryAfter = time.Until(date)
	}
	return failure
}

// excerpt makes a registry's words one short, printable line.
func excerpt(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.300s", strings.Join(words, " "))
}

func isTLSFault(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return is[*tls.CertificateVerificationError](err) || ok && failed.Op == "remote error"
}

// failed names the repository, the step and the likely cause.
func (r *repository) failed(step string, err error) error {
	if err == nil {
		return nil
	}
	if source, ok := errors.AsType[sourceError](err); ok {
		return source.error
	}
	if advice := r.advice(err); advice != "" {
		return fmt.Errorf("%s: %s: %w; %s", r.label, step, err, advice)
	}
	return fmt.Errorf("%s: %s: %w", r.label, step, err)
}

func (r *repository) advice(err error) string {
	if status, ok := errors.AsType[*statusError](err); ok && !errors.Is(err, store.ErrImmutable) {
		return r.statusAdvice(status)
	}
	switch {
	case is[refusal](err):
		return ""
	case is[*tls.CertificateVerificationError](err):
		return "if the registry has a private CA, pass its certificate with --ca-file, or put it in certs.d/" + r.host.name
	case isTLSFault(err):
		return "the registry ended the TLS handshake; if it wants a client certificate, put NAME.cert and NAME.key in certs.d/" + r.host.name
	case errors.Is(err, http.ErrSchemeMismatch):
		return "the registry speaks plain HTTP; if you trust the network, add --insecure-registry " + r.host.name
	case is[*net.DNSError](err):
		return "check the host's name and the network; without access to it, use --mirror"
	case isUnreachable(err):
		return "check the host and the port, and that the registry is running"
	case errors.Is(err, errStalled):
		return "check the network, or allow a longer silence with --registry-timeout"
	case is[networkError](err):
		return "check the network and any proxy, and run the command again"
	}
	return ""
}

func (r *repository) statusAdvice(s *statusError) string {
	logIn := fmt.Sprintf("`docker login %s` or `podman login %[1]s`", r.host.name)
	denied := s.status == http.StatusUnauthorized || s.status == http.StatusForbidden
	switch {
	case denied && s.elsewhere != "":
		return "the registry pointed at that host, and credentials go to no other host; check its storage, and the address that it calls its own"
	case denied && s.loginFrom == "":
		return "no credentials were found for this registry: run " + logIn + ", and check the repository's name"
	case s.status == http.StatusUnauthorized:
		return fmt.Sprintf("the credentials from %s were refused: the password is wrong or has expired, or the account has no access to this repository; run %s", s.loginFrom, logIn)
	case denied:
		return fmt.Sprintf("the credentials from %s lack permission for this; check the repository's name and the account's rights", s.loginFrom)
	case s.status == http.StatusTooManyRequests && s.retryAfter > 0:
		return fmt.Sprintf("this is a rate limit, and the registry asks to wait %s; a login or a --mirror may lift it", s.retryAfter.Round(time.Second))
	case s.status == http.StatusTooManyRequests:
		return "this is a rate limit: wait, log in, or use --mirror"
	case s.status == http.StatusNotFound:
		return "some registries need the repository to be created before the first push"
	case s.status == http.StatusRequestEntityTooLarge:
		return "the registry, or a proxy in front of it, limits the size of a request"
	case s.status == http.StatusMethodNotAllowed:
		return "the registry may be read-only, or a pull-through cache"
	case s.status >= http.StatusInternalServerError:
		return "the fault is the registry's: run the command again later"
	}
	return ""
}
