// Package attest says what is in an image and how it was built, as predicates for package sign.
package attest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/release/sign"
)

// The predicate types, which cosign calls spdxjson and slsaprovenance1.
const (
	SBOMType       = "https://spdx.dev/Document"
	ProvenanceType = "https://slsa.dev/provenance/v1"
)

const (
	buildType = "https://github.com/everyarch/everyarch/blob/main/docs/attestations.md#provenance"
	// localBuilder stands for any machine that is not a known CI system.
	localBuilder = "https://github.com/everyarch/everyarch/blob/main/docs/attestations.md#local-builds"
)

// SBOM returns the attestation for a platform's SPDX JSON document.
func SBOM(document []byte) sign.Attestation {
	return sign.Attestation{PredicateType: SBOMType, Predicate: document}
}

// Build says how an index was made.
type Build struct {
	Source     build.Source
	Engine     string
	Dockerfile string
	// ArgNames leave out the values, which may be secret.
	ArgNames  []string
	Bases     map[string]v1.Hash
	Platforms []platform.Platform
	// Parts are the images that were merged into the index.
	Parts []v1.Hash
}

// Run says where everyarch runs.
type Run struct {
	// Version is everyarch's own.
	Version string
	// GitHub is nil outside GitHub Actions.
	GitHub *GitHub
}

// GitHub holds the details of a workflow run, from the GITHUB_* variables of the same names.
type GitHub struct {
	ServerURL         string `json:"-"`
	Repository        string `json:"repository"`
	RepositoryID      string `json:"repository_id,omitempty"`
	RepositoryOwnerID string `json:"repository_owner_id,omitempty"`
	WorkflowRef       string `json:"workflow_ref"`
	Ref               string `json:"ref,omitempty"`
	EventName         string `json:"event_name,omitempty"`
	RunnerEnvironment string `json:"runner_environment,omitempty"`
	RunID             string `json:"-"`
	RunAttempt        string `json:"-"`
}

type provenance struct {
	BuildDefinition struct {
		BuildType            string       `json:"buildType"`
		ExternalParameters   external     `json:"externalParameters"`
		InternalParameters   internal     `json:"internalParameters"`
		ResolvedDependencies []dependency `json:"resolvedDependencies,omitempty"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version,omitempty"`
		} `json:"builder"`
		Metadata struct {
			InvocationID string `json:"invocationId,omitempty"`
		} `json:"metadata,omitzero"`
	} `json:"runDetails"`
}

type external struct {
	Source     string              `json:"source,omitempty"`
	Version    string              `json:"version"`
	Dirty      bool                `json:"dirty,omitempty"`
	Dockerfile string              `json:"dockerfile,omitempty"`
	ArgNames   []string            `json:"buildArgNames,omitempty"`
	Platforms  []platform.Platform `json:"platforms,omitempty"`
}

type internal struct {
	Engine string  `json:"engine,omitempty"`
	Epoch  int64   `json:"sourceDateEpoch,omitempty"`
	GitHub *GitHub `json:"github,omitempty"`
}

type dependency struct {
	Name   string            `json:"name,omitempty"`
	URI    string            `json:"uri,omitempty"`
	Digest map[string]string `json:"digest"`
}

// Provenance returns the SLSA v1 attestation for an index.
func Provenance(b Build, run Run) sign.Attestation {
	var p provenance
	p.BuildDefinition.BuildType = buildType
	p.BuildDefinition.ExternalParameters = external{
		Source: b.Source.URL, Version: b.Source.Version, Dirty: b.Source.Dirty, Dockerfile: b.Dockerfile,
		ArgNames:  slices.Compact(slices.Sorted(slices.Values(b.ArgNames))),
		Platforms: slices.SortedFunc(slices.Values(b.Platforms), platform.Compare),
	}
	p.BuildDefinition.InternalParameters = internal{Engine: b.Engine, Epoch: b.Source.Epoch, GitHub: run.GitHub}
	p.BuildDefinition.ResolvedDependencies = b.dependencies()
	p.RunDetails.Builder.ID = localBuilder
	if run.Version != "" {
		p.RunDetails.Builder.Version = map[string]string{"everyarch": run.Version}
	}
	if g := run.GitHub; g != nil {
		p.RunDetails.Builder.ID = g.ServerURL + "/" + g.WorkflowRef
		p.RunDetails.Metadata.InvocationID = g.ServerURL + "/" + g.Repository + "/actions/runs/" + g.RunID + "/attempts/" + cmp.Or(g.RunAttempt, "1")
	}
	predicate, _ := json.Marshal(p) // strings and numbers always marshal
	return sign.Attestation{PredicateType: ProvenanceType, Predicate: predicate}
}

func (b Build) dependencies() (list []dependency) {
	if b.Source.Commit != "" {
		source := dependency{Name: "source", Digest: map[string]string{"gitCommit": b.Source.Commit}}
		if b.Source.URL != "" {
			source.URI = "git+" + b.Source.URL
		}
		list = append(list, source)
	}
	for _, base := range slices.Sorted(maps.Keys(b.Bases)) {
		digest := b.Bases[base]
		list = append(list, dependency{Name: base, URI: packageURL(base, digest), Digest: map[string]string{digest.Algorithm: digest.Hex}})
	}
	for _, part := range slices.SortedFunc(slices.Values(b.Parts), func(a, b v1.Hash) int { return cmp.Compare(a.Hex, b.Hex) }) {
		list = append(list, dependency{Name: "part", Digest: map[string]string{part.Algorithm: part.Hex}})
	}
	return list
}

// packageURL is empty for a base that is not in a registry.
func packageURL(base string, digest v1.Hash) string {
	ref, err := name.ParseReference(base)
	if err != nil {
		return ""
	}
	return "pkg:oci/" + path.Base(ref.Context().RepositoryStr()) + "@" + digest.String() + "?repository_url=" + url.QueryEscape(ref.Context().Name())
}
