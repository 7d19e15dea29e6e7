package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/internal/report"
	"github.com/everyarch/everyarch/release/sign"
)

func newKeygenCommand(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "keygen [NAME]",
		Short: "Make a signing key pair in cosign's format",
		Long: "Writes NAME.key and NAME.pub; NAME is cosign unless you give one. It never overwrites a file.\n" +
			"The password is " + passwordVariable + ", or is asked for on a terminal.",
		Example: "  everyarch keygen\n  COSIGN_PASSWORD=$secret everyarch keygen ~/keys/release",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, args []string) error {
		name := "cosign"
		if len(args) > 0 {
			name = strings.TrimSuffix(args[0], ".key")
		}
		if info, err := os.Stat(name); len(args) > 0 && (err == nil && info.IsDir() || strings.HasSuffix(name, "/")) {
			name = filepath.Join(name, "cosign")
		}
		return a.keygen(ctx, name+".key", name+".pub")
	})
}

func (a *app) keygen(ctx context.Context, private, public string) error {
	for _, path := range []string{private, public} {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, and keygen overwrites nothing; move it away, or give another NAME", path)
		}
	}
	password, err := a.newPassword(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(private), 0o700); err != nil {
		return err
	}
	key, err := sign.WriteKeyPair(private, public, password)
	if err != nil {
		return err
	}
	if len(password) == 0 {
		a.say("warning: the key has no password, so whoever reads %s can sign; set %s to give it one", private, passwordVariable)
	}
	if a.wantsJSON() {
		return report.JSON(a.stdout, map[string]string{"privateKey": private, "publicKey": public, "id": key.ID()})
	}
	_, err = fmt.Fprintf(a.stdout, "%s  private: keep it out of git, and sign with --key\n%s  public: verify with --public-key\n", report.Line(private), report.Line(public))
	return err
}

func (a *app) newPassword(ctx context.Context) ([]byte, error) {
	if password, set := os.LookupEnv(passwordVariable); set || !canPrompt() {
		return []byte(password), nil
	}
	password, err := a.askPassword(ctx, "Password for the new key")
	if err != nil {
		return nil, err
	}
	again, err := a.askPassword(ctx, "The same again")
	if err == nil && !bytes.Equal(password, again) {
		err = errors.New("the passwords differ; no key was made")
	}
	return password, err
}
