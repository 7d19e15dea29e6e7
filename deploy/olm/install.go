package olm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
)

// Install is one copy of OLM itself.
type Install struct {
	// Version is empty if the manifests do not tell. The newest is then assumed.
	Version string

	operator *manifest.Container
	// packageServer is nil if the manifests do not have it.
	packageServer *manifest.Container
}

// catalog-operator's and packageserver's settings.
const (
	utilFlag            = "util-image"
	opmFlag             = "opmImage"
	configMapServerFlag = "configmapServerImage"
	namespaceFlag       = "namespace"
	globalNamespaceFlag = "global-namespace"
	namespaceVariable   = "GLOBAL_CATALOG_NAMESPACE"
)

const upstream = "quay.io/operator-framework/"

func findInstalls(inventory *manifest.Inventory) (installs []*Install) {
	var servers []*manifest.Container
	for _, pod := range inventory.Pods {
		for _, c := range pod.Containers {
			switch {
			case c.Node.Text("name") == "":
			case isCatalogOperator(c):
				installs = append(installs, &Install{operator: c})
			case programOf(c) == "package-server":
				servers = append(servers, c)
			}
		}
	}
	for _, install := range installs {
		file := install.operator.Node.Source().File
		for _, server := range slices.Backward(servers) {
			// Where several copies are given, each is in a file of its own.
			if install.packageServer == nil || server.Node.Source().File == file {
				install.packageServer = server
			}
		}
		install.Version = install.findVersion()
	}
	return installs
}

func programOf(c *manifest.Container) string {
	if len(c.Command) == 0 {
		return ""
	}
	return path.Base(c.Command[0])
}

func isCatalogOperator(c *manifest.Container) bool {
	hasFlag := func(name string) bool { return findFlag(c, name) != nil }
	return slices.ContainsFunc([]string{utilFlag, opmFlag}, hasFlag) && (programOf(c) == "catalog" || c.Name == "catalog-operator") ||
		programOf(c) == "catalog" && (c.Name == "catalog-operator" || hasFlag(configMapServerFlag))
}

func (i *Install) findVersion() string {
	ref, _ := store.ParseRef(i.operator.Image)
	var candidates []string
	if i.packageServer != nil {
		csv := i.packageServer.Pod.Object
		candidates = []string{csv.Text("metadata", "labels", "olm.version"), csv.Text("spec", "version")}
	}
	for _, text := range append(candidates, ref.Tag) {
		// Snapshots are numbered 0.0.1, and downstream tags follow their own product.
		version := semver.Canonical("v" + strings.TrimPrefix(text, "v"))
		if semver.Major(version) == "v0" && semver.Compare(version, "v0.10.0") >= 0 {
			return version
		}
	}
	return ""
}

// before reports whether the install is older than a minor version, such as v0.19.
func (i *Install) before(minor string) bool {
	return i.Version != "" && semver.Compare(semver.MajorMinor(i.Version), minor) < 0
}

// helper is an image that catalog-operator starts Pods from.
type helper struct {
	flag     string
	role     manifest.Role
	fallback string
}

func (i *Install) helpers() []helper {
	util := helper{utilFlag, manifest.OLMUtil, upstream + "olm:latest"}
	server := helper{configMapServerFlag, manifest.Mentioned, upstream + "configmap-operator-registry:latest"}
	// Before it had a flag of its own, opm came from the ConfigMap server's image.
	serverAsOpm := helper{configMapServerFlag, manifest.OLMOpm, "quay.io/operatorframework/configmap-operator-registry:latest"}
	switch {
	case i.before("v0.15"):
		return []helper{serverAsOpm}
	case i.before("v0.19"):
		return []helper{util, serverAsOpm}
	case i.before("v0.25"):
		return []helper{util, {opmFlag, manifest.OLMOpm, upstream + "upstream-opm-builder:latest"}, server}
	}
	return []helper{util, {opmFlag, manifest.OLMOpm, upstream + "opm:latest"}, server}
}

func (s *Survey) addInstall(install *Install) {
	operator := install.operator
	for _, h := range install.helpers() {
		image := manifest.Image{
			Reference: h.fallback, Via: manifest.ViaOLMDefault, Name: "--" + h.flag, Object: operator.Pod.Object,
			Source: cmp.Or(operator.Node.Get("args"), operator.Node).Source(),
		}
		given := findFlag(operator, h.flag)
		if given != nil {
			image.Reference, image.Via, image.Source = manifest.Spell(given.value), manifest.ViaFlag, given.node.Source()
		} else if install.Version == "" && h.role == manifest.OLMOpm {
			s.Findings = append(s.Findings, unknownVersion(image))
		}
		at := slices.IndexFunc(s.Images, func(found manifest.Image) bool {
			return found.Via == image.Via && found.Object == image.Object && found.Reference == image.Reference &&
				found.Role == manifest.Mentioned && strings.TrimLeft(found.Name, "-") == h.flag
		})
		if at < 0 {
			at, s.Images = len(s.Images), append(s.Images, image)
		}
		// No version of OLM keeps these Pods to an architecture.
		s.Images[at].Role, s.Images[at].Placement = h.role, manifest.OnLinux("OLM's bundle unpack Job", image.Source)
	}
	s.Findings = append(s.Findings, install.checkNamespaces()...)
}

func unknownVersion(image manifest.Image) finding.Finding {
	return finding.Finding{
		Severity: finding.Warning, Rule: finding.NotChecked, Source: &image.Source,
		Message: "the manifests do not give OLM's version, so its default opm image is taken to be " + image.Reference,
		Hint:    "add the packageserver ClusterServiceVersion to the input, or name the image with `everyarch olm configure --opm-image`",
	}
}

// Advice returns how to replace one of OLM's helper images, or nothing for any other image.
func Advice(image manifest.Image) string {
	var flag string
	switch image.Role {
	case manifest.OLMUtil:
		flag = "--util-image"
	case manifest.OLMOpm:
		flag = "--opm-image"
	default:
		return ""
	}
	origin := "catalog-operator's " + image.Name + " names this image"
	if image.Via == manifest.ViaOLMDefault {
		origin = "no manifest names this image: it is catalog-operator's default for " + image.Name
	}
	replacement := "IMAGE"
	if image.Role == manifest.OLMOpm && !strings.HasPrefix(image.Reference, upstream+"opm") {
		replacement = upstream + "opm:latest"
	}
	return fmt.Sprintf("%s; to use another, run `everyarch olm configure -f %s %s %s -w`", origin, fileOf(image.Source), flag, replacement)
}

func fileOf(source finding.Source) string {
	if source.File == manifest.Stdin {
		return "FILE"
	}
	return source.File
}

// ServesExtracted reports whether OLM's util and opm images have to unpack and serve catalogs.
// It is certain where a CatalogSource asks for it or all releases of that version can, and
// possible from the version that brought extractContent.
func (s *Survey) ServesExtracted() (certain, possible bool) {
	possible = slices.ContainsFunc(s.Installs, func(i *Install) bool { return !i.before("v0.26") })
	shipped := slices.ContainsFunc(s.Installs, func(i *Install) bool { return !i.before("v0.29") })
	return shipped || possible && slices.ContainsFunc(s.catalogSources, extractsContent), possible
}
