// Package sbom describes one platform's image as an SPDX document. The same image always gives the same bytes.
package sbom

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/everyarch/everyarch/images/platform"
)

const (
	noAssertion = "NOASSERTION"
	coverage    = "This document lists the image's Go programs, with the modules and the standard library that their build " +
		"information names, and the images that the build read. It does not cover system packages, anything else in " +
		"the base image, programs in other languages, C libraries linked through cgo, or licences."
)

// Image is what a document describes.
type Image struct {
	Name, Version string
	Platform      platform.Platform
	Digest        v1.Hash
	// Created is a time in RFC 3339 form, in UTC.
	Created  string
	Sources  []Source
	Programs []Program
}

// Source is another image that the build read.
type Source struct {
	Name   string
	Digest v1.Hash
	// IsBase marks the image whose layers come first.
	IsBase bool
}

// Program is an executable file of the image.
type Program struct {
	Path string
	// Info is nil for a program that is not Go's.
	Info *debug.BuildInfo
	// Version stands in where Info has none for the main module.
	Version string
}

type document struct{ spdx.Document }

// SPDX returns the image's SPDX 2.3 document, as JSON.
func SPDX(image Image) ([]byte, error) {
	d := document{spdx.Document{
		SPDXVersion: spdx.Version, DataLicense: spdx.DataLicense, SPDXIdentifier: "DOCUMENT",
		DocumentName:      image.Name + " for " + image.Platform.String(),
		DocumentNamespace: "https://spdx.org/spdxdocs/" + url.PathEscape(image.Name) + "-" + image.Digest.Hex,
		DocumentComment:   coverage,
		CreationInfo:      &spdx.CreationInfo{Created: image.Created, Creators: []common.Creator{{CreatorType: "Tool", Creator: "everyarch"}}},
	}}
	root := d.add(container(image.Name, image.Version, image.Digest, image.Platform), "image")
	d.relate(d.SPDXIdentifier, common.TypeRelationshipDescribe, root)
	for _, source := range image.Sources {
		relation := common.TypeRelationshipGeneratedFrom
		if source.IsBase {
			relation = common.TypeRelationshipDescendantOf
		}
		pkg := container(source.Name, source.Digest.String(), source.Digest, platform.Platform{})
		pkg.PackageComment = "Nothing of this image is listed but its Go programs that are in the result."
		d.relate(root, relation, d.add(pkg, "source"))
	}
	var others []string
	for _, program := range slices.SortedFunc(slices.Values(image.Programs), func(a, b Program) int { return strings.Compare(a.Path, b.Path) }) {
		if program.Info == nil {
			others = append(others, program.Path)
			continue
		}
		d.relate(root, common.TypeRelationshipContains, d.addProgram(program))
	}
	if len(others) > 0 {
		const most = 20
		d.DocumentComment += fmt.Sprintf(" Programs with no Go build information, which are not covered (%d): %s", len(others), strings.Join(others[:min(len(others), most)], ", "))
		if len(others) > most {
			d.DocumentComment += ", and more"
		}
	}
	// A module comes once for each program that uses it.
	seen := map[common.ElementID]bool{}
	d.Packages = slices.DeleteFunc(d.Packages, func(pkg *spdx.Package) bool {
		repeated := seen[pkg.PackageSPDXIdentifier]
		seen[pkg.PackageSPDXIdentifier] = true
		return repeated
	})
	return json.Marshal(d.Document)
}

func (d *document) addProgram(program Program) common.ElementID {
	main := *cmp.Or(program.Info.Main.Replace, &program.Info.Main)
	main.Path = cmp.Or(main.Path, program.Info.Path, program.Path)
	if !isVersion(main.Version) {
		main.Path, main.Version = cmp.Or(program.Info.Main.Path, main.Path), program.Version
	}
	pkg := goModule(main)
	pkg.PackageFileName, pkg.PrimaryPackagePurpose = "."+program.Path, "APPLICATION"
	id := d.add(pkg, "program")
	// Experiments follow the release's name.
	release, _, _ := strings.Cut(strings.ReplaceAll(program.Info.GoVersion, "-X:", " "), " ")
	d.relate(id, common.TypeRelationshipDependsOn, d.add(goModule(debug.Module{Path: "stdlib", Version: strings.TrimPrefix(release, "go")}), "module"))
	for _, dep := range program.Info.Deps {
		used := *cmp.Or(dep.Replace, dep)
		if !isVersion(used.Version) {
			// A directory replaces it, so nothing is known but its name.
			used = debug.Module{Path: dep.Path}
		}
		d.relate(id, common.TypeRelationshipDependsOn, d.add(goModule(used), "module"))
	}
	return id
}

func isVersion(version string) bool { return version != "" && version != "(devel)" }

func goModule(m debug.Module) *spdx.Package {
	purl := "pkg:golang/" + (&url.URL{Path: m.Path}).EscapedPath()
	if m.Version != "" {
		purl += "@" + url.QueryEscape(m.Version)
	}
	pkg := newPackage(m.Path, m.Version, "LIBRARY", purl)
	if m.Sum != "" {
		// This hashes a list of files, so it is no checksum in SPDX's sense.
		pkg.PackageSourceInfo = "go.sum: " + m.Sum
	}
	return pkg
}

func container(name, version string, digest v1.Hash, p platform.Platform) *spdx.Package {
	repository, _, _ := strings.Cut(name, "@")
	last, _, _ := strings.Cut(repository[strings.LastIndex(repository, "/")+1:], ":")
	purl := "pkg:oci/" + url.QueryEscape(strings.ToLower(last)) + "@" + url.QueryEscape(digest.String())
	if p.Arch != "" {
		purl += "?arch=" + p.Arch
	}
	pkg := newPackage(name, version, "CONTAINER", purl)
	pkg.PackageChecksums = []common.Checksum{{Algorithm: common.ChecksumAlgorithm(strings.ToUpper(digest.Algorithm)), Value: digest.Hex}}
	return pkg
}

func newPackage(name, version, purpose, purl string) *spdx.Package {
	return &spdx.Package{
		PackageName: name, PackageVersion: version, PrimaryPackagePurpose: purpose,
		PackageDownloadLocation: noAssertion, PackageLicenseConcluded: noAssertion, PackageLicenseDeclared: noAssertion, PackageCopyrightText: noAssertion,
		PackageExternalReferences: []*spdx.PackageExternalReference{{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: purl}},
	}
}

func (d *document) add(pkg *spdx.Package, kind string) common.ElementID {
	sum := sha256.Sum256([]byte(pkg.PackageName + "\n" + pkg.PackageVersion + "\n" + pkg.PackageFileName))
	pkg.PackageSPDXIdentifier = common.ElementID(fmt.Sprintf("%s-%x", kind, sum[:8]))
	d.Packages = append(d.Packages, pkg)
	return pkg.PackageSPDXIdentifier
}

func (d *document) relate(from common.ElementID, relation string, to common.ElementID) {
	d.Relationships = append(d.Relationships, &spdx.Relationship{
		RefA: common.DocElementID{ElementRefID: from}, RefB: common.DocElementID{ElementRefID: to}, Relationship: relation,
	})
}
