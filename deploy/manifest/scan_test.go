package manifest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func parse(t testing.TB, text string) *manifest.File {
	t.Helper()
	file, err := manifest.Parse("in.yaml", []byte(text))
	testkit.Check(t, err)
	return file
}

func scan(t testing.TB, text string) *manifest.Inventory {
	t.Helper()
	inventory, err := manifest.Scan(parse(t, text))
	testkit.Check(t, err)
	return inventory
}

func TestFindsImages(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"workloads": {`---
---
kind: CronJob
spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{name: a, image: busybox}],
  containers: [{name: b, image: "app:1"}],
  volumes: [{name: v, image: {reference: r.io/data:1}}]}}}}}
---
# nothing
`, "5 init-container busybox; 6 container app:1; 7 volume r.io/data:1"},
		"anchors and merge keys": {`kind: Pod
x: &base {name: a, image: &i one:1}
spec:
  containers:
  - <<: *base
  - {<<: [*base], image: two:2}
  - {name: c, image: *i}
`, "2 field one:1; 2 container one:1; 6 container two:2; 7 container one:1"},
		"JSON values in a row": {"{\"kind\":\"List\",\"items\":[{\"kind\":\"Pod\",\"note\":\"\\ud83d\\ude00\",\n\t\"spec\":{\"containers\":[{\"image\":\"a\\/b:1\"}]}}]}\n" +
			`{"metadata":{},"spec":{"containers":[{"image":"c"}]}}`, "2 container a/b:1; 3 container c"},
		"flags and variables": {`kind: Pod
spec:
  containers:
  - args: [--helper-image, busybox, "--reloader=quay.io/a/b:v1", "--x-image=$(R)/x:2"]
    image: app
    env:
    - {name: R, value: r.io}
    - name: IMAGES
      value: |
        1.0=r.io/k:1.0
        2.0=r.io/k:2.0
status: {containerStatuses: [{image: r.io/old:1}]}
`, "5 container app; 4 flag busybox; 4 flag quay.io/a/b:v1; 4 flag r.io/x:2; 10 env r.io/k:1.0; 11 env r.io/k:2.0"},
		"ConfigMap": {`kind: ConfigMap
data:
  helper.yaml: |
    # image: old:1
    server: redis:6379
    image: busybox
  settings.json: '{"proxyImage":"envoy:v1","url":"https://quay.io/a/b:1"}'
`, "6 configmap busybox; 7 configmap envoy:v1"},
		"custom resource": {`kind: Database
spec:
  imageName: r.io/pg:16
  imagePullPolicy: Always
  chart: {image: {registry: r.io, repository: a/b, tag: "1"}}
  driver: {repository: r.io/gpu, image: driver}
`, "3 field r.io/pg:16; 5 field r.io/a/b:1"},
		"a chart's values and lists in a custom resource": {`kind: Application
spec:
  images: ["app=r.io/app:v1"]
  values: |
    image: r.io/web:v2
  description: |
    such as r.io/prose:v1
  selector: {image: nginx}
  disk: {image: projects/p/global/images/debian, osImage: debian}
`, "3 field r.io/app:v1; 5 field r.io/web:v2"},
		"plain words in a ConfigMap": {`kind: ConfigMap
data:
  rules: 'up{image="x"}'
  script: 'echo "Pulling image: failed"'
  values: '{"proxy": {"image": "proxyv2"}}'
`, ""},
		"policies and watches": {`apiVersion: kyverno.io/v1
kind: ClusterPolicy
spec: {pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
spec: {image: r.io/app}
---
{kind: ClusterRole, rules: [{resourceNames: ["a/b:v1"]}]}
`, ""},
		"Compose": {"services:\n  web: {image: 'nginx:${TAG:-1.27}'}\n  built: {build: .}\n", "2 compose-service nginx:1.27"},
		"Secrets": {`kind: Secret
stringData: {image: r.io/secret:1}
---
kind: Template
objects: [{kind: Secret, data: {image: r.io/secret:2}}]
`, ""},
	} {
		var got []string
		for _, image := range scan(t, c.text).Images {
			got = append(got, fmt.Sprint(image.Source.Line, " ", image.Via, " ", image.Reference))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestTellsImagesFromLookalikes(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	images := []string{
		"X=quay.io/a/b:1", "X=grafana/loki:3.5.0", "X=corp.example/team/app:v2", "X=localhost:5000/app:x", "X=app" + digest,
		"X=registry.k8s.io/pause:3.9", "REDIS_IMAGE=redis:7", "BASE_IMAGE=busybox", "RELATED_IMAGE_DB=postgres", "IMAGE_PROXY=quay.io/a/b",
		"X=corp.example/team/app:next", "X=hub.corp.example/app:1", "RELATED_IMAGE_LOGO_IMAGE=nginx",
	}
	others := []string{
		"X=https://quay.io/a/b:1", "IMAGE_URL=http://example.org/a?b=quay.io/c:1", "X=redis:6379", "X=db.example.org:5432/app", "X=10.0.0.1:80",
		"IMAGE_SERVICE_ADDR=images:8080", "IMAGE=images.default.svc:8080", "X=apps/v1", "IMAGE=image.openshift.io/v1", "X=cert-manager.io/v1",
		"X=nvidia.com/gpu:NoSchedule", "X=kubernetes.io/arch:amd64", "X=kube-system/kubelet", "X=default/backend:8080", "IMAGE_PULL_POLICY=always",
		"PULL_IMAGES=true", "MAX_IMAGES=10", "IMAGE_TAG=v1.2", "IMAGE_REGISTRY=quay.io/acme", "LOGO_IMAGE=static/logo.png", "X=sha256:" + digest[8:],
		"X=git@github.com:a/b.git", "X=/var/lib/a:ro", "X=12:30", "DB_PASSWORD=ab/cd:1.2", "IMAGE={{ .x }}/a:1", "X=0.0.0.0/0", "X=system:serviceaccount:a:b",
		"X=github.com/a/b:v1.2.3", "X=org.example/lib:1.2", "X=example.com/gpu:2", "X=role.corp.example/db:true", "IMAGE_REPOSITORY=quay.io/a/b", "OS_IMAGE=debian",
		"DESTINATION=quay.io/a/b:1", "OUTPUT_IMAGE=quay.io/a/b:1",
	}
	for _, variable := range slices.Concat(images, others) {
		name, value, _ := strings.Cut(variable, "=")
		found := scan(t, fmt.Sprintf("kind: Pod\nspec: {containers: [{image: a, env: [{name: %s, value: %q}]}]}", name, value)).Images[1:]
		if want := slices.Contains(images, variable); want != (len(found) > 0) || want && found[0].Reference != value {
			t.Errorf("%s: found %d images, want one: %v", variable, len(found), want)
		}
	}
}

func TestWarnsOfWhatIsLeftOpen(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Pod\nspec: {containers: [{image: auto}]}":                                        "a webhook replaces",
		"apiVersion: tekton.dev/v1\nkind: Task\nspec: {steps: [{image: $(params.IMAGE)}]}":      "from a parameter",
		"apiVersion: argoproj.io/v1\nkind: Workflow\nspec: {containers: [{image: '{{item}}'}]}": "from a parameter",
		"kind: Kustomization\nimages: [{name: a, newName: r.io/b}]":                             "was not applied",
		"include: [other.yaml]\nservices: {}":                                                   "were not read",
		"services: {a: {extends: {service: b}}}":                                                "that it extends",
	} {
		if found := scan(t, text); len(found.Images) > 0 || len(found.Findings) != 1 || !strings.Contains(found.Findings[0].Message, want) {
			t.Errorf("%s: got %+v and %+v", text, found.Images, found.Findings)
		}
	}
}

func TestComposeVariables(t *testing.T) {
	shell := testkit.NewShell(t)
	shell.Write(".env", "\ufeff# saved\r\nSAVED='2'\r\nBOTH=saved\r\nEMPTY=\r\n")
	for written, want := range map[string]string{
		"${SAVED:-1}": "2", "$BOTH": "3", "${UNSET:-${ALSO:-4}}": "4", "${UNSET:-${SAVED}}": "2", "${SAVED:?needed}": "2",
		"5${EMPTY-x}": "5", "${EMPTY:-6}": "6", "7${UNSET:+x}": "7", "${SAVED:+8}": "8", "${UNSET}": "${UNSET}",
	} {
		files, err := manifest.Load([]string{shell.Write("compose.yaml", "services: {a: {image: 'app:"+written+"', command: ['${SAVED:-x}']}}")}, nil)
		testkit.Check(t, err)
		testkit.Check(t, manifest.ReadVariables(files, []string{"BOTH=3"}))
		inventory, err := manifest.Scan(files...)
		testkit.Check(t, err)
		if got := inventory.Images[0]; got.Reference != "app:"+want || !manifest.IsUnknown(got.Container.Args[0]) {
			t.Errorf("%s: got %s with %q, want app:%s with an unknown command", written, got.Reference, got.Container.Args, want)
		}
	}
}

func TestExpandsVariablesAsTheKubeletDoes(t *testing.T) {
	c := scan(t, `kind: ConfigMap
metadata: {name: m, namespace: ns}
data: {DIR: /opt}
---
kind: Pod
metadata: {namespace: ns}
spec:
  containers:
  - image: a
    envFrom: [{configMapRef: {name: m}, prefix: M_}]
    env:
    - {name: A, value: $(M_DIR)/$(B)}
    - {name: B, value: b}
    - {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    - {name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}
    command: [$(A), $$(B), $(B)$(NS), $(UNSET), $(S)]
`).Pods[0].Containers[0]
	if diff := cmp.Diff([]string{"/opt/$(B)", "$(B)", "bns", "$(UNSET)", manifest.Unknown("S")}, c.Command); diff != "" {
		t.Error(diff)
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Pod\nspec:\n  x: {{ .Values.x }}\n":                      "in.yaml:3: this is a Helm template",
		"{{- if .Values.on }}\nkind: Pod\n{{- end }}\n":                 "in.yaml:1: this is a Helm template",
		"kind: Pod\nspec: {containers: [{image: '{{ .Values.i }}'}]}\n": "in.yaml:2: this is a Helm template",
		"kind: Pod\nspec:\n\tx: 1\n":                                    "in.yaml:3: this line is indented with a tab",
		"kind: Pod\nkind: Service\n":                                    "in.yaml:2: a second kind",
		"a: &a [*a]\n":                                                  "refers to a value that contains it",
		"{\"kind\": \"Pod\",\n\"spec\": [":                              "in.yaml:2: the JSON ends too early",
		"{}\n{}\n{\"a\":\n1 2}\n":                                       "in.yaml:4: not valid JSON",
		"# caf\xe9\nkind: Pod\n":                                        "is not UTF-8",
		"kind: Secret\nstringData:\n  a: *hunter2\n":                    "an alias names no anchor",
	} {
		file, err := manifest.Parse("in.yaml", []byte(text))
		if err == nil {
			_, err = manifest.Scan(file)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestRefusesRunawayAliases(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	if _, err := manifest.Parse("in.yaml", []byte(text)); !errors.Is(err, store.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestALongStreamKeepsItsLinesAndAnchors(t *testing.T) {
	const count = 3000
	document := "---\r\nkind: Pod # " + strings.Repeat("é", 100) + "\r\n---x: y\r\nspec: {containers: [{image: %s}]}\r\n"
	for _, last := range []string{"a", "*first"} {
		text := fmt.Sprintf(document, "&first a") + strings.Repeat(fmt.Sprintf(document, "a"), count-2) + fmt.Sprintf(document, last)
		file, editor := parse(t, text), &manifest.Editor{}
		inventory, err := manifest.Scan(file)
		testkit.Check(t, err)
		for i, image := range inventory.Images {
			if editor.Rename(image, "b"); image.Source.Line != 4*(i+1) {
				t.Fatalf("image %d is on line %d", i, image.Source.Line)
			}
		}
		if len(inventory.Images) != count || result(t, editor, file) != strings.ReplaceAll(text, " a}", " b}") {
			t.Errorf("with %s: found %d images, or renamed the wrong bytes", last, len(inventory.Images))
		}
	}
}

func BenchmarkLongValue(b *testing.B) {
	text := "kind: ConfigMap\ndata:\n  images: |\n"
	for i := range 5000 {
		text += fmt.Sprintf("    image: r.io/app:%d\n", i)
	}
	for b.Loop() {
		scan(b, text)
	}
}

func TestLoadsADirectory(t *testing.T) {
	shell := testkit.NewShell(t)
	for _, name := range []string{"a.yaml", "b/c.JSON", "b/notes.txt", ".git/d.yaml", "b/objects/e.yaml", "b/objects/keep.yaml"} {
		shell.Write(name, "{}")
	}
	shell.Write("b/.indexignore", "# not the catalog\nobjects/\n!objects/keep.yaml\n")
	files, err := manifest.Load([]string{shell.Dir, filepath.Join(shell.Dir, "a.yaml")}, nil)
	testkit.Check(t, err)
	var names []string
	for _, file := range files {
		names = append(names, filepath.ToSlash(strings.TrimPrefix(file.Name, shell.Dir+string(os.PathSeparator))))
	}
	if diff := cmp.Diff([]string{"a.yaml", "b/c.JSON", "b/objects/keep.yaml"}, names); diff != "" {
		t.Error(diff)
	}
}
