package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/everyarch/everyarch/internal/fscopy"
)

// image is the container that cpb runs in.
type image struct{ root, workdir, destination string }

// bundle holds the paths of what is copied.
type bundle struct{ annotations, manifests string }

func (i image) bundle() (bundle, error) {
	for _, base := range []string{i.workdir, i.root} {
		path := filepath.Join(base, "metadata", annotationsName)
		if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) || fscopy.Within(path, i.destination) {
			continue
		}
		found, err := readAnnotations(path)
		if err != nil {
			return bundle{}, err
		}
		return i.withManifests(found, base)
	}
	found, err := i.search()
	if err != nil {
		return bundle{}, err
	}
	return i.withManifests(found, i.workdir)
}

// search finds the annotations of a bundle that is laid out in its own way: the ones nearest
// to the working directory. A file without any of a bundle's keys is the last resort.
func (i image) search() (annotations, error) {
	var others []annotations
	// A damaged file may be the bundle's, so it rules the last resort out.
	damaged := false
	isForeign := i.foreign()
	problems := []error{fmt.Errorf("found no bundle: no metadata/%s in %s, and no usable %[1]s below it, outside the destination",
		annotationsName, fscopy.Quote(i.workdir))}
	for level := []string{i.workdir}; len(level) > 0; {
		var next []string
		var bundles []annotations
		for _, directory := range slices.DeleteFunc(level, isForeign) {
			children, err := os.ReadDir(directory)
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", fscopy.Quote(directory), errors.Unwrap(err)))
			}
			for _, child := range children {
				path := filepath.Join(directory, child.Name())
				if child.IsDir() {
					next = append(next, path)
				} else if child.Name() != annotationsName {
					continue
				} else if found, err := readAnnotations(path); err != nil {
					problems, damaged = append(problems, err), true
				} else if found.ofBundle {
					bundles = append(bundles, found)
				} else {
					others = append(others, found)
				}
			}
		}
		if len(bundles) > 0 {
			return only(bundles)
		}
		level = next
	}
	if len(others) > 0 && !damaged {
		return only(others)
	}
	return annotations{}, errors.Join(problems...)
}

func only(found []annotations) (annotations, error) {
	if len(found) > 1 {
		return annotations{}, fmt.Errorf("both %s and %s could be the bundle's; put the right one at /metadata/%s",
			fscopy.Quote(found[0].path), fscopy.Quote(found[1].path), annotationsName)
	}
	return found[0], nil
}

// foreign returns the test for a directory at which the image ends, and a mount or the destination begins.
func (i image) foreign() func(directory string) bool {
	known, own := statAll(append(i.mounts(), i.destination)...), statAll(i.root, i.workdir)
	return func(directory string) bool {
		info, err := os.Stat(directory)
		return err != nil || slices.ContainsFunc(known, func(mount fs.FileInfo) bool { return os.SameFile(info, mount) }) ||
			!slices.ContainsFunc(own, func(top fs.FileInfo) bool { return fscopy.SameDevice(info, top) })
	}
}

// mounts returns the places that a runtime or OLM adds to the bundle's container.
func (i image) mounts() (paths []string) {
	for _, name := range []string{"dev", "proc", "sys", "util", "run/secrets", "var/run/secrets"} {
		if path := filepath.Join(i.root, name); !fscopy.Within(i.workdir, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func statAll(paths ...string) (existing []fs.FileInfo) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			existing = append(existing, info)
		}
	}
	return existing
}

// withManifests finds the directory that the annotations name: from base, as OLM's cpb does, or else from their own place.
func (i image) withManifests(found annotations, base string) (bundle, error) {
	name := filepath.Clean("/" + cmp.Or(found.manifests, "manifests"))
	metadata := filepath.Dir(found.path)
	bases := []string{base, filepath.Dir(metadata), metadata}
	if found.manifests == "" || filepath.IsAbs(found.manifests) {
		bases = append(bases, i.root)
	}
	for _, base := range bases {
		path := filepath.Join(base, name)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			continue
		}
		// A bundle could otherwise have the service account's token published in its ConfigMap.
		overlaps := func(mount string) bool { return fscopy.Within(path, mount) || fscopy.Within(mount, path) }
		if slices.ContainsFunc(append(i.mounts(), i.destination), overlaps) {
			return bundle{}, fmt.Errorf("%s names %s as its manifests, which overlaps a mount or the destination", fscopy.Quote(found.path), fscopy.Quote(path))
		}
		return bundle{found.path, path}, nil
	}
	return bundle{}, fmt.Errorf("%s is not a directory; add it to the image, or correct %s in %s",
		fscopy.Quote(filepath.Join(base, name)), manifestsKey, fscopy.Quote(found.path))
}
