package asset

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/store"
)

var (
	listName    = regexp.MustCompile(`(?i)(^|[._-])(checksums?|sha(256|512)?_?sums?|shasums?(256|512)|sha(256|512))([._-].*)?$`)
	sidecarName = regexp.MustCompile(`(?i)\.(sha(256|512)(sum)?|checksum)(\.txt)?$`)
	notAList    = regexp.MustCompile(`(?i)\.(sig|asc|pem|crt|cert|gpg|minisig|bundle|json|jsonl|sigstore|sh|md)$`)
)

// item is a file of a release.
type item struct {
	// name is slash-separated, from the release's directory; it is the name that checksums list.
	name string
	// file is where it is, or nothing if it is listed and gone.
	file string
	says Name
	sums []Sum
}

// release is what a directory offers.
type release struct {
	items  []*item
	byName map[string]*item
	byBase map[string][]*item
	// unusable maps a checksums file to its fault.
	unusable map[string]string
	hasSums  bool
}

// readRelease finds the files below dir, their checksums, and the platforms that they are named for.
func readRelease(dir string) (*release, error) {
	r := &release{byName: map[string]*item{}, byBase: map[string][]*item{}, unusable: map[string]string{}}
	var lists []string
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the directory that holds the release's archives", dir)
	}
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case len(r.items) > MaxEntries:
			return fmt.Errorf("%w: a release's directory may hold %d files", store.ErrLimit, MaxEntries)
		case entry.IsDir() && (hidden || isFile(tree, name+"/oci-layout")):
			return fs.SkipDir
		case !hidden && isFile(tree, name):
			r.find(name).file = filepath.Join(dir, name)
			if isList(name) {
				lists = append(lists, name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	r.readNames()
	for _, index := range r.items {
		if path.Base(index.name) == goreleaserIndex && index.file != "" {
			err = errors.Join(err, r.readArtifacts(index, &lists))
		}
	}
	slices.Sort(lists)
	for _, list := range slices.Compact(lists) {
		err = errors.Join(err, r.readSums(dir, list))
	}
	slices.SortFunc(r.items, func(a, b *item) int { return strings.Compare(a.name, b.name) })
	return r, err
}

func isFile(tree fs.FS, name string) bool {
	info, err := fs.Stat(tree, path.Clean(name))
	return err == nil && info.Mode().IsRegular()
}

func isList(name string) bool {
	base := path.Base(name)
	if sidecarName.MatchString(base) {
		return true
	}
	// A program may be called checksum too.
	kind := KindOf(base)
	return listName.MatchString(base) && !notAList.MatchString(base) && (kind == Other || kind == Bare && ParseName(name).OS == "")
}

func nameOf(file string) Name {
	if KindOf(file) == Other || isList(file) {
		return Name{}
	}
	return ParseName(path.Base(file))
}

// readNames takes the platform from a directory, as in linux/amd64/app, only where no file's own
// name has one. Beside archives, such directories hold what was packed and not what is released.
func (r *release) readNames() {
	anyNamed := slices.ContainsFunc(r.items, func(it *item) bool { return it.says.OS != "" || path.Base(it.name) == goreleaserIndex })
	for _, it := range r.items {
		kind := KindOf(it.name)
		if it.says.OS == "" && !isList(it.name) && (kind == Archive || kind == Bare && !anyNamed && !isNotes(it.name)) {
			it.says = ParseName(it.name)
			it.says.Product = strings.TrimSuffix(path.Base(it.name), ".exe")
			if kind == Archive {
				it.says.Product, _, _ = strings.Cut(strings.TrimSuffix(it.says.Product, ".zip"), ".t")
			}
		}
	}
}

// isNotes recognises LICENSE, README and the like.
func isNotes(name string) bool { return path.Base(name) == strings.ToUpper(path.Base(name)) }

// find returns the item with a name, and adds it as gone if there is none.
func (r *release) find(name string) *item {
	if r.byName[name] == nil {
		it, base := &item{name: name, says: nameOf(name)}, path.Base(name)
		r.items, r.byName[name], r.byBase[base] = append(r.items, it), it, append(r.byBase[base], it)
	}
	return r.byName[name]
}

func (r *release) readSums(dir, list string) error {
	file := filepath.Join(dir, list)
	if info, err := os.Stat(file); err == nil && info.Size() > MaxChecksumsSize {
		return fmt.Errorf("%w: %s is a checksums file, which may have %d MiB", store.ErrLimit, file, MaxChecksumsSize>>20)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	sums, err := ParseChecksums(content)
	if err != nil {
		r.unusable[list] = err.Error()
		return nil
	}
	r.hasSums = true
	for _, listed := range slices.Sorted(maps.Keys(sums)) {
		values := sums[listed]
		if listed == "" {
			listed = path.Base(sidecarName.ReplaceAllString(list, ""))
		}
		it := r.listedAs(path.Dir(list), listed)
		it.sums = append(it.sums, values...)
	}
	return nil
}

// listedAs returns the item that a list in the directory base means by a name.
func (r *release) listedAs(base, listed string) *item {
	if it := r.byName[path.Join(base, listed)]; it != nil {
		return it
	}
	var best *item
	longest := 0
	for _, it := range r.byBase[path.Base(listed)] {
		// The list may have been made in another directory, or the files moved into one each.
		shared := sharedEnding(it.name, listed)
		isWhole := shared == strings.Count(listed, "/")+1 || it.name == path.Join(base, path.Join(lastOf(listed, shared)...))
		if shared > longest && isWhole {
			best, longest = it, shared
		}
	}
	if best != nil {
		return best
	}
	return r.find(path.Join(base, listed))
}

func lastOf(name string, count int) []string {
	parts := strings.Split(name, "/")
	return parts[len(parts)-count:]
}
