package config

import "github.com/everyarch/everyarch/images/verify"

// Settings of the gate.
var (
	Require = each(Entry{Flag: "require", Usage: "also prove that the program at `PATH` starts"}, asText)

	Contract = single(Entry{Flag: "contract", Usage: "also meet the contract `NAME`: olm-util or olm-opm"}, verify.ParseContract)
)
