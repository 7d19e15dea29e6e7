package check_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/deploy/check"
	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
	"github.com/everyarch/everyarch/internal/testkit"
)

// world is a registry, for which R/ stands in manifests.
type world struct {
	*testing.T
	*testkit.Registry
	check.Checker
}

// newWorld requires amd64 and arm64, and has app:1 for both and amd:1 for amd64.
func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, Registry: testkit.NewRegistry(t)}
	stores, err := opener.New(w.Options())
	testkit.Check(t, err)
	w.Checker = check.Checker{Stores: stores, Indexer: layer.NewIndexer(nil), Cluster: check.Cluster{Machines: manifest.AnyOf(platform.Default()[:2])}}
	w.Put("app:1", both(testkit.Healthy))
	w.Put("amd:1", testkit.Index(testkit.Healthy("amd64")))
	return w
}

func both(image func(arch string) testkit.Image) store.Image {
	return testkit.Index(image("amd64"), image("arm64"))
}

// with returns Healthy images that also have some files.
func with(config v1.Config, files func(arch string) testkit.Layer) store.Image {
	return both(func(arch string) testkit.Image {
		image := testkit.Healthy(arch)
		image.Config, image.Layers = config, append(image.Layers, files(arch))
		return image
	})
}

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "R/", w.Host+"/") }

func (w *world) scan(text string) (*manifest.File, *olm.Survey) {
	w.Helper()
	file, err := manifest.Parse("in.yaml", []byte(w.expand(text)))
	testkit.Check(w.T, err)
	survey, err := olm.Scan([]*manifest.File{file}, olm.ChannelHeads)
	testkit.Check(w.T, err)
	return file, survey
}

// expect compares the findings, as "LINE SEVERITY RULE PATH" over all platforms, and the unreadable images.
func (w *world) expect(text string, want ...string) finding.Report {
	w.Helper()
	_, survey := w.scan(text)
	report := w.Verify(w.Context(), survey)
	var got, details []string
	for _, f := range report.Findings {
		got = append(got, strings.TrimSpace(fmt.Sprint(f.Source.Line, " ", f.Severity, " ", f.Rule, " ", f.Path)))
		details = append(details, f.Message)
	}
	for _, image := range report.Images {
		if image.Error != "" {
			got, details = append(got, "unreadable "+strings.TrimPrefix(image.Ref, w.Host+"/")), append(details, image.Error)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		w.Errorf("%s\n got %q\nwant %q\n%s", text, got, want, strings.Join(details, "\n"))
	}
	return report
}

// pod puts the container on line 4.
func pod(container string, spec ...string) string {
	return "kind: Pod\nspec:\n  containers:\n  - {name: c, " + container + "}\n  " + strings.Join(spec, "\n  ") + "\n"
}

func TestJudgesAContainerAsTheKubeletDoes(t *testing.T) {
	w := newWorld(t)
	netAdmin := string(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, 0x02000001), 1<<12)) + strings.Repeat("\x00", 12)
	w.Put("tools:1", with(v1.Config{Entrypoint: []string{"/gone"}, User: "daemon"}, func(arch string) testkit.Layer {
		return testkit.Layer{
			testkit.File("/etc/passwd", "daemon:x:2:2::/:\n"), testkit.File("/opt/tool", testkit.Static(arch)),
			testkit.File("/opt/private", testkit.Static(arch)).WithMode(0o750).WithOwner(2, 7),
			testkit.File("/opt/net", testkit.Static(arch)).WithXattr("security.capability", netAdmin),
		}
	}))
	w.Put("empty:1", with(v1.Config{}, func(string) testkit.Layer { return nil }))
	for container, want := range map[string]string{
		"image: R/app:1":                                        "",
		"image: R/app:1, args: [/gone]":                         "",
		"image: R/app:1, command: [/gone]":                      "4 error not-found /gone",
		"image: R/tools:1":                                      "4 error not-found /gone",
		"image: R/empty:1":                                      "4 error no-command",
		"image: R/empty:1, args: [/app]":                        "",
		"image: R/tools:1, command: [./tool], workingDir: /opt": "",
		"image: R/tools:1, command: [tool], env: [{name: PATH, value: /opt}]":                                     "",
		"image: R/tools:1, command: [$(D)/tool], env: [{name: D, value: /opt}]":                                   "",
		"image: R/app:1, command: [$(D)], env: [{name: D, valueFrom: {secretKeyRef: {key: k}}}]":                  "4 note not-followed",
		"image: R/tools:1, volumeMounts: [{name: v, mountPath: /gone, subPath: f}]":                               "4 note not-followed /gone",
		"image: R/tools:1, command: [/opt/private], securityContext: {runAsUser: 5}":                              "4 error not-executable /opt/private",
		"image: R/tools:1, command: [/opt/private], securityContext: {runAsUser: 5, runAsGroup: 7}":               "",
		"image: R/tools:1, command: [/app], securityContext: {runAsNonRoot: true}":                                "4 error run-as-non-root",
		"image: R/empty:1, command: [/app], securityContext: {runAsNonRoot: true}":                                "4 error run-as-non-root",
		"image: R/app:1, securityContext: {runAsNonRoot: true, runAsUser: 0}":                                     "4 error run-as-non-root",
		"image: R/empty:1, command: [/app], securityContext: {runAsNonRoot: true, runAsUser: 5}":                  "",
		"image: R/tools:1, command: [/opt/net]":                                                                   "4 error capability /opt/net",
		"image: R/tools:1, command: [/opt/net], securityContext: {capabilities: {drop: [ALL], add: [NET_ADMIN]}}": "",
		"image: R/app:1,\n    livenessProbe: {exec: {command: [curl]}}":                                           "5 error not-found curl",
		"image: R/app:1,\n    lifecycle: {preStop: {exec: {command: [sleep]}}}":                                   "5 warning not-found sleep",
		"image: R/app:1,\n    args: [--helper-image=R/amd:1]":                                                     "5 warning platform-missing",
		"image: R/app:1,\n    args: [--helper-image=R/absent:1]":                                                  "5 warning not-checked",
		"image: R/app:1,\n    args: [--helper-image=R/absent]":                                                    "5 warning not-checked",
		"image: 'oci:/etc'": "unreadable oci:/etc",
	} {
		w.expect(pod(container), slices.DeleteFunc([]string{want}, func(s string) bool { return s == "" })...)
	}
}

