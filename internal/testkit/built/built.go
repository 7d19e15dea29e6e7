// Package built lets tests look into an image. It is apart from testkit, which the packages that it uses import.
package built

import (
	"fmt"
	"testing"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/internal/testkit"
)

// Platform is one platform of an image, read.
type Platform struct {
	*index.Child
	*rootfs.FS
	t testing.TB
}

// Open reads one Linux platform of the image at any reference.
func Open(t testing.TB, ref, arch string) Platform {
	t.Helper()
	image := testkit.Find(t, ref)
	child, err := index.Select(t.Context(), image, platform.Linux(arch))
	testkit.Check(t, err)
	files, err := rootfs.Load(t.Context(), layer.NewIndexer(nil), image.Store, child)
	testkit.Check(t, err)
	return Platform{child, files, t}
}

// Text returns the content of a file.
func (p Platform) Text(name string) string {
	p.t.Helper()
	content, err := p.ReadFile(p.t.Context(), name)
	testkit.Check(p.t, err)
	return string(content)
}

// Tree describes each file and directory, as "/bin/cp 755 0:0".
func (p Platform) Tree() []string { return describeTree("", p.Root) }

func describeTree(dir string, parent *rootfs.Node) (lines []string) {
	for name, node := range parent.Children() {
		lines = append(lines, fmt.Sprintf("%s/%s %o %d:%d", dir, name, node.Mode, node.UID, node.GID))
		lines = append(lines, describeTree(dir+"/"+name, node)...)
	}
	return lines
}
