package config

// Settings of `olm configure`.
var (
	UtilImage = single(Entry{Flag: "util-image", Usage: "the `IMAGE` that OLM copies cpb and copy-content from"}, asText)

	OpmImage = single(Entry{Flag: "opm-image", Usage: "the `IMAGE` that OLM unpacks bundles and serves catalogs with"}, asText)

	CatalogNamespace = single(Entry{Flag: "catalog-namespace", Usage: "the `NAMESPACE` whose catalogs the whole cluster sees"}, asText)
)
