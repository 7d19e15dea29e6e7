// Command copy-content copies a catalog and its cache out of a catalog image, for OLM's extractContent.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/everyarch/everyarch/internal/fscopy"
)

const usage = `Usage: copy-content --catalog.from=DIR --catalog.to=DIR [--cache.from=DIR --cache.to=DIR]

Replaces each destination with a copy of its source.
`

type pair struct{ name, from, to string }

func main() {
	if err := run(os.Args[1:]); errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "copy-content:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	pairs, err := parse(args)
	if err != nil {
		return fmt.Errorf("%w; see copy-content --help", err)
	}
	// Nothing is removed until every pair is known to be safe.
	for _, p := range pairs {
		if err := p.check(pairs); err != nil {
			return err
		}
	}
	for _, p := range pairs {
		if err := fscopy.Clear(p.to); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(p.to), 0o777); err != nil {
			return err
		}
		if err := fscopy.New(fscopy.Mirror()).Copy(p.from, p.to); err != nil {
			return err
		}
	}
	return nil
}

func parse(args []string) ([]pair, error) {
	pairs := []pair{{name: "catalog"}, {name: "cache"}}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for i, p := range pairs {
		flags.StringVar(&pairs[i].from, p.name+".from", "", "")
		flags.StringVar(&pairs[i].to, p.name+".to", "", "")
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %s", fscopy.Quote(flags.Arg(0)))
	}
	if cache := pairs[1]; cache.from == "" && cache.to == "" {
		// opm takes an empty cache directory for a broken cache, so none is made.
		pairs = pairs[:1]
	}
	for i, p := range pairs {
		if p.from == "" || p.to == "" {
			return nil, fmt.Errorf("both --%s.from and --%[1]s.to are needed", p.name)
		}
		var err error
		if pairs[i].to, err = filepath.Abs(p.to); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// check refuses a pair whose destination cannot be replaced without harm to a source or another copy.
func (p pair) check(all []pair) error {
	if _, err := os.Stat(p.from); err != nil {
		return fmt.Errorf("--%s.from: cannot read %s: %w", p.name, fscopy.Quote(p.from), errors.Unwrap(err))
	}
	for _, other := range all {
		if fscopy.Within(p.to, other.from) || leadsThrough(other.from, p.to) {
			return p.overlaps(other.name+".from", other.from)
		}
		if other.name != p.name && (fscopy.Within(other.to, p.to) || strings.HasPrefix(other.to+"/", p.to+"/")) {
			return p.overlaps(other.name+".to", other.to)
		}
	}
	return nil
}

func (p pair) overlaps(flag, path string) error {
	return fmt.Errorf("--%s.to %s overlaps --%s %s; choose a destination outside it", p.name, fscopy.Quote(p.to), flag, fscopy.Quote(path))
}

// leadsThrough reports whether path, or a link on the way to it, is in directory.
func leadsThrough(path, directory string) bool {
	for !fscopy.Within(path, directory) {
		if path = filepath.Dir(path); path == "." || path == filepath.Dir(path) {
			return false
		}
	}
	return true
}
