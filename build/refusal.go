package build

import (
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Refusal is the error of a build whose inputs lack a platform. Its report is not concluded.
type Refusal struct{ Report finding.Report }

func (r *Refusal) Error() string {
	messages := make([]string, len(r.Report.Findings))
	for i, f := range r.Report.Findings {
		messages[i] = f.Image + ": " + f.Message
	}
	return strings.Join(messages, "\n")
}

// Unwrap returns finding.ErrRefused.
func (r *Refusal) Unwrap() error { return finding.ErrRefused }
