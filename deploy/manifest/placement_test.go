package manifest_test

import (
	"testing"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestPlacementNarrowsPlatforms(t *testing.T) {
	nodes, err := manifest.Machines(parse(t, `{"kind": "List", "items": [
{"kind": "Node", "metadata": {"name": "a", "labels": {"kubernetes.io/arch": "amd64", "cores": "8"}}},
{"kind": "Node", "metadata": {"name": "b", "labels": {"pool": "cheap"}}, "status": {"nodeInfo": {"architecture": "arm64"}}}]}`))
	testkit.Check(t, err)
	const amd, arm, both = "linux/amd64", "linux/arm64", "linux/amd64, linux/arm64"
	terms := func(text string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + text + "]}}}"
	}
	for spec, want := range map[string][2]string{
		"x: 1": {both, both},
		"nodeSelector: {beta.kubernetes.io/arch: arm64}": {arm, arm},
		"nodeSelector: {kubernetes.io/os: windows}":      {"", ""},
		"nodeSelector: {pool: cheap}":                    {arm, both},
		"nodeName: a":                                    {amd, both},
		terms("{matchExpressions: [{key: kubernetes.io/arch, operator: NotIn, values: [amd64]}]}"):                                     {arm, arm},
		terms("{matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}"):                                                       {amd, both},
		terms("{matchFields: [{key: metadata.name, operator: In, values: [a]}]}, {matchExpressions: [{key: pool, operator: Exists}]}"): {both, both},
		terms("{}"): {"", ""},
	} {
		placement := manifest.PlacementOf("Pod", parse(t, spec).Documents[0])
		got := [2]string{
			platform.Join(placement.Platforms(nodes)),
			platform.Join(placement.Platforms(manifest.AnyOf(platform.Default()[:2]))),
		}
		if got != want {
			t.Errorf("%s: with and without nodes: got %q, want %q", spec, got, want)
		}
	}
}

func TestNoNodeIsPassedOver(t *testing.T) {
	for _, text := range []string{"", "kind: Pod", "[{kind: node}]", "{kind: Node, metadata: {name: a}}"} {
		if machines, err := manifest.Machines(parse(t, text)); err == nil {
			t.Errorf("%q gave %v", text, machines)
		}
	}
}
