// Package olm knows what Operator Lifecycle Manager will run: its own helper images,
// and the operators in ClusterServiceVersions, catalogs and Subscriptions.
package olm

import (
	"cmp"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
)

// Survey is all that some manifests will pull, by themselves or through OLM.
type Survey struct {
	// Images is in the order of the files and their lines.
	Images []manifest.Image
	// Claims holds the platforms that an image's Object says it supports.
	Claims        map[*manifest.Node][]Claim
	Installs      []*Install
	Subscriptions []Subscription
	Heads         []Head
	// Findings holds what is wrong with the manifests themselves.
	Findings []finding.Finding

	catalogSources []*manifest.Node
}

func newSurvey() *Survey { return &Survey{Claims: map[*manifest.Node][]Claim{}} }

// Versions says which bundles of a catalog count.
type Versions bool

// The choices.
const (
	ChannelHeads Versions = false
	AllVersions  Versions = true
)

// Scan surveys files. It uses no network, so it does not follow Subscriptions.
func Scan(files []*manifest.File, versions Versions) (*Survey, error) {
	inventory, err := manifest.Scan(files...)
	if err != nil {
		return nil, err
	}
	s := newSurvey()
	s.Images, s.Findings, s.Installs = inventory.Images, inventory.Findings, findInstalls(inventory)
	for _, object := range inventory.Objects {
		switch {
		case isCSV(object):
			s.addCSV(object)
			s.Findings = append(s.Findings, staticRelatedImages(object)...)
		case object.Text("kind") == "CatalogSource":
			s.addCatalogSource(object)
		case isSubscription(object):
			s.Subscriptions = append(s.Subscriptions, Subscription{Object: object})
		case object.Text("kind") == "ClusterCatalog":
			s.markData(object)
		}
	}
	for _, install := range s.Installs {
		s.addInstall(install)
	}
	for i := range s.Subscriptions {
		s.Subscriptions[i].find(s.catalogSources)
	}
	if err := s.addCatalog(readCatalog(inventory.Objects), versions); err != nil {
		return nil, err
	}
	s.sortImages(files)
	return s, nil
}

func (s *Survey) sortImages(files []*manifest.File) {
	position := map[string]int{}
	for i, file := range files {
		position[file.Name] = i
	}
	slices.SortStableFunc(s.Images, func(a, b manifest.Image) int {
		return cmp.Or(position[a.Source.File]-position[b.Source.File], a.Source.Line-b.Source.Line)
	})
}

func (s *Survey) addCatalogSource(object *manifest.Node) {
	s.catalogSources = append(s.catalogSources, object)
	if object.Text("spec", "image") == "" {
		return
	}
	image := manifest.ImageAt(object, object.Get("spec", "image"), manifest.ViaCatalogSource, object.Text("metadata", "name"), manifest.Runs)
	title := manifest.Title(object)
	image.Placement = manifest.OnLinux(title, image.Source).Override(manifest.PlacementOf(title, object.Get("spec", "grpcPodConfig")))
	if extractsContent(object) {
		image.Role = manifest.Data
	}
	s.Images = append(s.Images, image)
}

func extractsContent(catalogSource *manifest.Node) bool {
	return len(catalogSource.Pairs("spec", "grpcPodConfig", "extractContent")) > 0
}

func (s *Survey) markData(object *manifest.Node) {
	for i, image := range s.Images {
		if image.Object == object {
			s.Images[i].Role = manifest.Data
		}
	}
}