func TestJudgesAComposeService(t *testing.T) {
	w := newWorld(t)
	w.expect(`services:
  a: {image: R/app:1, entrypoint: /gone --now}
  b: {image: R/app:1, healthcheck: {test: [CMD, curl]}}
  c: {image: R/amd:1, platform: linux/amd64}
  d: {image: R/app:1, entrypoint: [/src/run], volumes: ["./src:/src:ro"]}
  e: {image: R/local:1, build: .}
`, "2 error not-found /gone", "3 warning healthcheck curl", "5 note not-followed /src/run", "6 warning not-checked")
}

func TestFollowsACopiedProgram(t *testing.T) {
	w := newWorld(t)
	w.Put("util:1", with(v1.Config{}, func(arch string) testkit.Layer {
		return testkit.Layer{
			testkit.File("/bin/cp", testkit.Static(arch)), testkit.File("/bin/sh", testkit.Static(arch)), testkit.File("/bin/chmod", testkit.Static(arch)),
			testkit.File("/cp-tool", testkit.Static(arch)), testkit.File("/src/good", testkit.Static(arch)), testkit.File("/src/amd", testkit.Static("amd64")),
			testkit.File("/src/dynamic", testkit.Dynamic(arch)), testkit.Symlink("/src/link", "/src/good"), testkit.File("/src/plain", testkit.Static(arch)).WithMode(0o644),
		}
	}))
	for command, want := range map[string][]string{
		"cp, -Rv, /src/good, /out/run":                          nil,
		"cp, /src/link, /out/run":                               nil,
		"cp, -R, /src/link, /out/run":                           {"4 error not-found /in/run"},
		"cp, /src/amd, /out/run":                                {"4 error wrong-arch /in/run"},
		"/cp-tool, /src/amd, /out/run":                          {"4 error wrong-arch /in/run"},
		"cp, /src/dynamic, /out/run":                            {"4 error not-static /in/run"},
		"cp, /src/plain, /out/run":                              {"4 error not-executable /in/run"},
		"sh, -c, 'cp /src/plain /out/run && chmod +x /out/run'": nil,
		"sh, -ec, 'cd /src; T=/out; cp amd $T/run'":             {"4 error wrong-arch /in/run"},
		"cp, /src/gone, /out/run":                               {"4 note not-followed /in/run", "5 error not-found /src/gone"},
		"sh, -c, 'cp /src/a?[!x] /out/run'":                     {"4 error wrong-arch /in/run"},
		"sh, -c, 'cd /src && cp /s*/go* /out/run'":              nil,
		"sh, -c, 'cp /src/none* /out'":                          {"4 note not-followed /in/run"},
		"cp, /src/*, /out":                                      {"4 note not-followed /in/run", "5 error not-found /src/*"},
		"cp, -r, /src/., /out":                                  {"4 note not-followed /in/run"},
	} {
		w.expect(pod("image: R/app:1, command: [/in/run], volumeMounts: [{name: v, mountPath: /in}]",
			"initContainers: [{name: i, image: R/util:1, command: ["+command+"], volumeMounts: [{name: v, mountPath: /out}]}]"), want...)
	}
	w.expect(pod("image: R/app:1, command: [/in/run], volumeMounts: &v [{name: v, mountPath: /in}]", "initContainers:",
		"- {name: i, image: R/util:1, command: [cp, /src/plain, /in/run], volumeMounts: *v}",
		"- {name: j, image: R/util:1, command: [chmod, +x, /in/run], volumeMounts: *v}"))
	w.Put("bundle:1", testkit.Image{Platform: platform.Linux("amd64"), Config: v1.Config{Labels: map[string]string{olm.BundleLabel: "registry+v1"}}}.Bare())
	for source, want := range map[string][]string{"good": nil, "amd": {"4 error wrong-arch /util/cpb"}} {
		w.expect(pod("image: R/bundle:1, command: [/util/cpb], volumeMounts: [{name: v, mountPath: /util}]",
			"initContainers: [{name: i, image: R/util:1, command: [cp, /src/"+source+", /util/cpb], volumeMounts: [{name: v, mountPath: /util}]}]"), want...)
	}
	w.expect(pod("image: R/app:1, command: [/in/amd], volumeMounts: [{name: v, mountPath: /in}]",
		"initContainers: [{name: i, image: R/util:1, command: [sh, -c, 'cp /src/* /out'], volumeMounts: [{name: v, mountPath: /out}]}]"), "4 error wrong-arch /in/amd")
	w.expect(pod("image: R/app:1, command: [/in/amd], volumeMounts: [{name: v, mountPath: /in, subPath: src}]",
		"initContainers: [{name: i, image: R/util:1, command: [cp, -r, /src, /out], volumeMounts: [{name: v, mountPath: /out}]}]"), "4 error wrong-arch /in/amd")
}

