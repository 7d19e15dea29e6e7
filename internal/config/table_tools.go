package config

import "github.com/everyarch/everyarch/build/tools"

// Settings of the tools command.
var (
	Tools = section[tools.Tool]("tools")

	BinDir = single(Entry{
		Flag: "bin-dir", IsPath: true,
		Usage: "install tools in `DIR` (default: bin, beside the config file)",
	}, asText)
)
