package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

const (
	passwordVariable = "COSIGN_PASSWORD"
	variableScheme   = "env://"
	maxKeySize       = 1 << 20
)

// keyPlace returns a setting that names a key. It cannot be an IsPath setting, since it may be a URI.
func (a *app) keyPlace(setting config.Setting[string]) string {
	if a.config.Origin(setting.Entry) == config.FromFile {
		return a.besideConfig(setting.In(a.config))
	}
	return setting.In(a.config)
}

// keyFiles are where a private key may lie. keygen's default always counts, so that build and release give one digest.
func (a *app) keyFiles() []string {
	const fromKeygen = "cosign.key"
	return []string{cmp.Or(a.keyPlace(config.Key), fromKeygen), fromKeygen}
}

// publicKeyBeside returns where the other half of a private key usually lies.
func publicKeyBeside(private string) string {
	return strings.TrimSuffix(private, filepath.Ext(private)) + ".pub"
}

func (a *app) besideConfig(place string) string {
	if place == "" || strings.Contains(place, "://") || filepath.IsAbs(place) {
		return place
	}
	return filepath.Join(a.config.Dir(), place)
}

func isKMS(place string) bool {
	return strings.Contains(place, "://") && !strings.HasPrefix(place, variableScheme)
}

// readKey reads a file, or the variable of env://VARIABLE.
func readKey(place string) ([]byte, error) {
	if variable, found := strings.CutPrefix(place, variableScheme); found {
		if os.Getenv(variable) == "" {
			return nil, fmt.Errorf("the variable %s is empty or not set", variable)
		}
		return []byte(os.Getenv(variable)), nil
	}
	file, err := os.Open(place)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeySize+1))
	if len(data) > maxKeySize {
		return nil, fmt.Errorf("%w: %s is too large to be a key or a trusted root", store.ErrLimit, place)
	}
	return data, err
}

// keyPassword is empty where there is neither a variable nor a terminal, which suits a key without one.
func (a *app) keyPassword(ctx context.Context, key string) ([]byte, error) {
	if password, set := os.LookupEnv(passwordVariable); set || !canPrompt() {
		return []byte(password), nil
	}
	return a.askPassword(ctx, "Password for "+key)
}

func passwordAdvice() string {
	switch password, set := os.LookupEnv(passwordVariable); {
	case password != strings.TrimSpace(password):
		return passwordVariable + " starts or ends with a blank or a line end"
	case password != "":
		return "check " + passwordVariable
	case !set && canPrompt():
		return "try again"
	}
	return "set " + passwordVariable
}

func canPrompt() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func (a *app) askPassword(ctx context.Context, prompt string) (password []byte, err error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(a.stderr, report.Line(prompt), ": ")
	defer fmt.Fprintln(a.stderr)
	typed := make(chan error, 1)
	var answer []byte
	go func() {
		var err error
		answer, err = term.ReadPassword(terminal)
		typed <- err
	}()
	select {
	case err := <-typed:
		return answer, err
	case <-ctx.Done():
		// Ctrl-C must not leave the terminal without echo.
		return nil, errors.Join(ctx.Err(), term.Restore(terminal, before))
	}
}
