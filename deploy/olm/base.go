package olm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// BaseDir is where operator-sdk keeps the ClusterServiceVersion that a bundle's is generated from.
const BaseDir = "config/manifests/bases"

// FindBase looks for the base of csv in BaseDir, below the directory of its file or one above it,
// as far as the repository's root. It returns nil if there is none.
func FindBase(csv *manifest.Node) (*manifest.Node, error) {
	for dir := filepath.Dir(csv.Source().File); ; dir = filepath.Join(dir, "..") {
		files, err := manifest.Load([]string{filepath.Join(dir, BaseDir)}, nil)
		if err == nil {
			return pickBase(csv, files)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		absolute, err := filepath.Abs(dir)
		if _, gitErr := os.Lstat(filepath.Join(dir, ".git")); err != nil || gitErr == nil || absolute == filepath.Dir(absolute) {
			return nil, err
		}
	}
}

func pickBase(csv *manifest.Node, files []*manifest.File) (*manifest.Node, error) {
	var all []*manifest.Node
	for _, file := range files {
		all = append(all, slices.DeleteFunc(file.Objects(), func(o *manifest.Node) bool { return !isCSV(o) })...)
	}
	if len(all) == 0 {
		return nil, nil
	}
	if len(all) > 1 {
		all = slices.DeleteFunc(all, func(base *manifest.Node) bool { return packageOf(base) != packageOf(csv) })
	}
	if len(all) != 1 {
		return nil, fmt.Errorf("%s has several ClusterServiceVersions, and %d are named %s; choose with --base", BaseDir, len(all), packageOf(csv))
	}
	return all[0], nil
}

// packageOf returns a name such as memcached.v1.2.3 without its version.
func packageOf(csv *manifest.Node) string {
	name, _, _ := strings.Cut(csv.Text("metadata", "name"), ".")
	return name
}
