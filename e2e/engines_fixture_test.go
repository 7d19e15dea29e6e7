//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

// enginesCapability is cap_net_raw=ep.
const enginesCapability = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

func enginesBase(arch string) testkit.Image {
	file, dir, link := testkit.File[string], testkit.Dir, testkit.Symlink
	return testkit.Image{
		Platform: platform.Linux(arch),
		Config: v1.Config{
			Env: []string{"PATH=/usr/bin", "HOME=/home/app", "LANG=C.UTF-8"}, Cmd: []string{"/bin/sh"}, Entrypoint: []string{"/init"},
			Labels: map[string]string{"inherited": "yes"}, Volumes: map[string]struct{}{"/data": {}}, ExposedPorts: map[string]struct{}{"22/tcp": {}},
			Healthcheck: &v1.HealthConfig{Test: []string{"CMD", "true"}, Retries: 2}, StopSignal: "SIGINT",
		},
		Layers: []testkit.Layer{{
			dir("usr"), dir("usr/bin").WithMode(0o555), dir("usr/lib"), link("bin", "usr/bin"), link("lib", "/usr/lib"),
			file("usr/bin/dash", "dash for "+arch), link("usr/bin/sh", "dash"), testkit.HardLink("usr/bin/ash", "usr/bin/dash"),
			file("usr/bin/ping", "ping").WithXattr("security.capability", enginesCapability), file("usr/bin/su", "su").WithMode(0o4755),
			dir("etc"), file("etc/arch", arch).WithMode(0o644), link("etc/localtime", "/usr/share/zoneinfo/UTC"),
			file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1001:1002::/home/app:/bin/sh\n").WithMode(0o644),
			file("etc/group", "root:x:0:\nstaff:x:50:app\n").WithMode(0o644),
			dir("home"), dir("home/app").WithMode(0o750).WithOwner(1001, 1002), dir("tmp").WithMode(0o1777),
			dir("shared").WithMode(0o2775).WithOwner(0, 50), dir("run"), dir("var"), link("var/run", "../run"),
			link("dangling", "nowhere/file"), link("dangling-dir", "/made/on/demand"), link("loop", "loop"),
			dir("removed").WithMode(0o700), file("removed/file", "x"), dir("emptied"), file("emptied/old", "x"),
		}, {
			testkit.Whiteout("removed"), dir("emptied"), testkit.Opaque("emptied"), file("emptied/new", "y"),
		}},
	}
}

// enginesRegistry serves the bases that the Dockerfiles name.
func enginesRegistry(t *testing.T) *testkit.Registry {
	registry := testkit.NewRegistry(t)
	put := func(name string, config v1.Config, layer ...testkit.Entry) {
		registry.Put(name+":latest", testkit.Index(testkit.Each(func(arch string) testkit.Image {
			return testkit.Image{Platform: platform.Linux(arch), Config: config, Layers: []testkit.Layer{layer}, LayerType: types.OCILayerZStd}
		})...))
	}
	put("triggers", v1.Config{OnBuild: []string{"WORKDIR /app", "COPY dir .", "ENV TRIGGERED=yes", `CMD ["triggered"]`, `ENTRYPOINT ["too"]`}}, testkit.Dir("etc"))
	put("runs", v1.Config{OnBuild: []string{"RUN make"}}, testkit.File("marker", "m"))
	put("odd", v1.Config{WorkingDir: "relative/dir/", User: "77", Env: []string{"TWICE=one", "TWICE=two", "BARE"}},
		testkit.Entry{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "pipe", Mode: 0o600}})
	registry.Put("base:latest", testkit.Index(testkit.Each(enginesBase)...))
	registry.Put("amd64-only:latest", testkit.Healthy("amd64").Bare())
	registry.Put("only-s390x:latest", testkit.Index(testkit.Healthy("s390x")))
	return registry
}

