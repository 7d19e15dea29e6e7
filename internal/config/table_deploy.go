package config

// Settings of `olm configure`.
var (
	UtilImage = single(Entry{Flag: "util-image", Usage: "the `IMAGE` that OLM copies cpb and copy-content from"}, asText)

	OpmImage = single(Entry{Flag: "opm-image", Usage: "the `IMAGE` that OLM unpacks bundles and serves catalogs with"}, asText)

	CatalogNamespace = single(Entry{Flag: "catalog-namespace", Usage: "the `NAMESPACE` whose catalogs the whole cluster sees"}, asText)
)

// Settings of the commands that check manifests.
var (
	Nodes = single(Entry{
		Flag: "nodes", IsPath: true,
		Usage: "with -f, require the platforms of the nodes in `FILE`, from kubectl get nodes -o json",
	}, asText)

	SkipImages = each(Entry{Flag: "skip-image", Key: "skip-images", Usage: "with -f, leave out the images that match `GLOB`"}, asText)
)
