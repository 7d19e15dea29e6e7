package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build/scaffold"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

func newInitCommand(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "init",
		Short: "Write " + config.FileName + " from what the project holds",
		Long: "Write " + config.FileName + " from the main packages, Dockerfiles, .ko.yaml, .goreleaser.yaml or kubebuilder scaffold in this\n" +
			"directory. It says what it could not carry over, and overwrites nothing.",
		Example: "  everyarch init && everyarch build\n  KO_DOCKER_REPO=ghcr.io/acme everyarch init",
		Args:    cobra.NoArgs,
	}, func(context.Context, []string) error { return a.initProject() })
}

func (a *app) initProject() error {
	if a.config.Path() != "" {
		return fmt.Errorf("%s exists, and init overwrites nothing; move it away to start again", a.config.Path())
	}
	proposal, err := scaffold.Project{Dir: ".", ConfigName: config.FileName, KoRepository: os.Getenv("KO_DOCKER_REPO")}.Propose()
	if err != nil {
		return err
	}
	if err := proposal.Write("."); err != nil {
		return err
	}
	done := struct {
		Files  []string `json:"files"`
		Images []string `json:"images"`
		Notes  []string `json:"notes"`
	}{Images: proposal.Images, Notes: append([]string{}, proposal.Notes...)}
	for _, file := range proposal.Files {
		done.Files = append(done.Files, file.Name)
	}
	if a.wantsJSON() {
		return report.JSON(a.stdout, done)
	}
	fmt.Fprintf(a.stdout, "wrote %s\nimages: %s\n", strings.Join(done.Files, " and "), strings.Join(done.Images, ", "))
	for _, note := range done.Notes {
		fmt.Fprintln(a.stdout, "note:", report.Line(note))
	}
	_, err = fmt.Fprintln(a.stdout, "next: everyarch build")
	return err
}