func TestRequiredPlatforms(t *testing.T) {
	w := newWorld(t)
	w.expect(pod("image: R/amd:1"), "4 error platform-missing")
	w.expect(pod("image: R/amd:1", "nodeSelector: {kubernetes.io/arch: amd64}"))
	w.expect(pod("image: R/absent:1", "nodeSelector: {kubernetes.io/arch: s390x}"), "5 warning unschedulable")

	nodes, _ := w.scan(`[{kind: Node, metadata: {labels: {kubernetes.io/arch: amd64}}},
{kind: Node, metadata: {labels: {kubernetes.io/arch: arm64}}, spec: {taints: [{key: arm, effect: NoSchedule}]}}]`)
	var err error
	w.Cluster.Machines, err = manifest.Machines(nodes)
	testkit.Check(t, err)
	w.expect(pod("image: R/amd:1"))
	w.expect(pod("image: R/amd:1", "tolerations: [{operator: Exists}]"), "4 error platform-missing")
	w.expect(pod("image: R/amd:1", "nodeSelector: {pool: later}"), "4 error platform-missing", "5 warning unschedulable")

	nodes, _ = w.scan(`[{kind: Node, metadata: {name: a, labels: {kubernetes.io/arch: amd64}}}, {kind: Node, metadata: {labels: {kubernetes.io/arch: arm64}}}]`)
	w.Cluster.Machines, err = manifest.Machines(nodes)
	testkit.Check(t, err)
	bound := pod("image: R/amd:1", "nodeName: a")
	w.expect(bound)
	w.expect(bound + "metadata: {ownerReferences: [{kind: Node}]}\nstatus: {phase: Running}")
	w.expect(bound+"metadata: {ownerReferences: [{kind: ReplicaSet}]}", "4 error platform-missing")

	nodes, _ = w.scan(`{kind: Node, metadata: {labels: {kubernetes.io/arch: amd64, node.openshift.io/os_id: rhcos}}}`)
	w.Cluster.Machines, err = manifest.Machines(nodes)
	testkit.Check(t, err)
	w.Put("root:1", with(v1.Config{Entrypoint: []string{"/app"}}, func(string) testkit.Layer { return nil }))
	w.expect(pod("image: R/root:1, securityContext: {runAsNonRoot: true}"), "4 warning run-as-non-root")

	w.Cluster = check.Cluster{}
	report := w.expect(pod("image: R/amd:1")+"---\n"+pod("image: R/app:1"), "4 warning platform-missing")
	if got := platform.Join(report.Required.Platforms) + ": " + report.Required.From; !strings.HasPrefix(got, "linux/amd64, linux/arm64: what the images list") {
		t.Errorf("required: %s", got)
	}
	w.expect(csv, "4 error arch-label", "7 error platform-missing", "7 warning related-image")
}

