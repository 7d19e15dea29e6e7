package dockerfile

import (
	"fmt"
	"io/fs"
	"maps"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/platform"
)

const epochArg = "SOURCE_DATE_EPOCH"

// Job is what to build, for any platform and either engine.
type Job struct {
	File   *File
	Args   map[string]string
	Labels map[string]string
	// Target is the stage to build. The default is the last.
	Target string
	// Epoch is the time of every file and step, in Unix seconds.
	Epoch int64
	// Dir is the context directory, if there is one.
	Dir string
	// Excluded are directories and files that never enter the context: outputs and secrets.
	Excluded []string
}

// Input is a file or directory that is placed in the context, over Job.Dir and whatever it ignores.
type Input struct {
	// Path is its place in the context, with forward slashes.
	Path string
	// Source is its place on this machine.
	Source string
	// Mode is that of each file. Zero gives 0755 to one that its owner may execute, and 0644 to others.
	Mode fs.FileMode
}

// Image is one platform's result. Its config and layers are in the store that it was built into.
type Image struct {
	Platform platform.Platform
	// Manifest is not stored, so that the caller can annotate it.
	Manifest v1.Manifest
	Bases    []Base
	// Attestations are the manifests that BuildKit made about the image, if any.
	Attestations []v1.Manifest
}

// Base is an image that a build read.
type Base struct {
	// Name is the reference in the Dockerfile, with its arguments expanded.
	Name string
	// Index is what Name resolved to, which is Manifest for an image with no index.
	Index, Manifest v1.Hash
	// Final marks the image whose layers the result starts with.
	Final bool
	// HasTriggers says that it has ONBUILD instructions.
	HasTriggers bool
}

// BaseError says that an image which a Dockerfile names could not be read.
type BaseError struct {
	name string
	err  error
}

func (e *BaseError) Error() string { return fmt.Sprintf("read the base %s: %v", e.name, e.err) }
func (e *BaseError) Unwrap() error { return e.err }

// HandOver says that only buildx can build a Dockerfile, and why.
type HandOver struct {
	File   string
	Line   int // zero if no one line is the cause
	Reason string
}

func (h *HandOver) Error() string {
	return fmt.Sprintf("%s needs buildx: %s", place(h.File, h.Line), h.Reason)
}

// BuildArgs returns the arguments with SOURCE_DATE_EPOCH among them.
func (j Job) BuildArgs() map[string]string {
	args := map[string]string{epochArg: strconv.FormatInt(j.Epoch, 10)}
	maps.Copy(args, j.Args)
	return args
}

// Check returns a *HandOver if the Dockerfile itself shows that it needs buildx. It reads
// no base and no context, so Plan and Build can still hand over.
func (j Job) Check(target platform.Platform) error {
	outline, err := j.Outline(target)
	if err == nil && outline.HandOver != nil {
		return outline.HandOver
	}
	return err
}
