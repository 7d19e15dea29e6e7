package program

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/rootfs"
)

var (
	platformWords = regexp.MustCompile(`(?i)[-_.+]?(linuxmusl|linux|darwin|macos|win32|windows|freebsd|android|x86[-_]64|amd64|x64|ia32|i[36]86|x86|aarch64|arm64|armv\d+l?|arm|` +
		`powerpc64le|ppc64(le|el)?|s390x|riscv64|loong(arch)?64|universal|gnu(eabihf)?|glibc|musl|msvc|\.exe$)`)
	pythonModule = regexp.MustCompile(`\.(cpython-[\w-]+|pypy[\w-]+|abi3)\.so$|/(site|dist)-packages/.*\.so$`)
)

// withoutPlatform gives the same name to a file's builds for different platforms.
func withoutPlatform(name string) string { return platformWords.ReplaceAllString(name, "") }

// moduleFamily names the group of files of which Node.js or Python loads one, or nothing for another file.
func moduleFamily(file string) string {
	if strings.HasSuffix(file, ".so") && pythonModule.MatchString(file) {
		name, _, _ := strings.Cut(path.Base(file), ".")
		return withoutPlatform(path.Join(path.Dir(file), name))
	}
	// fsevents is for macOS alone, and optional everywhere.
	if !strings.HasSuffix(file, ".node") || path.Base(file) == "fsevents.node" {
		return ""
	}
	const packages = "/node_modules/"
	at := strings.LastIndex(file, packages)
	if at < 0 {
		return withoutPlatform(path.Dir(file))
	}
	parts := strings.Split(file[at+len(packages):], "/")
	if parts[0][0] == '@' && len(parts) > 1 {
		return withoutPlatform(parts[0] + "/" + parts[1])
	}
	return withoutPlatform(parts[0])
}

// modules returns one file for each family that has a build for this platform, or for another.
func (c *container) modules(native bool) map[string]*rootfs.Node {
	families := map[string]*rootfs.Node{}
	for _, l := range c.fs.Layers {
		for i := range l.Index.Entries {
			entry := &l.Index.Entries[i]
			if entry.Binary == nil || len(entry.Binary.Platforms) == 0 || entry.Binary.RunsOn(c.platform) != native {
				continue
			}
			family := moduleFamily(entry.Path)
			if family == "" || families[family] != nil {
				continue
			}
			if node, err := c.fs.Lstat(entry.Path); err == nil && node.Entry == entry {
				families[family] = node
			}
		}
	}
	return families
}

// foreignModules warns, once for each layer, of modules that exist only for other platforms.
func (c *container) foreignModules() (findings []finding.Finding) {
	foreign := c.modules(false)
	if len(foreign) == 0 {
		return nil
	}
	native := c.modules(true)
	byLayer := map[*rootfs.Layer][]*rootfs.Node{}
	for _, family := range slices.Sorted(maps.Keys(foreign)) {
		if node := foreign[family]; native[family] == nil {
			byLayer[node.Layer] = append(byLayer[node.Layer], node)
		}
	}
	for _, l := range c.fs.Layers {
		nodes := byLayer[l]
		if len(nodes) == 0 {
			continue
		}
		message := fmt.Sprintf("%s is %s, and the image has no build of it for %s", nodes[0].Path, nodes[0].Describe(), c.platform)
		if len(nodes) > 1 {
			message += fmt.Sprintf("; the same goes for %d more in this layer", len(nodes)-1)
		}
		findings = append(findings, fault{
			rule: finding.NativeModule, path: nodes[0].Path, layer: l, message: message,
			hint: "install the packages in a stage that runs on the target platform, and keep the host's out with .dockerignore",
		}.finding(finding.Warning, nil))
	}
	return findings
}
