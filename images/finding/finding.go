// Package finding holds what a check says: findings, and the report that collects them.
package finding

import (
	"errors"
	"fmt"

	"github.com/everyarch/everyarch/images/platform"
)

// Severity says how sure a finding is.
type Severity string

// An error will fail, a warning may, and a note says what was not judged.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// AtLeast reports whether s is as severe as threshold, or more.
func (s Severity) AtLeast(threshold Severity) bool {
	return s == threshold || s == Error || threshold == Note
}

// Finding is one cause of failure or doubt. Its text may come from an image,
// so whatever prints it must escape it.
type Finding struct {
	Severity Severity          `json:"severity"`
	Rule     Rule              `json:"rule"`
	Image    string            `json:"image"`
	Platform platform.Platform `json:"platform"`
	// Path is the file at fault, by the name under which it is run or loaded.
	Path string `json:"path,omitempty"`
	// Chain leads from the command to the file at fault.
	Chain []string `json:"chain,omitempty"`
	// Layer is the digest of the layer that brought the fault, and Step its Dockerfile step.
	Layer   string  `json:"layer,omitempty"`
	Step    string  `json:"step,omitempty"`
	Message string  `json:"message"`
	Hint    string  `json:"hint,omitempty"`
	Source  *Source `json:"source,omitempty"`
}

// Source is a place in a manifest or config file.
type Source struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// ErrRefused marks work that could have been done, and was refused because the result would be wrong.
var ErrRefused = errors.New("refused")

// Refuse returns an error that wraps ErrRefused.
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}
