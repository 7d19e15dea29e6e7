package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/everyarch/everyarch/internal/textfile"
)

var (
	errTemplate = errors.New("this is a Helm template that has not been rendered; pipe the output of `helm template` to -f -")

	helmAction  = regexp.MustCompile(`\{\{-?\s*(if|range|with|include|template|define|toYaml|tpl|/\*)[\s(]|\{\{[^}\n]*\.(Values|Release|Chart|Capabilities|Files)\b`)
	yamlProblem = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// explainYAML repeats nothing from the file, which may hold a Secret.
func explainYAML(file *File, err error) error {
	if !utf8.Valid(file.text) || bytes.IndexByte(file.text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", file.Name)
	}
	problem := yamlProblem.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(problem, "unknown anchor") {
		problem = "an alias names no anchor; quote a value that starts with *"
	}
	if at := helmAction.FindIndex(file.text); at != nil {
		return file.errorAt(at[1], errTemplate)
	}
	if mistake, found := textfile.YAMLMistake(file.text, problem); found {
		return file.errorAt(mistake.Offset, mistake.Cause)
	}
	place := file.Name
	if match := yamlProblem.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		place += ":" + match[1]
	}
	return fmt.Errorf("%s: not valid YAML: %s", place, problem)
}
