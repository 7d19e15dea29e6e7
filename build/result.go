// Package build turns source into a multi-platform image that has not been checked or published yet.
package build

import (
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
)

// Source says which revision is built. The caller reads it from git or goreleaser.
type Source struct {
	Version string
	Commit  string // empty without git
	Dirty   bool
	URL     string // of the repository, without credentials; may be empty
	// Epoch is the time of every file and step, in Unix seconds: SOURCE_DATE_EPOCH, else the commit's.
	Epoch int64
}

// Result is one built image.
type Result struct {
	// Image is the index, with every manifest and blob under it.
	Image store.Image
	// SBOMs holds an SPDX JSON document for each platform's manifest.
	SBOMs map[v1.Hash][]byte
	// Engine is "embedded" or "buildx".
	Engine     string
	Dockerfile string
	// ArgNames are the build arguments that were set. Their values may be secret.
	ArgNames []string
	// Bases maps each image that the build read, as the Dockerfile names it, to its digest.
	Bases map[string]v1.Hash
	// Findings are warnings and notes about the inputs, for the gate's report.
	Findings []finding.Finding
}
