package cli

import (
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/progress"
)

// printReport writes a concluded report to standard output, in the chosen format.
func (a *app) printReport(r finding.Report) error {
	return printJSON(a.stdout, r)
}

// progress returns where the libraries report their steps.
func (a *app) progress() progress.Func {
	return func(event progress.Event) {
		if !event.Done {
			a.say("%s %s %s", event.Image, event.Platform, event.Step)
		}
	}
}
