package sbom

import (
	"bytes"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdxlib"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestSPDX(t *testing.T) {
	shared := &debug.Module{Path: "example.org/old", Version: "v2.0.0+incompatible", Sum: "h1:abc="}
	own := debug.Module{Path: "example.org/shop", Version: "(devel)"}
	digest, base := store.Describe("", []byte("image")).Digest, store.Describe("", []byte("base")).Digest
	image := Image{
		Name: "shop", Version: "v1.2.3", Platform: platform.Linux("arm64"), Digest: digest, Created: "2024-01-02T03:04:05Z",
		Sources: []Source{{Name: "example.org:5000/static:nonroot", Digest: base, IsBase: true}},
		Programs: []Program{
			{Path: "/a", Version: "v1.2.3", Info: &debug.BuildInfo{GoVersion: "go1.26.1-X:jsonv2", Main: own, Deps: []*debug.Module{
				shared,
				{Path: "example.org/forked", Version: "v1.0.0", Replace: &debug.Module{Path: "example.org/fork", Version: "v1.1.0"}},
				{Path: "example.org/near", Version: "v1.0.0", Replace: &debug.Module{Path: "/home/someone/near", Version: "(devel)"}},
			}}},
			{Path: "/b", Info: &debug.BuildInfo{GoVersion: "go1.26.1", Main: debug.Module{Path: "example.org/tool", Version: "v5.0.0"}, Deps: []*debug.Module{shared}}},
			{Path: "/bin/busybox"},
		},
	}
	text, err := SPDX(image)
	testkit.Check(t, err)
	document, err := spdxjson.Read(bytes.NewReader(text))
	testkit.Check(t, err)
	testkit.Check(t, spdxlib.ValidateDocument(document))

	var purls []string
	for _, pkg := range document.Packages {
		purls = append(purls, pkg.PackageExternalReferences[0].Locator)
	}
	if diff := cmp.Diff([]string{
		"pkg:oci/shop@sha256%3A" + digest.Hex + "?arch=arm64", "pkg:oci/static@sha256%3A" + base.Hex,
		"pkg:golang/example.org/shop@v1.2.3", "pkg:golang/stdlib@1.26.1", "pkg:golang/example.org/old@v2.0.0%2Bincompatible",
		"pkg:golang/example.org/fork@v1.1.0", "pkg:golang/example.org/near", "pkg:golang/example.org/tool@v5.0.0",
	}, purls); diff != "" {
		t.Error(diff)
	}
	testkit.Contains(t, document.DocumentComment, "does not cover", "(1): /bin/busybox")
	testkit.Contains(t, string(text), "DESCENDANT_OF")

	slices.Reverse(image.Programs)
	if again, _ := SPDX(image); !bytes.Equal(again, text) || bytes.Contains(text, []byte("someone")) {
		t.Errorf("the document depends on the order of programs, or on a directory:\n%s", again)
	}
}