const csv = `kind: ClusterServiceVersion
metadata:
  name: op.v1
  labels: {operatorframework.io/arch.amd64: supported, operatorframework.io/arch.arm64: supported}
spec:
  install: {spec: {deployments: [{name: d, spec: {template: {spec: {containers: [{name: c, image: R/app:1, args: [--image=R/amd:1]}]}}}}]}}
  relatedImages: [{image: R/amd:1}]
`

func TestOneUnreachableImageHidesNothing(t *testing.T) {
	w := newWorld(t)
	text := pod("image: R/absent:1") + "---\n" + pod("image: R/amd:1")
	w.expect(text, "unreadable absent:1", "10 error platform-missing")
	w.Checker = check.Checker{Stores: w.Stores, Indexer: w.Indexer, Skip: []string{"*/absent", "*/amd:1"}}
	if report := w.expect(text); !report.OK || report.Images[0].Skipped == "" {
		t.Errorf("got %+v", report)
	}
}

func TestFollowsASubscription(t *testing.T) {
	w := newWorld(t)
	catalog := w.expand(`{"schema": "olm.package", "name": "op", "defaultChannel": "stable"}
{"schema": "olm.channel", "package": "op", "name": "stable", "entries": [{"name": "op.v0"}, {"name": "op.v1", "replaces": "op.v0"}]}
{"schema": "olm.bundle", "package": "op", "name": "op.v0", "image": "R/bundle:0"}
{"schema": "olm.bundle", "package": "op", "name": "op.v1", "image": "R/bundle:1"}`)
	data := func(files ...testkit.Entry) store.Image {
		return testkit.Image{Platform: platform.Linux("s390x"), Layers: []testkit.Layer{files}}.Bare()
	}
	configs := testkit.Layer{testkit.File("/c/op/index", catalog), testkit.File("/c/README", "op: [\n"), testkit.File("/c/.indexignore", "README\n")}
	w.Put("catalog:1", data(configs...))
	w.Put("bundle:0", data(testkit.File("/manifests/csv.yaml", w.expand(strings.ReplaceAll(csv, "amd:1", "app:1")))))
	w.Put("bundle:1", data(testkit.File("/manifests/csv.yaml", w.expand(csv))))
	subscribe := func(spec string) string {
		return "apiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nspec: {" + spec + "}\n---\n" +
			"kind: CatalogSource\nmetadata: {name: cat}\nspec: {image: R/catalog:1, grpcPodConfig: {extractContent: {catalogDir: /c}}}\n"
	}
	w.expect(subscribe("name: op, source: cat"), "3 error arch-label", "3 error platform-missing")
	if got := w.Count("GET .*/blobs/" + store.Describe(testkit.Compress("", configs.Tar())).Digest.String()); got != 1 {
		t.Errorf("the catalog's layer was fetched %d times", got)
	}
	w.expect(catalog, "4 error arch-label", "4 error platform-missing")
	w.expect(strings.ReplaceAll(catalog, "bundle:1", "absent:1"), "unreadable absent:1")
	w.expect(strings.ReplaceAll(catalog, "bundle:1", "catalog:1"))
	w.expect(subscribe("name: op, source: cat, startingCSV: op.v0"))
	w.expect(subscribe("name: op, source: cat, channel: fast"), "3 warning not-checked")
	w.expect(subscribe("name: op, source: elsewhere"), "3 warning not-checked")
}

