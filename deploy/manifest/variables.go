package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/subosito/gotenv"

	"github.com/everyarch/everyarch/internal/textfile"
)

// ReadVariables gives each Compose file the variables that Compose would: those of the
// environment, and then those of the .env file beside it.
func ReadVariables(files []*File, environ []string) error {
	for _, file := range files {
		if !slices.ContainsFunc(file.Documents, isCompose) {
			continue
		}
		saved, err := readDotEnv(filepath.Join(filepath.Dir(file.Name), ".env"))
		if err != nil {
			return err
		}
		file.variables = saved
		for _, pair := range environ {
			name, value, _ := strings.Cut(pair, "=")
			file.variables[name] = value
		}
	}
	return nil
}

func readDotEnv(name string) (map[string]string, error) {
	// Python's virtual environments are directories of this name.
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return map[string]string{}, nil
	}
	text, err := textfile.Read(name)
	if err != nil {
		return nil, err
	}
	saved, err := gotenv.Unmarshal(string(text))
	if err != nil {
		// The library's error would repeat the line, which may hold a password.
		return nil, fmt.Errorf("%s has a line that is not NAME=VALUE; correct it, or pipe the output of `docker compose config` to -f -", name)
	}
	return saved, nil
}

func isCompose(object *Node) bool { return !isResource(object) && object.Get("services") != nil }

// composeVariable matches $$, $NAME, ${NAME} and ${NAME:-OPERAND}, whose operand may hold more of these, two deep.
var composeVariable = regexp.MustCompile(`\$\$|\$(\w+)|\$\{(\w+)(?:(:?)([-?+])((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*))?\}`)

// reveal fills in the variables of an image or a platform. One with no value and no default is unknown.
func (f *File) reveal(text string) string { return f.substitute(text, true) }

// interpolate fills in defaults only. A value that is set stays unknown: it may be a password, and must reach no report.
func (f *File) interpolate(text string) string { return f.substitute(text, false) }

func (f *File) substitute(text string, reveal bool) string {
	return composeVariable.ReplaceAllStringFunc(text, func(reference string) string {
		match := composeVariable.FindStringSubmatch(reference)
		name, emptyIsUnset, operator, operand := match[1]+match[2], match[3] == ":", match[4], match[5]
		value, set := f.variables[name]
		set = set && (value != "" || !emptyIsUnset)
		switch {
		case reference == "$$":
			return "$"
		case operator == "-" && !set, operator == "+" && set:
			return f.substitute(operand, reveal)
		case operator == "+":
			return ""
		case set && reveal:
			return value
		}
		return Unknown(name)
	})
}
