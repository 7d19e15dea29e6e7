// Command cp is the part of GNU cp that init containers use, as one small static program.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/everyarch/everyarch/internal/fscopy"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) (status int) {
	out := bufio.NewWriter(stdout)
	report := func(err error) {
		if err != nil {
			status = 1
			_ = out.Flush()
			fmt.Fprintln(stderr, "cp:", strings.ReplaceAll(err.Error(), "\n", "\ncp: "))
		}
	}
	call, err := parse(args)
	switch {
	case err != nil:
		report(fmt.Errorf("%w; see cp --help", err))
	case call.help:
		fmt.Fprint(out, usage)
	default:
		if call.verbose {
			call.Log = func(line string) { fmt.Fprintln(out, line) }
		}
		call.copyAll(report)
	}
	report(out.Flush())
	return status
}

func (c *call) copyAll(report func(error)) {
	sources, target, isDirectory, err := c.split()
	if err != nil {
		report(err)
		return
	}
	copier := fscopy.New(c.Options)
	if !isDirectory {
		report(copier.Copy(sources[0], target))
		return
	}
	// Two sources with one name must not overwrite each other. Directories merge.
	written := map[string]fs.FileInfo{}
	for _, source := range sources {
		name := filepath.Base(source)
		if name == ".." || name == "/" {
			name = "."
		}
		destination := fscopy.Join(target, name)
		info, _ := os.Lstat(source)
		if earlier := written[name]; earlier != nil && info != nil && !c.isDirectory(source) {
			if !os.SameFile(earlier, info) && c.Existing != fscopy.Skip {
				report(fmt.Errorf("will not overwrite just-created %s with %s", fscopy.Quote(destination), fscopy.Quote(source)))
			}
			continue
		}
		err := copier.Copy(source, destination)
		if report(err); err == nil {
			written[name] = info
		}
	}
}

func (c *call) isDirectory(source string) bool {
	info, err := os.Lstat(source)
	if c.Follow != fscopy.FollowNone {
		info, err = os.Stat(source)
	}
	return err == nil && info.IsDir()
}

// split finds the target among the operands, and whether the copies go inside it.
func (c *call) split() (sources []string, target string, isDirectory bool, err error) {
	sources = c.operands
	switch last := len(sources) - 1; {
	case last < 0:
		return nil, "", false, errors.New("missing file operand; see cp --help")
	case c.directory != nil && c.noDirectory:
		return nil, "", false, errors.New("cannot combine --target-directory (-t) and --no-target-directory (-T)")
	case c.directory != nil:
		target = *c.directory
	case last == 0:
		return nil, "", false, fmt.Errorf("missing destination file operand after %s", fscopy.Quote(sources[0]))
	case c.noDirectory && last > 1:
		return nil, "", false, fmt.Errorf("extra operand %s", fscopy.Quote(sources[2]))
	default:
		sources, target = sources[:last], sources[last]
	}
	info, err := os.Stat(target)
	isDirectory = err == nil && info.IsDir() && !c.noDirectory
	if isDirectory || c.directory == nil && len(sources) == 1 {
		return sources, target, isDirectory, nil
	}
	if err != nil {
		return nil, "", false, fmt.Errorf("target %s: %w", fscopy.Quote(target), errors.Unwrap(err))
	}
	return nil, "", false, fmt.Errorf("target %s is not a directory", fscopy.Quote(target))
}
