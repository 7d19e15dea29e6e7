package olm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/internal/testkit"
)

// csvWith takes entries as "name=image", and containers as "DEPLOYMENT VARIABLE=image...".
func csvWith(entries string, deployments ...string) string {
	text := "kind: ClusterServiceVersion\nspec:\n  install:\n    spec:\n      deployments:\n"
	for _, deployment := range deployments {
		words := strings.Fields(deployment)
		var env []string
		for _, variable := range words[1:] {
			name, image, _ := strings.Cut(variable, "=")
			env = append(env, fmt.Sprintf("{name: RELATED_IMAGE_%s, value: %q}", name, image))
		}
		name, sidecar := strings.CutSuffix(words[0], "+")
		init := map[bool]string{true: "{name: init}"}[sidecar]
		text += fmt.Sprintf("      - {name: %s, spec: {template: {spec: {initContainers: [%s], containers: [{name: main, env: [%s]}]}}}}\n", name, init, strings.Join(env, ", "))
	}
	if entries != "" {
		text += "  relatedImages:\n"
	}
	for entry := range strings.FieldsSeq(entries) {
		name, image, _ := strings.Cut(entry, "=")
		text += fmt.Sprintf("  - name: %q\n    image: %s\n", name, image)
	}
	return text + "  version: 1.0.0\n"
}

func TestMergeRelatedImages(t *testing.T) {
	const noBase = "none"
	for name, c := range map[string]struct{ base, csv, want string }{
		"the base's entries come back":   {"s=static =other", csvWith("a-b=x", "d A_B=x"), "s=static =other a-b=x"},
		"a clash with the base":          {"a=static", csvWith("a=x", "d A=x"), "a=static d-a=x"},
		"the prefixed name is taken too": {"a=s d-a=t", csvWith("", "d A=x"), "a=s d-a=t d-a-2=x"},
		"the base has the image":         {"mine=x", csvWith("a=x", "d A=x"), "mine=x"},
		"one name, two images":           {"", csvWith("", "d A=x", "e+ A=y"), "d-a=x e-main-a=y"},
		"one image, two names":           {"", csvWith("", "d A=x B=x C=y", "e C=y D="), "=x c=y"},
		"a variable has a new value":     {"", csvWith("a=old extra=z", "d A=new"), "a=new extra=z"},
		"with no base, its own are kept": {noBase, csvWith("a=static", "d A=x"), "a=static d-a=x"},
	} {
		text := c.csv
		for run := range 2 {
			file := parse(t, text)[0]
			var base *manifest.Node
			if c.base != noBase {
				base = parse(t, csvWith(c.base))[0].Documents[0]
			}
			editor, err := olm.MergeRelatedImages(file.Documents[0], base)
			testkit.Check(t, err)
			content, changed, err := editor.Result(file)
			testkit.Check(t, err)
			if text = string(content); changed != (run == 0) {
				t.Errorf("%s: run %d: changed is %v", name, run, changed)
			}
		}
		var got []string
		for _, entry := range parse(t, text)[0].Documents[0].Items("spec", "relatedImages") {
			got = append(got, entry.Text("name")+"="+entry.Text("image"))
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRelatedImageFromValueFromIsAnError(t *testing.T) {
	text := strings.Replace(csvWith("", "d A=x"), `value: "x"`, "valueFrom: {fieldRef: {}}", 1)
	if _, err := olm.MergeRelatedImages(parse(t, text)[0].Documents[0], nil); err == nil || !strings.Contains(err.Error(), "olm.yaml:6: RELATED_IMAGE_A uses valueFrom") {
		t.Errorf("got %v", err)
	}
}
