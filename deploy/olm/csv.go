package olm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Claim is a platform that a ClusterServiceVersion's labels call supported.
type Claim struct {
	Platform platform.Platform
	// Operator names the ClusterServiceVersion.
	Operator string
	Label    string
	Source   finding.Source
}

const (
	archLabelPrefix = "operatorframework.io/arch."
	osLabelPrefix   = "operatorframework.io/os."
	variablePrefix  = "RELATED_IMAGE_"
)

func isCSV(object *manifest.Node) bool { return object.Text("kind") == "ClusterServiceVersion" }

func (s *Survey) addCSV(csv *manifest.Node) {
	s.Claims[csv] = claimsOf(csv.Text("metadata", "name"), csv.Get("metadata", "labels"))
	s.addRelated(csv, csv.Items("spec", "relatedImages"), "")
}

// addRelated adds entries of relatedImages. A catalog lists the bundle's own image among them.
func (s *Survey) addRelated(object *manifest.Node, entries []*manifest.Node, bundleImage string) {
	for _, entry := range entries {
		if entry.Text("image") == "" {
			continue
		}
		image := manifest.ImageAt(object, entry.Get("image"), manifest.ViaRelatedImage, entry.Text("name"), manifest.Runs)
		if image.Reference == bundleImage {
			image.Role = manifest.Data
		}
		s.Images = append(s.Images, image)
	}
}

// claimsOf returns nothing without an arch label: OLM then assumes amd64, which nobody claimed.
func claimsOf(operator string, labels *manifest.Node) (claims []Claim) {
	supported := func(prefix string) (pairs []manifest.Pair) {
		for _, pair := range labels.Pairs() {
			if strings.HasPrefix(pair.Key, prefix) && pair.Value.Text() == "supported" {
				pairs = append(pairs, pair)
			}
		}
		return pairs
	}
	systems := supported(osLabelPrefix)
	if systems == nil {
		systems = []manifest.Pair{{Key: osLabelPrefix + "linux"}}
	}
	for _, system := range systems {
		for _, arch := range supported(archLabelPrefix) {
			p := platform.New(strings.TrimPrefix(system.Key, osLabelPrefix), strings.TrimPrefix(arch.Key, archLabelPrefix), "")
			claims = append(claims, Claim{p, operator, arch.Key, arch.Value.Source()})
		}
	}
	return claims
}

// deployedContainer is a container of one of a ClusterServiceVersion's deployments.
type deployedContainer struct {
	*manifest.Node
	deployment string
	// alone means that its Pod has no other container.
	alone bool
}

func deployedContainers(csv *manifest.Node) (containers []deployedContainer) {
	for _, deployment := range csv.Items("spec", "install", "spec", "deployments") {
		pod := deployment.Get("spec", "template", "spec")
		all := slices.Concat(pod.Items("containers"), pod.Items("initContainers"))
		for _, container := range all {
			containers = append(containers, deployedContainer{container, deployment.Text("name"), len(all) == 1})
		}
	}
	return containers
}

// staticRelatedImages finds the entries that no variable and no container accounts for.
func staticRelatedImages(csv *manifest.Node) (findings []finding.Finding) {
	known := map[string]bool{"": true}
	for _, container := range deployedContainers(csv) {
		known[container.Text("image")] = true
		for _, variable := range container.Items("env") {
			if strings.HasPrefix(variable.Text("name"), variablePrefix) {
				known[variable.Text("value")] = true
			}
		}
	}
	for _, entry := range csv.Items("spec", "relatedImages") {
		if image := entry.Text("image"); !known[image] {
			known[image] = true
			findings = append(findings, finding.Finding{
				Severity: finding.Warning, Rule: finding.RelatedImage, Image: image, Source: new(entry.Get("image").Source()),
				Message: fmt.Sprintf("%s lists this image as related, and no %s variable has it, so operator-sdk drops it when it generates the bundle",
					csv.Text("metadata", "name"), variablePrefix),
				Hint: "give it a " + variablePrefix + " variable, or keep it in the base CSV and run `everyarch olm related-images` after generating",
			})
		}
	}
	return findings
}
