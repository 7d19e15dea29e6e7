//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

// startParts are real programs and libraries for this machine, from which images are generated.
type startParts struct {
	// base is a usr-merged glibc system with shells, and musl's loader.
	base  testkit.Layer
	files map[string][]byte
}

const (
	hostLibDir = "/usr/lib/x86_64-linux-gnu"
	// cachedLibDir is known only to ld.so.cache.
	cachedLibDir = "/opt/cached"
)

// compileParts makes programs that exit with 0. The dynamic ones need libouter, which needs libinner.
const compileParts = `
set -e
echo 'int main(void) { return 0; }' >plain.c
echo 'int outer(void); int main(void) { return outer(); }' >app.c
echo 'int inner(void); int outer(void) { return inner(); }' >outer.c
echo 'int inner(void) { return 0; }' >inner.c
echo 'OLD { local: _x; }; NEW { global: inner; } OLD;' >new.map
echo 'OLD { global: inner; };' >old.map
musl-gcc -s -static -o static plain.c
gcc -s -o glibc plain.c
musl-gcc -s -o musl plain.c
for cc in gcc musl-gcc; do
  mkdir $cc
  shared="$cc -s -shared -fPIC"
  $shared -o $cc/libinner.so.1 inner.c -Wl,-soname,libinner.so.1,--version-script=new.map
  $shared -o $cc/libinner.old inner.c -Wl,-soname,libinner.so.1,--version-script=old.map
  $shared -o $cc/libouter.so.1 outer.c $cc/libinner.so.1 -Wl,-soname,libouter.so.1
  $shared -o $cc/libouter.runpath outer.c $cc/libinner.so.1 -Wl,-soname,libouter.so.1,--enable-new-dtags,-rpath,'$ORIGIN'
  app="$cc -s app.c $cc/libouter.so.1 -Wl,-rpath-link,$cc"
  $app -o $cc/app
  $app -o $cc/app.rpath -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib:/opt/lib'
  $app -o $cc/app.runpath -Wl,--enable-new-dtags,-rpath,'${ORIGIN}/lib:/opt/lib'
done
mkdir -p root/etc root/opt/cached
cp gcc/lib*.so.1 root/opt/cached
for format in new compat; do
  /sbin/ldconfig -r root -c $format -C /$format.cache /opt/cached
  cp root/$format.cache .
done
`

func newStartParts(t *testing.T) *startParts {
	t.Helper()
	shell := testkit.NewShell(t)
	shell.Must("sh", "-c", compileParts)
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		testkit.Check(t, err)
		return content
	}
	parts := &startParts{files: map[string][]byte{}}
	for _, pattern := range []string{"static", "glibc", "musl", "*.cache", "*gcc/*"} {
		paths, err := filepath.Glob(filepath.Join(shell.Dir, pattern))
		testkit.Check(t, err)
		for _, path := range paths {
			parts.files[strings.TrimPrefix(path, shell.Dir+"/")] = read(path)
		}
	}
	parts.base = testkit.Layer{
		testkit.Dir("/usr"), testkit.Dir("/usr/bin"), testkit.Dir("/usr/lib"), testkit.Dir("/usr/lib64"), testkit.Dir(hostLibDir),
		testkit.Dir("/etc"), testkit.Dir("/tmp").WithMode(0o1777),
		testkit.Symlink("/bin", "usr/bin"), testkit.Symlink("/lib", "usr/lib"), testkit.Symlink("/lib64", "usr/lib64"),
		testkit.File("/usr/lib64/ld-linux-x86-64.so.2", read("/lib64/ld-linux-x86-64.so.2")),
		testkit.File("/usr/lib/ld-musl-x86_64.so.1", read("/lib/ld-musl-x86_64.so.1")),
		testkit.Symlink("/usr/bin/sh", "dash"),
		testkit.File("/opt/tools/helper", parts.files["static"]), testkit.File("/opt/tools/foreign", testkit.Static("ppc64le")),
		testkit.File("/opt/tools/env.sh", "PATH=/opt/tools:$PATH\nprepare() { helper; }\n").WithMode(0o644),
		testkit.File("/etc/passwd", "root:x:0:0::/:/bin/sh\nsvc:x:1001:1001::/:/bin/sh\n").WithMode(0o644),
		testkit.File("/etc/group", "root:x:0:\nsvc:x:1001:\nops:x:2000:svc\n").WithMode(0o644),
	}
	libraries := map[string]bool{}
	for _, name := range strings.Fields("dash bash busybox tini env nice cp chmod mkdir dirname id") {
		path, err := exec.LookPath(name)
		testkit.Check(t, err)
		parts.base = append(parts.base, testkit.File("/usr/bin/"+name, read(path)))
		for name, library := range loaderList(shell.Run("ldd", path).Stdout) {
			if !libraries[name] {
				libraries[name] = true
				parts.base = append(parts.base, testkit.File(hostLibDir+"/"+name, read(library)).WithMode(0o644))
			}
		}
	}
	return parts
}

// loaderList reads a loader's --list output into the path of each library, or "not" for one that is not found.
func loaderList(output string) map[string]string {
	paths := map[string]string{}
	for line := range strings.Lines(output) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[1] == "=>" {
			paths[fields[0]] = fields[2]
		}
	}
	return paths
}
