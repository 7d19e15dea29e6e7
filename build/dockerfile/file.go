// Package dockerfile builds Dockerfiles that run nothing, with no daemon, root or emulator.
// It gives the file tree and config that BuildKit gives, or returns a *HandOver.
package dockerfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/textfile"
)

const maxFileSize = 16 << 20

var (
	standardSyntax = regexp.MustCompile(`^(docker\.io/)?docker/dockerfile(:(latest|1(\.\d+){0,2}))?(@sha256:[0-9a-f]+)?$`)
	labsSyntax     = regexp.MustCompile(`^(docker\.io/)?docker/dockerfile:(1(\.\d+){0,2}-)?labs(@sha256:[0-9a-f]+)?$`)
)

// File is a parsed Dockerfile.
type File struct {
	// Name is what messages call it.
	Name string
	// Text is UTF-8 with Unix line endings.
	Text []byte
	// Frontend is the image that a syntax directive names.
	Frontend string

	path string
	// syntax is nil if only another frontend can read the file.
	syntax *parser.Result
	// handOver is set if a directive rules out the embedded engine.
	handOver *HandOver
}

// Read parses the Dockerfile at path. PATH.dockerignore, if it exists, replaces the context's .dockerignore.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("read the Dockerfile: %w", err)
	}
	file, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	file.path = path
	return file, nil
}

// Parse reads a Dockerfile that is not on disk.
func Parse(name string, text []byte) (*File, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%w: %s has %d bytes, and a Dockerfile may have %d", store.ErrLimit, name, len(text), maxFileSize)
	}
	if bytes.Contains(bytes.TrimSpace(text), []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
		return nil, fmt.Errorf("%s ends its lines with carriage returns alone; save it with LF or CRLF", name)
	}
	file := &File{Name: name, Text: bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))}
	err := file.parse()
	// The labs frontend differs only by what the standard parser rejects.
	frontend, _, where, found := parser.DetectSyntax(file.Text)
	file.Frontend = frontend
	understood := standardSyntax.MatchString(frontend) || err == nil && labsSyntax.MatchString(frontend)
	if found && !understood {
		file.handOver = file.needs(where, "it names the frontend "+frontend)
		if err != nil {
			file.syntax = nil
		}
		return file, nil
	}
	if err != nil {
		return nil, err
	}
	options, _, where, _ := parser.ParseDirective("check", file.Text)
	checks, err := linter.ParseLintOptions(options)
	if err != nil {
		return nil, file.at(where, err)
	}
	if checks.ReturnAsError {
		file.handOver = file.needs(where, "it makes BuildKit's checks fail the build")
	}
	return file, nil
}

func (f *File) parse() (err error) {
	if f.syntax, err = parser.Parse(bytes.NewReader(f.Text)); err != nil {
		if strings.Contains(err.Error(), "unterminated heredoc") {
			err = fmt.Errorf("%w; its last word must be alone on a line, with no blank before or after it", err)
		}
		return f.at(nil, err)
	}
	_, _, err = f.instructions()
	return err
}

// instructions returns commands that the caller may expand in place.
func (f *File) instructions() ([]instructions.Stage, []instructions.ArgCommand, error) {
	stages, args, err := instructions.Parse(f.syntax.AST, nil)
	if err == nil && len(stages) == 0 {
		err = errors.New("there is no FROM")
	}
	return stages, args, f.at(nil, err)
}

// LineError is a fault at a place in a Dockerfile.
type LineError struct {
	file string
	line int
	err  error
}

func (e *LineError) Error() string { return place(e.file, e.line) + ": " + e.err.Error() }

// Unwrap returns the fault without its place.
func (e *LineError) Unwrap() error { return e.err }

// at gives an error its place, unless it has one.
func (f *File) at(where []parser.Range, err error) error {
	var (
		placed   *LineError
		handOver *HandOver
		located  *parser.LocationError
	)
	if err == nil || errors.As(err, &placed) || errors.As(err, &handOver) {
		return err
	}
	if where == nil && errors.As(err, &located) && len(located.Locations) > 0 {
		where = located.Locations[0]
	}
	return &LineError{file: f.Name, line: firstLine(where), err: err}
}

func (f *File) needs(where []parser.Range, reason string) *HandOver {
	return &HandOver{File: f.Name, Line: firstLine(where), Reason: reason}
}

func firstLine(where []parser.Range) int {
	if len(where) == 0 {
		return 0
	}
	return where[0].Start.Line
}

func place(file string, line int) string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d", file, line), ":0")
}
