// Command cpb copies an operator bundle out of the image that it runs in, for OLM's unpack Job.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/everyarch/everyarch/internal/fscopy"
)

const usage = `Usage: cpb [DEST]

Copies this image's operator bundle to DEST/manifests and DEST/metadata/annotations.yaml.
DEST is ./bundle by default.
`

func main() {
	if err := run(os.Args[1:], "/", os.Stdout); errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cpb:", err)
		os.Exit(1)
	}
}

func run(args []string, root string, stdout io.Writer) error {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w; see cpb --help", err)
	}
	destination := "bundle"
	if flags.NArg() > 0 {
		destination = flags.Arg(0)
	}
	if destination == "" {
		return errors.New("the destination is empty; see cpb --help")
	}
	workdir, err := os.Getwd()
	if err != nil {
		return err
	}
	found, err := image{root, workdir, destination}.bundle()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(destination, "metadata"), 0o777); err != nil {
		return err
	}
	copier := fscopy.New(fscopy.Mirror())
	if err := copier.Copy(found.manifests, filepath.Join(destination, "manifests")); err != nil {
		return err
	}
	if err := copier.Copy(found.annotations, filepath.Join(destination, "metadata", annotationsName)); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "copied %s and %s to %s\n", fscopy.Quote(found.manifests), fscopy.Quote(found.annotations), fscopy.Quote(destination))
	return nil
}
