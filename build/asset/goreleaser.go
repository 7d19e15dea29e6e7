package asset

import (
	"encoding/json"
	"os"
	"path"
	"strings"
)

const goreleaserIndex = "artifacts.json"

// artifact is the part of an entry in goreleaser's artifacts.json that matters here.
type artifact struct {
	Name, Path, Type, Goos, Goarch string
	Extra                          struct{ Format string }
}

// readArtifacts adds what only goreleaser's index knows: the programs that it uploads under another
// name, the platforms of archives with unusual names, and the archives that are gone.
func (r *release) readArtifacts(index *item, lists *[]string) error {
	content, err := os.ReadFile(index.file)
	if err != nil {
		return err
	}
	var artifacts []artifact
	if json.Unmarshal(content, &artifacts) != nil {
		// Another program's file of the same name.
		return nil
	}
	base := path.Dir(index.name)
	for _, a := range artifacts {
		name := path.Join(base, a.Name)
		if a.Type == "Checksum" && r.byName[name] != nil && r.byName[name].file != "" {
			*lists = append(*lists, name)
		}
		built := r.locate(base, a.Path)
		if a.Type == "Binary" && built != nil && path.Dir(built.name) != base {
			// A build directory's file is released only in an archive, or under the name below.
			built.says = Name{}
		}
		if a.Type != "Archive" && (a.Type != "Binary" || a.Extra.Format != "binary") {
			continue
		}
		it := r.find(name)
		if it.file == "" && a.Type == "Binary" && built != nil {
			it.file = built.file
		}
		if it.says = ParseName(a.Name); it.says.CPU == "" && a.Goos != "" {
			it.says = ParseName(it.says.Product + "_" + a.Goos + "_" + a.Goarch)
		}
	}
	return nil
}

// locate finds a path that goreleaser wrote from its project's root, wherever dist has moved since.
func (r *release) locate(base, recorded string) *item {
	parts := strings.Split(clean(recorded), "/")
	for i := range parts {
		if it := r.byName[path.Join(base, path.Join(parts[i:]...))]; it != nil {
			return it
		}
	}
	return nil
}
