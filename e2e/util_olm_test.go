//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/everyarch/everyarch/internal/testkit"
)

const maxUtilLayerBytes = 3_500_000

var utilEmulators = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}

func TestUtilImageServesOLM(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		t.Fatal("this test mounts volumes and changes its user, so it needs root")
	}
	shell := testkit.NewShell(t)
	out := filepath.Join(shell.Dir, "images")
	shell.Dir = repository
	shell.Must("everyarch", "build", "util", "--out", out)
	images := utilImages(t, out)
	for arch := range utilEmulators {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			manifest, err := images[arch].Manifest()
			testkit.Check(t, err)
			var size int64
			for _, layer := range manifest.Layers {
				size += layer.Size
			}
			if t.Logf("the layers total %d bytes", size); size > maxUtilLayerBytes {
				t.Errorf("that is more than %d", maxUtilLayerBytes)
			}
			pod := newOLMPod(t, arch, images[arch])
			pod.unpackBundle()
			pod.extractCatalog()
		})
	}
}

func utilImages(t *testing.T, dir string) map[string]v1.Image {
	tags, err := layout.ImageIndexFromPath(dir)
	testkit.Check(t, err)
	listed, err := tags.IndexManifest()
	testkit.Check(t, err)
	index, err := tags.ImageIndex(listed.Manifests[0].Digest)
	testkit.Check(t, err)
	listed, err = index.IndexManifest()
	testkit.Check(t, err)
	images := map[string]v1.Image{}
	for _, entry := range listed.Manifests {
		images[entry.Platform.Architecture], err = index.Image(entry.Digest)
		testkit.Check(t, err)
	}
	for arch := range utilEmulators {
		if images[arch] == nil {
			t.Fatalf("the index lacks %s", arch)
		}
	}
	return images
}

// olmPod runs init containers from the directories in its shell's: one for each image, and volumes/NAME for each emptyDir.
type olmPod struct {
	*testkit.Shell
	emulator string
	config   v1.Config
}

func newOLMPod(t *testing.T, arch string, util v1.Image) olmPod {
	emulator, err := exec.LookPath("qemu-" + utilEmulators[arch] + "-static")
	testkit.Check(t, err)
	config, err := util.ConfigFile()
	testkit.Check(t, err)
	pod := olmPod{testkit.NewShell(t), emulator, config.Config}
	if pod.config.User != fmt.Sprint(olmUser) {
		t.Errorf("the image's user is %q", pod.config.User)
	}
	files := mutate.Extract(util)
	defer files.Close()
	unpack := pod.Command("sh", "-c", "mkdir -m 755 util && tar -xp -C util")
	unpack.Stdin = files
	testkit.Check(t, unpack.Run())
	return pod
}

// The emulator is called by name, so a program of another architecture fails as it would on a node.
const olmContainerScript = `
root=$1 workdir=$2 volumes=$3 emulator=$4
shift 4
for volume in $volumes; do mkdir -p -m 777 "volumes/$volume" "$root/$volume"; done
touch "$root/qemu"
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --bind "$emulator" "$root/qemu"
for volume in $volumes; do mount --bind "volumes/$volume" "$root/$volume"; done
exec env -i "$(command -v unshare)" --root "$root" --wd "$workdir" --setgid 0 --setuid 1001 /qemu "$@"
`

func (p olmPod) container(status int, image, workdir, volumes, command string) testkit.Outcome {
	p.T.Helper()
	args := []string{"--mount", "sh", "-ec", olmContainerScript, "sh", image, workdir, volumes, p.emulator}
	return p.Want(status, "unshare", append(args, strings.Fields(command)...)...)
}

// dataImage makes a scratch image whose files and directories belong to root, and are read-only.
func (p olmPod) dataImage(name string, files testkit.Tree) {
	files.Write(p.T, filepath.Join(p.Dir, name))
	p.Must("chmod", "-R", "a=rX", name)
}

func (p olmPod) unpackBundle() {
	bundle := testkit.Tree{
		"metadata/annotations.yaml":                 "annotations:\n  operators.operatorframework.io.bundle.manifests.v1: manifests/\n  version: 4.10\n",
		"manifests/demo.clusterserviceversion.yaml": "kind: ClusterServiceVersion\n",
		"manifests/demos.crd.yaml":                  strings.Repeat("# a large CRD\n", 100_000),
	}
	testkit.Tree{"tests/annotations.yaml": "{", "metadata/dependencies.yaml": "", "work/": ""}.Write(p.T, filepath.Join(p.Dir, "bundle"))
	p.dataImage("bundle", bundle)
	// The second round finds the volumes full, as after a restart.
	for _, workdir := range []string{"/work", "/"} {
		copied := p.container(0, "util", "/", "util", "/bin/cp -Rv /bin/cpb /util/cpb")
		testkit.Contains(p.T, copied.Stdout, "'/bin/cpb' -> '/util/cpb'\n")
		p.container(0, "bundle", workdir, "util bundle", "/util/cpb /bundle")
		bundle.Match(p.T, filepath.Join(p.Dir, "volumes/bundle"))
	}
	if owner := p.Must("stat", "-c", "%u %a", "volumes/bundle/manifests"); owner != "1001 555" {
		p.T.Errorf("the copy's owner and mode are %s", owner)
	}
	testkit.Contains(p.T, p.container(1, "bundle", "/", "util", "/util/cpb /elsewhere").Stderr, "read-only file system")
}

func (p olmPod) extractCatalog() {
	p.dataImage("catalog", testkit.Tree{"configs/demo/catalog.json": "{}", "var/cache/pogreb.v1/digest": "1"})
	const extract = "/utilities/copy-content --catalog.from=/configs --catalog.to=/extracted-catalog/catalog"
	want := testkit.Tree{"catalog/demo/catalog.json": "{}"}
	for _, cache := range []string{"", " --cache.from=/var/cache --cache.to=/extracted-catalog/cache"} {
		p.container(0, "util", "/", "utilities", p.onPath("cp")+" /bin/copy-content /utilities/copy-content")
		p.container(0, "catalog", "/", "utilities extracted-catalog", extract+cache)
		want.Match(p.T, filepath.Join(p.Dir, "volumes/extracted-catalog"))
		want["cache/pogreb.v1/digest"] = "1"
	}
	p.container(1, "catalog", "/", "utilities extracted-catalog", extract+" --cache.from=/var/cache")
}

// onPath looks a command up through the util image's PATH.
func (p olmPod) onPath(name string) string {
	for _, variable := range p.config.Env {
		if path, found := strings.CutPrefix(variable, "PATH="); found {
			for _, dir := range filepath.SplitList(path) {
				if _, err := os.Stat(filepath.Join(p.Dir, "util", dir, name)); err == nil {
					return filepath.Join(dir, name)
				}
			}
		}
	}
	p.T.Fatalf("%s is not on the PATH of %q", name, p.config.Env)
	return ""
}
