package olm_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
)

func parse(t testing.TB, text string) []*manifest.File {
	t.Helper()
	file, err := manifest.Parse("olm.yaml", []byte(text))
	testkit.Check(t, err)
	return []*manifest.File{file}
}

func survey(t testing.TB, text string, versions olm.Versions) *olm.Survey {
	t.Helper()
	s, err := olm.Scan(parse(t, text), versions)
	testkit.Check(t, err)
	return s
}

func references(s *olm.Survey, roles ...manifest.Role) string {
	var list []string
	for _, image := range s.Images {
		if slices.Contains(roles, image.Role) && !slices.Contains(list, image.Reference) {
			list = append(list, image.Reference)
		}
	}
	return strings.Join(list, " ")
}

// configure also checks that a second run changes nothing.
func configure(t *testing.T, text string, settings olm.Settings) string {
	t.Helper()
	for run := range 2 {
		files := parse(t, text)
		editor, err := olm.Configure(files, settings)
		testkit.Check(t, err)
		content, changed, err := editor.Result(files[0])
		testkit.Check(t, err)
		if text = string(content); changed != (run == 0) || changed != (len(editor.Changes) > 0) {
			t.Errorf("run %d: changed is %v, with %v", run, changed, editor.Changes)
		}
	}
	return text
}

func TestOpmImageFollowsTheVersion(t *testing.T) {
	for version, want := range map[string]struct{ image, flag string }{
		"0.18.3":  {"configmap-operator-registry", "- --configmapServerImage=r.io/opm:1\n"},
		"v0.19.0": {"upstream-opm-builder", "- --opmImage=r.io/opm:1\n"},
		"v0.24.0": {"upstream-opm-builder", "- --opmImage=r.io/opm:1\n"},
		"v0.25.0": {"opm", "- --opmImage=r.io/opm:1\n"},
	} {
		text := testkit.OLM(version)
		if got := references(survey(t, text, olm.ChannelHeads), manifest.OLMOpm); got != "quay.io/operator-framework/"+want.image+":latest" {
			t.Errorf("%s: the opm image is %s", version, got)
		}
		text = configure(t, text, olm.Settings{OpmImage: "r.io/opm:1", UtilImage: "r.io/util:1"})
		testkit.Contains(t, text, want.flag, "-  r.io/util:1\n")
		if got := references(survey(t, text, olm.ChannelHeads), manifest.OLMUtil, manifest.OLMOpm); len(got) != len("r.io/opm:1 r.io/util:1") {
			t.Errorf("%s: after configuring, the helpers are %s", version, got)
		}
	}
}

const policies = `---
kind: NetworkPolicy
metadata: {name: deny, namespace: olm}
spec: {podSelector: {}}
---
kind: NetworkPolicy
metadata: {name: grpc, namespace: olm}
spec: {podSelector: {matchExpressions: [{key: olm.catalogSource, operator: Exists}]}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: s, namespace: olm}
spec: {source: community, sourceNamespace: olm}
`

func TestCatalogNamespaceMovesEverythingTogether(t *testing.T) {
	for _, value := range []string{"value: other", "valueFrom:\n              secretKeyRef: {name: a, key: b}"} {
		env := "          env:\n          - name: GLOBAL_CATALOG_NAMESPACE\n            " + value + "\n"
		text := strings.Replace(testkit.OLM("v0.46.0"), "          args:\n", env+"          args:\n", 1) + policies
		if found := survey(t, text, olm.ChannelHeads).Findings; len(found) != 1 || found[0].Rule != finding.OLMNamespace || found[0].Source.Line != 22 {
			t.Errorf("before: %+v", found)
		}
		text = configure(t, text, olm.Settings{CatalogNamespace: "cats"})
		testkit.Contains(t, text, "- cats # global catalogs\n", "            value: cats\n          args:", `- "cats"`,
			"kind: Namespace\nmetadata:\n  name: cats\n---\napiVersion: operators.coreos.com/v1alpha1\nkind: CatalogSource\nmetadata:\n  name: community\n  namespace: cats\n",
			"{name: deny, namespace: olm}", "{name: grpc, namespace: cats}", "{name: s, namespace: olm}", "sourceNamespace: cats}")
		if found := survey(t, text, olm.ChannelHeads).Findings; len(found) > 0 {
			t.Errorf("after: %+v", found)
		}
	}
}

func bundle(version string) string {
	csv := `{"kind":"ClusterServiceVersion","spec":{"relatedImages":[{"image":"r.io/operand:` + version + `"}]}}`
	return fmt.Sprintf(`{"schema":"olm.bundle","package":"p","name":"p.v%s","image":"r.io/bundle:%[1]s",
"relatedImages":[{"image":"r.io/bundle:%[1]s"}],"properties":[{"type":"olm.bundle.object","value":{"data":%q}}]}
`, version, base64.StdEncoding.EncodeToString([]byte(csv)))
}

func TestCatalogHeads(t *testing.T) {
	text := bundle("1") + bundle("2") + bundle("3") + bundle("4") +
		`{"schema":"olm.channel","package":"p","name":"c","entries":[{"name":"p.v3","replaces":"p.v1","skips":["p.v2"]},{"name":"p.v1"},{"name":"p.v2"}]}`
	heads := survey(t, text, olm.ChannelHeads)
	if got := references(heads, manifest.Runs) + "; " + references(heads, manifest.Data); got != "r.io/operand:3 r.io/operand:4; r.io/bundle:3 r.io/bundle:4" {
		t.Errorf("the head, and the bundle in no channel: %s", got)
	}
	if got := references(survey(t, text, olm.AllVersions), manifest.Runs); strings.Count(got, "operand") != 4 {
		t.Errorf("all versions: %s", got)
	}
}

func BenchmarkScanCatalog(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		var text strings.Builder
		for i := range count {
			text.WriteString(bundle(fmt.Sprint(i)))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				survey(b, text.String(), olm.AllVersions)
			}
		})
	}
}
