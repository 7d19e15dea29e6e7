package verify_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/internal/testkit"
)

// summary spells a concluded report as "verdicts | findings", with "| unread" if something could not be checked.
func summary(t *testing.T, image store.Image, policy verify.Policy) string {
	t.Helper()
	report := verify.New(layer.NewIndexer(nil)).Image(t.Context(), image, policy)
	report.Conclude(finding.Judgement{Ignore: policy.Ignore})
	var words []string
	for _, verdict := range report.Images[0].Platforms {
		words = append(words, fmt.Sprint(strings.TrimPrefix(verdict.Platform.String(), "linux/"), "=", verdict.Status))
	}
	for _, f := range report.Findings {
		words = append(words, "|", string(f.Severity), string(f.Rule), f.Platform.Arch, f.Path)
	}
	if report.Incomplete() {
		words = append(words, "| unread")
	}
	text := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	if bad := strings.Contains(text, "error") || report.Incomplete(); report.OK == bad {
		t.Errorf("ok is %v for %s", report.OK, text)
	}
	return text
}

func expect(t *testing.T, image store.Image, policy verify.Policy, want string) {
	t.Helper()
	if got := summary(t, image, policy); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func requiring(names ...string) verify.Policy {
	platforms, _ := platform.ParseList(names)
	return verify.Policy{Platforms: platforms}
}

func TestIndexRules(t *testing.T) {
	memory := &store.Memory{}
	of := func(entries ...v1.Descriptor) store.Image {
		return store.Image{Name: "test", Store: memory, Root: testkit.AddIndex(memory, entries...)}
	}
	labelled := func(desc v1.Descriptor, system, arch, variant string) v1.Descriptor {
		desc.Platform = &v1.Platform{OS: system, Architecture: arch, Variant: variant}
		return desc
	}
	amd64, arm64, arm := testkit.Healthy("amd64").AddTo(memory), testkit.Healthy("arm64").AddTo(memory), testkit.Healthy("arm").AddTo(memory)
	gone := store.Describe(types.OCIManifestSchema1, []byte("gone"))
	unlabelled := arm64
	unlabelled.Platform = nil
	none := verify.Policy{}

	expect(t, of(amd64, labelled(arm64, "linux", "aarch64", "v8"), labelled(gone, "unknown", "unknown", "")), none, "amd64=ok arm64=ok")
	expect(t, of(amd64, of(of(unlabelled).Root).Root), requiring("arm64"), "arm64=ok")
	expect(t, of(amd64), none, "amd64=ok | warning platform-missing")
	expect(t, of(amd64, arm), requiring("arm64", "amd64"), "amd64=ok arm64=missing | error platform-missing arm64")
	expect(t, of(labelled(amd64, "linux", "amd64", "v3")), requiring("amd64"), "amd64=missing | error platform-missing amd64")
	expect(t, of(amd64), requiring("amd64/v3"), "amd64=ok")
	expect(t, of(arm64, labelled(arm64, "linux", "arm64", "v8")), requiring("arm64"), "arm64=failed arm64=failed | error platform-duplicate arm64")
	expect(t, of(labelled(amd64, "linux", "s390x", "")), requiring("s390x"), "s390x=failed | error platform-mismatch s390x | error wrong-arch s390x /app")
	expect(t, of(labelled(arm, "linux", "arm", "v6")), requiring("arm/v6"), "arm/v6=failed | error platform-mismatch arm")
	expect(t, of(amd64, labelled(gone, "linux", "arm64", "")), none, "amd64=ok arm64=failed | error content-missing arm64")
	expect(t, of(amd64, labelled(gone, "linux", "arm64", "")), requiring("amd64"), "amd64=ok")
	noImage := labelled(memory.Add(types.OCIManifestSchema1, []byte("{}")), "linux", "arm64", "")
	expect(t, of(amd64, noImage), none, "amd64=ok arm64=failed | error content-corrupt arm64")
	expect(t, of(), none, "| error platform-missing")

	windows := labelled(gone, "windows", "amd64", "")
	expect(t, of(amd64, windows), none, "amd64=ok windows/amd64=not-checked | note not-checked amd64")
	expect(t, of(windows), none, "windows/amd64=not-checked | note not-checked amd64 | unread")
	expect(t, of(amd64, windows), requiring("amd64", "windows/amd64"), "amd64=ok windows/amd64=not-checked | unread")

	nested := of(amd64)
	for range index.MaxNesting {
		nested = of(nested.Root)
	}
	expect(t, nested, none, "| unread")
}

func TestPinnedChildNamesItsIndex(t *testing.T) {
	memory := &store.Memory{}
	child := testkit.Healthy("amd64").AddTo(memory)
	root := testkit.AddIndex(memory, child, testkit.Healthy("arm64").AddTo(memory))
	content, err := memory.Manifest(t.Context(), root)
	testkit.Check(t, errors.Join(err, memory.Tag(t.Context(), "v1", root, content)))
	image := store.Image{Name: "example.org/app:v1@" + child.Digest.String(), Store: memory, Root: child}
	found := verify.New(layer.NewIndexer(nil)).Image(t.Context(), image, requiring("arm64")).Findings
	if len(found) != 1 || found[0].Rule != finding.DigestPinsPlatform || !strings.Contains(found[0].Hint, root.Digest.String()) {
		t.Errorf("got %+v", found)
	}
}

// failing answers for its layers with an error.
type failing struct {
	store.Reader
	err error
}

func (f *failing) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if desc.MediaType.IsLayer() {
		return nil, f.err
	}
	return f.Reader.Blob(ctx, desc)
}

