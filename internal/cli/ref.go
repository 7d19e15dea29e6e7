package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/everyarch/everyarch/images/store"
)

func parseRefs(texts []string, parse func(string) (store.Ref, error)) (refs []store.Ref, err error) {
	refs = make([]store.Ref, len(texts))
	for i, text := range texts {
		if refs[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// sourceRef reads the reference of an image to check. It refuses a local path, which would pass for a name on Docker Hub.
func sourceRef(text string) (store.Ref, error) {
	ref, err := store.ParseRef(text)
	if ref.Kind != store.Registry {
		return ref, err
	}
	dir, _, _ := strings.Cut(text, ":")
	if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err == nil && dir != "" {
		return ref, fmt.Errorf("%s is a layout: write oci:%s, or give an image's name with its registry", dir, text)
	}
	info, statErr := os.Stat(text)
	switch extension := filepath.Ext(text); {
	case statErr != nil:
	case extension == ".tar":
		err = fmt.Errorf("%s is a file: write oci-archive:%[1]s or docker-archive:%[1]s", text)
	case extension == ".yaml", extension == ".yml", extension == ".json", info.IsDir() && err != nil:
		err = fmt.Errorf("%s is a path, not an image: to check the manifests there, run everyarch verify -f %[1]s", text)
	}
	return ref, err
}