func TestShardsCoverEachImageOnceAndLayersAreFetchedOnce(t *testing.T) {
	w := newWorld(t)
	var text string
	for i := range 7 {
		w.Put(fmt.Sprintf("app%d:1", i), both(testkit.Healthy))
		text += "---\n" + pod(fmt.Sprintf("image: R/app%d:1", i))
	}
	for _, shards := range [][]string{{"1/3", "2/3", "3/3"}, {"0/3", "1/3", "2/3"}} {
		checked := map[string]int{}
		for _, shard := range shards {
			var err error
			w.Shard, err = check.ParseShard(shard)
			testkit.Check(t, err)
			for _, image := range w.expect(text).Images {
				checked[image.Ref]++
				checked["all"]++
			}
		}
		if len(checked) != 8 || checked["all"] != 7 {
			t.Errorf("%v: checked %v", shards, checked)
		}
	}
	armLayer := store.Describe(testkit.Compress("", testkit.Healthy("arm64").Layers[0].Tar()))
	if got := w.Count("GET .*/blobs/" + armLayer.Digest.String()); got != 1 {
		t.Errorf("a shared layer was fetched %d times", got)
	}
}

func TestPin(t *testing.T) {
	w := newWorld(t)
	app := both(testkit.Healthy)
	w.Put("app:latest", app)
	child, root := "@"+testkit.Healthy("amd64").Bare().Root.Digest.String(), "@"+app.Root.Digest.String()
	pin := func(text string) (string, check.Pins) {
		file, survey := w.scan(text)
		pins := w.Pin(t.Context(), survey)
		if pins.Editor == nil {
			return "", pins
		}
		content, _, err := pins.Editor.Result(file)
		testkit.Check(t, err)
		return string(content), pins
	}
	const form = "kind: Pod # c\r\nspec:\r\n  containers:\r\n  - image:  'R/app%s'\r\n    args: [--a-image=R/app:1%s, --b-image=R/amd:1]\r\n  - image: R/app:1%s\r\n"
	want := w.expand(fmt.Sprintf(form, ":latest"+root, root, root))
	got, pins := pin(fmt.Sprintf(form, "", "", child))
	if again, _ := pin(got); got != want || again != want || len(pins.Left) != 1 {
		t.Errorf("got %q\nthen %q\nwant %q\nleft %q", got, again, want, pins.Left)
	}
	if got, pins := pin(pod("image: R/app:1") + "---\n" + pod("image: R/amd:1")); got != "" || pins.Report.OK {
		t.Errorf("pinned beside a failing image: %s", got)
	}
	const built = "services: {a: {image: R/app:1, build: .}}"
	if got, pins := pin(built); got != w.expand(built) || len(pins.Left) != 1 {
		t.Errorf("a service that is built: %s, left %q", got, pins.Left)
	}
	const completed = "image: R/app:1%s, env: [{name: IMAGE, value: R/app}, {name: TAG, value: v2}]"
	if got, pins := pin(pod(fmt.Sprintf(completed, ""))); got != w.expand(pod(fmt.Sprintf(completed, root))) || len(pins.Left) != 1 {
		t.Errorf("a name that gets its tag at run time: %s, left %q", got, pins.Left)
	}
	report := w.expect(pod("image: R/app:1"+child), "4 error digest-pins-platform")
	testkit.Contains(t, report.Findings[0].Hint, root[1:])
}
