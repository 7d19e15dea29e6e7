//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func BenchmarkDeploy(b *testing.B) {
	scenario(b, "100-images-50ms", func(l *lab) {
		l.far = true
		refs := l.fleet(100)
		cold, warm := l.coldAndWarm("everyarch verify -f pods.yaml --platform linux/arm64 --format json", l.passes(len(refs)))
		pin := &contender{name: "pin, warm cache", command: "everyarch pin -f pods.yaml --platform linux/arm64", check: l.prints(len(refs), ":v1@sha256:"), limits: warm.limits}
		exports := &contender{name: "crane export", command: inParallel(refs, "crane export --platform linux/arm64 $0"+listExport), check: l.prints(len(refs), "listed")}
		digests := &contender{name: "crane digest", command: inParallel(refs, "crane digest $0"), check: l.prints(len(refs), "sha256:")}
		l.race(cold, warm, pin, exports, digests)
		l.compare(cold, exports, 5)
		l.compare(warm, exports, 5)
		l.compare(pin, digests, noSlower)
	})
	scenario(b, "list-50MB-json", func(l *lab) {
		whole, tenth := l.list("json", jsonBundle, 50), l.list("json", jsonBundle, 5)
		jq := &contender{name: "jq", command: "jq -r '.image, .relatedImages[].image' 50.json | sort -u", check: whole.check}
		l.race(whole, tenth, jq)
		l.compare(whole, jq, noSlower)
		l.growth(whole, tenth)
	})
	scenario(b, "list-50MB-yaml", func(l *lab) {
		whole, tenth := l.list("yaml", yamlBundle, 50), l.list("yaml", yamlBundle, 5)
		l.race(whole, tenth)
		l.growth(whole, tenth)
	})
}

// fleet writes pods.yaml, whose images each have a repository and a program, and one of four bases on a common layer.
func (l *lab) fleet(count int) (refs []string) {
	for n := range count {
		in := l.synthetic(fmt.Sprint("fleet/app", n), []string{"arm64"}, func(arch string) []testkit.Layer {
			return []testkit.Layer{
				{testkit.File("/system", filler("system", 8*megabyte))},
				{testkit.File("/runtime", filler(fmt.Sprint("runtime", n%4), 2*megabyte))},
				{testkit.File("/bin/tool", program(arch, fmt.Sprint(n), megabyte))},
			}
		})
		refs = append(refs, in.ref)
		l.templates["pods.yaml"] += fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: app%d}\nspec:\n  containers:\n  - name: app\n    image: %s\n", n, in.ref)
	}
	return refs
}

// A bundle of a file-based catalog, from its number, its APIs and its description. It names two images.
const (
	jsonBundle = `{"schema": "olm.bundle", "name": "operator.v1.0.%[1]d", "package": "operator", "image": "example.org/bundle:%[1]d",
 "properties": [%[2]s{"type": "olm.csv.metadata", "value": {"description": %[3]q}}],
 "relatedImages": [{"name": "manager", "image": "example.org/manager:%[1]d"}]}
`
	yamlBundle = `---
schema: olm.bundle
name: operator.v1.0.%[1]d
package: operator
image: example.org/bundle:%[1]d
properties:
%[2]s- type: olm.csv.metadata
  value:
    description: %[3]s
relatedImages:
- name: manager
  image: example.org/manager:%[1]d
`
)

func (l *lab) list(format, bundle string, megabytes int) *contender {
	api := map[string]string{
		"json": `{"type": "olm.gvk", "value": {"group": "example.org", "kind": "Widget", "version": "v1"}}, `,
		"yaml": "- type: olm.gvk\n  value:\n    group: example.org\n    kind: Widget\n    version: v1\n",
	}[format]
	var catalog strings.Builder
	bundles := 0
	for ; catalog.Len() < megabytes*megabyte; bundles++ {
		fmt.Fprintf(&catalog, bundle, bundles, strings.Repeat(api, 20), strings.Repeat("It manages widgets. ", 150))
	}
	name := fmt.Sprint(megabytes, ".", format)
	l.Write(name, catalog.String())
	return &contender{name: fmt.Sprint(megabytes, " MB"), command: "everyarch list -f " + name, check: l.prints(2*bundles, "example.org/")}
}
