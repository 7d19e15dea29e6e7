package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

// ErrNoBreakSpace is a mistake that no editor shows.
var ErrNoBreakSpace = errors.New("this line has a no-break space, as text copied from a web page does; use plain spaces")

// Mistake is why typed or pasted YAML does not parse, which the library's own message hides.
type Mistake struct {
	// Offset is a byte of the line at fault, or its end.
	Offset int
	Cause  error
}

// YAMLMistake looks for a usual mistake in text that the library refused for the given problem.
func YAMLMistake(text []byte, problem string) (mistake Mistake, found bool) {
	for _, usual := range []struct {
		sign, symptoms string
		cause          error
	}{
		{"(?m)^```", "", errors.New("this line is a Markdown code fence; remove it")},
		{`(?m)^ *\t`, "tab|cannot start any token", errors.New("this line is indented with a tab, and YAML takes only spaces")},
		{`(?m)(^ *|[:-])\x{a0}`, "", ErrNoBreakSpace},
		{`\A\s*/[/*]`, "", errors.New("this line is a comment of a kind that neither JSON nor YAML has; remove it")},
	} {
		if at := regexp.MustCompile(usual.sign).FindIndex(text); at != nil && regexp.MustCompile(usual.symptoms).MatchString(problem) {
			return Mistake{at[1], usual.cause}, true
		}
	}
	return Mistake{}, false
}

// ExplainYAML replaces an error about the text's syntax with its line and usual cause, if the text shows one.
func ExplainYAML(text []byte, err error) error {
	if mistake, found := YAMLMistake(text, err.Error()); found {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:mistake.Offset], []byte("\n")), mistake.Cause)
	}
	return err
}
