package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/term"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/progress"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

// printReport writes a concluded report to standard output, in the chosen format.
func (a *app) printReport(r finding.Report) error { return a.printReportOf("image", r) }

// printReportOf is printReport for rows that are something else, such as a "tool".
func (a *app) printReportOf(noun string, r finding.Report) error {
	options := a.reportOptions(os.Stdout)
	options.Noun = noun
	switch config.Format.In(a.config) {
	case "json":
		return report.JSON(a.stdout, r)
	case "sarif":
		return report.SARIF(a.stdout, r, options)
	case "junit":
		return report.JUnit(a.stdout, r, options)
	case "github":
		a.appendJobSummary(r)
		return report.GitHub(a.stdout, r, options)
	}
	return report.Text(a.stdout, r, options)
}

// appendJobSummary adds a concluded report to the summary of a GitHub job. Elsewhere it does nothing.
// A summary is a courtesy, so failing to write it changes no exit status.
func (a *app) appendJobSummary(r finding.Report) {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		err = errors.Join(report.Summary(file, r, a.reportOptions(file)), file.Close())
	}
	if err != nil {
		a.say("warning: no job summary, since GITHUB_STEP_SUMMARY cannot be written: %v", err)
	}
}

func (a *app) reportOptions(destination *os.File) report.Options {
	options := report.Options{FailOn: a.judgement().FailOn, Version: thisBuild().Version, Locate: inWorkspace}
	if isScreen(destination) {
		options.Width, _, _ = term.GetSize(int(destination.Fd()))
		// Windows' old console, which sets neither variable, would show the codes.
		knowsColour := runtime.GOOS != "windows" || os.Getenv("WT_SESSION")+os.Getenv("TERM") != ""
		options.Colour = knowsColour && os.Getenv("NO_COLOR") == ""
	}
	return options
}

// inWorkspace returns a file's path from the root of the checkout, where GitHub looks for it.
func inWorkspace(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	root, rootErr := filepath.Abs(cmp.Or(os.Getenv("GITHUB_WORKSPACE"), "."))
	absolute, fileErr := filepath.Abs(file)
	if relative, err := filepath.Rel(root, absolute); errors.Join(rootErr, fileErr, err) == nil && filepath.IsLocal(relative) {
		file = relative
	}
	return filepath.ToSlash(filepath.Clean(file))
}

func isScreen(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// progress returns where the libraries report their steps. On a terminal, the first call
// replaces a.stdout and a.stderr, so it must come before anything else takes hold of them.
func (a *app) progress() progress.Func {
	if beside, live := a.stderr.(report.Beside); live {
		return beside.Board.Update
	}
	// Some CI systems give a job a terminal, and keep every frame in its log.
	if !isScreen(os.Stderr) || os.Getenv("CI") != "" {
		return report.LogProgress(a.stderr)
	}
	board := report.NewBoard(os.Stderr)
	a.stdout, a.stderr = board.Beside(a.stdout), board.Beside(a.stderr)
	a.onClose(board.Close)
	return board.Update
}