// enginesContext fills the shell's directory with the files that the Dockerfiles copy.
func enginesContext(t *testing.T, shell *testkit.Shell) {
	at := func(name string) string { return filepath.Join(shell.Dir, name) }
	for _, name := range []string{
		"a.txt", "b.txt", "run.sh", "with space.txt", "ünï.txt", "capable", "dir/c.md", "dir/.hidden", "dir/sub/d.txt", "dir/sub/e.md", "private/key",
		"hard/one", "modes/suid", "modes/setgid/file", "modes/sticky/file", "modes/read-only/file", "special/file", "links/real", "long/" + strings.Repeat("n", 150),
		"secret.log", "kept.log", "ignored/a", "ignored/cache/x", "ignored/cache/deep/keep", "ignored/gone/x", "ignored/sub/x.tmp",
		"overlay/etc/localtime", "overlay/home/app/file", "rootfs/bin/tool", "linux/amd64/app", "linux/arm64/app",
	} {
		shell.Write(name, "content of "+name)
	}
	shell.Write(".dockerignore", "# comment\n*.log\n!kept.log\n/ignored/cache\n!ignored/**/keep\nignored/gone/\n**/*.tmp\n")
	shell.Write("dir/empty", "")
	testkit.Check(t, os.Mkdir(at("dir/vacant"), 0o755))
	for name, mode := range map[string]uint32{
		"run.sh": 0o775, "private": 0o700, "private/key": 0o600,
		"modes/suid": 0o4711, "modes/setgid": 0o2770, "modes/sticky": 0o1777, "modes/read-only": 0o555,
	} {
		testkit.Check(t, unix.Chmod(at(name), mode))
	}
	for name, target := range map[string]string{
		"file": "../a.txt", "absolute": "/b.txt", "outside": "../../../run.sh", "dir": "../dir", "dangling": "absent",
	} {
		testkit.Check(t, os.Symlink(target, at("links/"+name)))
	}
	testkit.Check(t, os.Link(at("hard/one"), at("hard/two")))
	testkit.Check(t, os.Chown(at("b.txt"), 123, 456))
	testkit.Check(t, unix.Mkfifo(at("special/pipe"), 0o640))
	testkit.Check(t, unix.Setxattr(at("capable"), "security.capability", []byte(enginesCapability), 0))
	enginesArchives(t, shell)
}

func enginesArchives(t *testing.T, shell *testkit.Shell) {
	file := testkit.File[string]
	plain := testkit.Layer{
		testkit.Dir(".").WithMode(0o700), file("./z/implied/file", "z").WithOwner(7, 8), testkit.Dir("d").WithMode(0o2750).WithOwner(1, 2),
		file("d/implied/suid", "s").WithMode(0o4755), file("one", "1"), testkit.HardLink("a-link", "one"), testkit.Symlink("shortcut", "d"),
		file("again", "old"), file("again", "new"), file("ping", "p").WithXattr("security.capability", enginesCapability), file("empty", ""),
		file("etc/passwd", "packed:x:11:12::/:\n"), {Header: tar.Header{Typeflag: tar.TypeChar, Name: "null", Mode: 0o666, Devmajor: 1, Devminor: 3}},
	}.Tar()
	var packedXZ bytes.Buffer
	writer, err := xz.NewWriter(&packedXZ)
	testkit.Check(t, err)
	_, err = writer.Write(plain)
	testkit.Check(t, err)
	testkit.Check(t, writer.Close())
	compress := func(kind types.MediaType, plain []byte) []byte {
		_, packed := testkit.Compress(kind, plain)
		return packed
	}
	for name, content := range map[string][]byte{
		"plain.tar": plain, "gzip.tgz": compress("", plain), "zstd": compress(types.OCILayerZStd, plain), "xz.txz": packedXZ.Bytes(),
		"not-a-tar.gz": compress("", []byte("text")), "empty.tar": testkit.Layer{}.Tar(),
		"root.tar": testkit.Layer{
			file("bin/through-link", "t"), testkit.Dir("lib"), file("lib/in-new-directory", "n"), testkit.Dir("tmp"), file("home", "now a file"),
		}.Tar(),
	} {
		shell.Write("archives/"+name, string(content))
	}
}
