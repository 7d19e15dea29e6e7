package buildx

import (
	"encoding/csv"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

// cachesOf gives a platform its own place in each cache. Runs that shared one would overwrite each other.
func cachesOf(p platform.Platform, specs []string) []string {
	own := make([]string, len(specs))
	for i, spec := range specs {
		own[i] = cacheOf(strings.ReplaceAll(p.String(), "/", "-"), spec)
	}
	return own
}

func cacheOf(suffix, spec string) string {
	fields, err := csv.NewReader(strings.NewReader(spec)).Read()
	if err != nil {
		// buildx says what is wrong with it.
		return spec
	}
	if !strings.Contains(spec, "=") {
		fields = []string{"type=registry", "ref=" + spec}
	}
	named := false
	for i, field := range fields {
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "src", "dest":
			fields[i] += "/" + suffix
		case "scope", "name":
			fields[i], named = field+"-"+suffix, true
		case "ref":
			if !strings.Contains(path.Base(value), ":") {
				field += ":latest"
			}
			fields[i] = field + "-" + suffix
		}
	}
	for kind, key := range map[string]string{"type=gha": "scope", "type=s3": "name", "type=azblob": "name"} {
		if !named && slices.Contains(fields, kind) {
			fields = append(fields, key+"=buildkit-"+suffix)
		}
	}
	return joinCSV(fields...)
}

// joinCSV writes the value of a flag such as --output.
func joinCSV(fields ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields})
	return strings.TrimSuffix(line.String(), "\n")
}
