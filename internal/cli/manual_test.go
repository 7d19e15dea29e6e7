package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

// examples returns the arguments of each everyarch command in a page's shell blocks.
func examples(t *testing.T, page string) (commands [][]string) {
	variables := &expand.Config{Env: expand.ListEnviron("PLATFORM=linux/arm64", "RUN=1", "SLUG=linux-arm64")}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		script, err := syntax.NewParser().Parse(strings.NewReader(block[1]), "")
		testkit.Check(t, err)
		syntax.Walk(script, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "everyarch" {
				args, err := expand.Fields(variables, call.Args[1:]...)
				testkit.Check(t, err)
				commands = append(commands, args)
			}
			return true
		})
	}
	return commands
}

// needsMore matches the examples that take a service, a runtime or another tool's output. The
// end-to-end tests run their like; here only their flags are checked.
var needsMore = regexp.MustCompile(`--keyless|--certificate|--load|--from-goreleaser|--assets|--mirror|^tools|^init|^build opm|oci:part-|related-images|--nodes|olm.yaml --platform`)

// exampleWorld returns a directory and a registry that hold what the examples name.
func exampleWorld(t *testing.T) (*testkit.Shell, *strings.Replacer) {
	registry, healthy := testkit.NewRegistry(t), testkit.Index(testkit.Each(testkit.Healthy)...)
	hosts := strings.NewReplacer("ghcr.io", registry.Host, "staging.example", registry.Host+"/acme", "registry.internal", registry.Host, "example.org", registry.Host)
	// The proxy leads nowhere, so that an example with a host of its own cannot leave this machine.
	shell := testkit.NewShell(t).With("COSIGN_PASSWORD=", "EVERYARCH_BASE=scratch", "HTTPS_PROXY=http://"+testkit.ClosedPort(t), "NO_PROXY=", "no_proxy=")
	shell.WriteProject("", "app", "web")
	shell.Write("go.mod", "module example.test/app\n\ngo 1.26\n")
	shell.Write(".gitignore", "*.tar\ncosign.*\n")
	for _, name := range []string{"app", "server"} {
		shell.Write("cmd/"+name+"/main.go", "package main\n\nfunc main() {}\n")
	}
	shell.Stdin = "kind: Pod\nspec:\n  containers:\n  - {name: a, image: " + registry.Put("olm:v1", healthy) + "}\n"
	shell.Write("deploy/pod.yaml", shell.Stdin)
	shell.Write("olm.yaml", testkit.OLM("v0.25.0"))
	shell.Commit()

	util := testkit.Index(testkit.Each(func(arch string) testkit.Image {
		image := testkit.Healthy(arch)
		for _, name := range []string{"cp", "cpb", "copy-content"} {
			image.Layers[0] = append(image.Layers[0], testkit.File("/bin/"+name, testkit.Static(arch)))
		}
		return image
	})...)
	testkit.Put(t, "oci:"+shell.Dir+"/dist/images:util", util)
	testkit.Put(t, "oci:"+shell.Dir+"/dist/images:app", util)
	for _, tag := range []string{"v1", "v1.2.3"} {
		registry.Put("acme/app:"+tag, util)
	}
	return shell, hosts
}

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	for path, page := range manual(t) {
		for _, args := range examples(t, page) {
			t.Run(strings.TrimPrefix(path, "../../")+": "+strings.Join(args, " "), func(t *testing.T) {
				t.Parallel()
				line := strings.Join(args, " ")
				if needsMore.MatchString(line) {
					testkit.NewShell(t).Must("everyarch", append(args, "--help")...)
					return
				}
				shell, hosts := exampleWorld(t)
				run := func(line string) { shell.Must("everyarch", strings.Fields(hosts.Replace(line))...) }
				if strings.Contains(line, "cosign.") {
					run("keygen")
				}
				if slices.Contains(args, "--public-key") {
					run("publish oci:dist/images:app --to ghcr.io/acme/app:v1.2.3 --key cosign.key")
				}
				if len(args) > 1 && strings.Contains(args[1], "-archive:") {
					run("publish oci:dist/images:app --platform arm64 --no-sign --to " + args[1])
				}
				run(line)
			})
		}
	}
}

func TestTheREADMEShowsRealOutput(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	testkit.Put(t, "oci:"+shell.Dir+"/images:olm", testkit.Index(testkit.Each(func(arch string) testkit.Image {
		busybox := strings.Replace(arch, "arm64", "amd64", 1)
		return testkit.Image{
			Platform: platform.Linux(arch), Config: v1.Config{Entrypoint: []string{"/bin/olm"}},
			Layers: []testkit.Layer{
				{testkit.File("/busybox/busybox", testkit.Static(busybox)), testkit.Symlink("/busybox/cp", "busybox")},
				{testkit.File("/bin/olm", testkit.Static(arch)), testkit.Symlink("/bin/cp", "/busybox/cp")},
			},
			Steps: []string{"COPY busybox/ /busybox/", "COPY bin/ /bin/"},
		}
	})...))
	// The layer's digest changes with the compressor.
	digest := regexp.MustCompile(`sha256:\w+`)
	output := "$ everyarch verify oci:images:olm\n" + shell.Want(1, "everyarch", "verify", "oci:images:olm").Stdout
	if !strings.Contains(digest.ReplaceAllString(manual(t)["../../README.md"], ""), digest.ReplaceAllString(output, "")) {
		t.Errorf("the README should show:\n%s", output)
	}
}
