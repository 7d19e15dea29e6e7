package attest

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestProvenanceIsValidSLSA(t *testing.T) {
	base := store.Describe("", []byte("base")).Digest
	full := Build{
		Source:   build.Source{Version: "v1.0.0", Commit: "0123456789012345678901234567890123456789", URL: "https://example.org/acme/app"},
		ArgNames: []string{"TOKEN", "FLAVOUR"}, Engine: "embedded", Dockerfile: "Dockerfile",
		Bases: map[string]v1.Hash{"example.org/distroless/static:nonroot": base}, Platforms: platform.Default(), Parts: []v1.Hash{base},
	}
	onGitHub := Run{Version: "v2", GitHub: &GitHub{
		ServerURL: "https://github.com", Repository: "acme/app", WorkflowRef: "acme/app/.github/workflows/r.yaml@refs/tags/v1.0.0", RunID: "7", RunAttempt: "2",
	}}
	for _, test := range []struct {
		build Build
		run   Run
		want  []string
	}{
		{Build{}, Run{}, []string{"#local-builds"}},
		{full, onGitHub, []string{
			`"buildArgNames":["FLAVOUR","TOKEN"]`, `"uri":"git+https://example.org/acme/app"`, `"gitCommit":"0123`,
			`"uri":"pkg:oci/static@` + base.String(), `"id":"https://github.com/acme/app/.github/workflows/r.yaml@refs/tags/v1.0.0"`,
			`"invocationId":"https://github.com/acme/app/actions/runs/7/attempts/2"`,
		}},
	} {
		predicate := Provenance(test.build, test.run).Predicate
		var parsed slsa.Provenance
		testkit.Check(t, protojson.Unmarshal(predicate, &parsed))
		testkit.Check(t, parsed.Validate())
		testkit.Contains(t, string(predicate), test.want...)
	}
}
