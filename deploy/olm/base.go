package olm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// BaseDir is where operator-sdk keeps the ClusterServiceVersion that a bundle's is generated from.
const BaseDir = "config/manifests/bases"

// FindBase looks for the base of csv in the BaseDir of the project that holds its file, or else of
// the one that holds the working directory. It returns nil if there is none.
func FindBase(csv *manifest.Node) (*manifest.Node, error) {
	dir := cmp.Or(baseDirAbove(filepath.Dir(csv.Source().File)), baseDirAbove("."))
	if dir == "" {
		return nil, nil
	}
	files, err := manifest.Load([]string{dir}, nil)
	if err != nil {
		return nil, err
	}
	return pickBase(csv, files)
}

// baseDirAbove looks no further than a repository's root.
func baseDirAbove(dir string) string {
	for ; ; dir = filepath.Join(dir, "..") {
		if info, err := os.Stat(filepath.Join(dir, BaseDir)); err == nil && info.IsDir() {
			return filepath.Join(dir, BaseDir)
		}
		absolute, err := filepath.Abs(dir)
		if _, gitErr := os.Lstat(filepath.Join(dir, ".git")); err != nil || gitErr == nil || absolute == filepath.Dir(absolute) {
			return ""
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
