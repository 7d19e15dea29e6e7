package config

import "github.com/everyarch/everyarch/build"

// Settings of the commands that build.
var (
	Images = section[build.Image]("images")

	Base = single(Entry{
		Flag: "base", Default: build.DefaultBase,
		Usage: "put programs that have no Dockerfile on `IMAGE`, or on scratch",
	}, asText)

	Engine = single(Entry{
		Flag: "engine", Default: string(build.Auto),
		Usage: "build Dockerfiles with `ENGINE`: auto, embedded or buildx",
	}, oneOf(build.Auto, build.Embedded, build.Buildx))

	Builder = single(Entry{
		Flag:  "builder",
		Usage: "use the buildx builder `NAME` (default: the current one)",
	}, asText)

	BuildArgs = each(Entry{
		Flag: "build-arg", Key: "build-args", Shape: Repeated,
		Usage: "set a build argument of every image, as `NAME=VALUE`",
	}, asText)

	FromGoreleaser = single(Entry{
		Flag: "from-goreleaser", IsPath: true,
		Usage: "take the programs and the version from goreleaser's output in `DIR`",
	}, asText)

	Out = single(Entry{
		Flag: "out", Default: "dist/images", IsPath: true,
		Usage: "write built images to the OCI layout in `DIR`",
	}, asText)
)