func TestContent(t *testing.T) {
	for err, want := range map[error]string{
		store.ErrNotFound:   "amd64=failed | error content-missing amd64",
		store.ErrCorrupt:    "amd64=failed | error content-corrupt amd64",
		io.ErrUnexpectedEOF: "amd64=not-checked | unread",
	} {
		image := testkit.Healthy("amd64").Bare()
		image.Store = &failing{image.Store, err}
		expect(t, image, requiring("amd64"), want)
	}
	memory := &store.Memory{}
	child, err := index.Entry{Desc: testkit.Healthy("amd64").AddTo(memory)}.Load(t.Context(), memory)
	testkit.Check(t, err)
	child.Config.RootFS.DiffIDs[0] = child.Desc.Digest
	child.Manifest.Config = testkit.AddJSON(memory, types.OCIConfigJSON, child.Config)
	wrongDiffID := store.Image{Store: memory, Root: testkit.AddJSON(memory, types.DockerManifestSchema2, child.Manifest)}
	expect(t, wrongDiffID, requiring("amd64"), "amd64=failed | error content-corrupt amd64")
}

func arm64Image(config v1.Config, files ...testkit.Entry) store.Image {
	return testkit.Image{Platform: platform.Linux("arm64"), Config: config, Layers: []testkit.Layer{files}}.Bare()
}

func TestStarts(t *testing.T) {
	native, foreign := testkit.Static("arm64"), testkit.Static("amd64")
	app, policy := testkit.File("/app", native), requiring("arm64")
	expect(t, arm64Image(v1.Config{}, app), policy, "arm64=ok | note no-command arm64")
	expect(t, arm64Image(v1.Config{Entrypoint: []string{""}, Cmd: []string{"/app"}}, app), policy, "arm64=ok")
	expect(t, arm64Image(v1.Config{Cmd: []string{"/app"}}, app, app), policy, "arm64=ok | warning content-corrupt arm64 /app")
	expect(t, arm64Image(v1.Config{Cmd: []string{"/app"}, Healthcheck: &v1.HealthConfig{Test: []string{"CMD-SHELL", "/app"}}}, app), policy,
		"arm64=ok | warning healthcheck arm64 /bin/sh")
	expect(t, arm64Image(v1.Config{Labels: map[string]string{"operators.operatorframework.io.bundle.mediatype.v1": "registry+v1"}}), requiring("s390x"), "arm64=ok")

	policy.Require = []string{"/app", "tool"}
	expect(t, arm64Image(v1.Config{}, app), policy, "arm64=failed | error not-found arm64 tool")

	policy.Require, policy.Ignore = []string{"/app"}, []finding.Ignore{{Rule: finding.WrongArch, Path: "/bin/a", Reason: "for another host"}}
	expect(t, arm64Image(v1.Config{}, app, testkit.File("/bin/a", foreign), testkit.File("/bin/b", foreign)), policy,
		"arm64=failed | note wrong-arch arm64 /bin/a | error wrong-arch arm64 /bin/b")
}

func TestContracts(t *testing.T) {
	native, policy := testkit.Static("arm64"), requiring("arm64")
	util := func(cpb testkit.Entry) store.Image {
		return arm64Image(v1.Config{User: "65532"}, testkit.File("/bin/cp", native), testkit.File("/bin/copy-content", native), cpb)
	}
	policy.Contract = verify.OLMUtil()
	expect(t, util(testkit.HardLink("/bin/cpb", "/bin/cp")), policy, "arm64=ok")
	expect(t, util(testkit.Symlink("/bin/cpb", "cp")), policy, "arm64=failed | error not-found arm64 /bin/cpb")
	expect(t, util(testkit.File("/bin/cpb", testkit.Dynamic("arm64"))), policy, "arm64=failed | error not-static arm64 /bin/cpb")
	expect(t, util(testkit.File("/bin/cpb", native).WithMode(0o711)), policy, "arm64=failed | error not-executable arm64 /bin/cpb")
	expect(t, util(testkit.File("/bin/cpb", native).WithMode(0o700).WithOwner(65532, 0)), policy, "arm64=failed | error not-executable arm64 /bin/cpb")
	if got := summary(t, util(testkit.File("/bin/cpb", native)), verify.Policy{Contract: policy.Contract}); strings.Count(got, "=missing") != 3 {
		t.Errorf("a contract requires the four platforms: got %s", got)
	}

	policy.Contract = verify.OLMOpm()
	opm := testkit.File("/bin/opm", native)
	expect(t, arm64Image(v1.Config{}, opm), policy,
		"arm64=failed | error not-found arm64 grpc_health_probe | warning contract arm64 | warning contract arm64 /tmp | warning contract arm64 /etc/nsswitch.conf")
	expect(t, arm64Image(v1.Config{User: "1001"}, opm, testkit.File("/bin/grpc_health_probe", native), testkit.Dir("/tmp").WithMode(0o1777),
		testkit.File("/etc/nsswitch.conf", "hosts: files dns\n")), policy, "arm64=ok")
}
