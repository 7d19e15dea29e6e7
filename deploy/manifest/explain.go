package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	errTemplate     = errors.New("this is a Helm template that has not been rendered; pipe the output of `helm template` to -f -")
	errNoBreakSpace = errors.New("this line has a no-break space, as text copied from a web page does; use plain spaces")

	helmAction  = regexp.MustCompile(`\{\{-?\s*(if|range|with|include|template|define|toYaml|tpl|/\*)[\s(]|\{\{[^}\n]*\.(Values|Release|Chart|Capabilities|Files)\b`)
	yamlProblem = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// usualCauses explain a file that does not parse, if the library's problem has one of the symptoms.
var usualCauses = []struct {
	sign     *regexp.Regexp
	symptoms string
	cause    error
}{
	{helmAction, "", errTemplate},
	{regexp.MustCompile("(?m)^```"), "", errors.New("this line is a Markdown code fence; remove it")},
	{regexp.MustCompile(`(?m)^ *\t`), "tab|cannot start any token", errors.New("this line is indented with a tab, and YAML takes only spaces")},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "", errNoBreakSpace},
	{regexp.MustCompile(`\A\s*/[/*]`), "", errors.New("this line is a comment of a kind that neither JSON nor YAML has; remove it")},
}

// explainYAML repeats nothing from the file, which may hold a Secret.
func explainYAML(file *File, err error) error {
	if !utf8.Valid(file.text) || bytes.IndexByte(file.text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", file.Name)
	}
	problem := yamlProblem.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(problem, "unknown anchor") {
		problem = "an alias names no anchor; quote a value that starts with *"
	}
	for _, usual := range usualCauses {
		if at := usual.sign.FindIndex(file.text); at != nil && regexp.MustCompile(usual.symptoms).MatchString(problem) {
			return file.errorAt(at[1], usual.cause)
		}
	}
	place := file.Name
	if match := yamlProblem.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		place += ":" + match[1]
	}
	return fmt.Errorf("%s: not valid YAML: %s", place, problem)
}
