package config

import (
	"fmt"
	"strconv"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Settings that most commands take.
var (
	Format = single(Entry{
		Flag: "format", Default: "text",
		Usage: "output `FORMAT`: text or json; verify also has sarif, junit and github",
	}, oneOf("text", "json", "sarif", "junit", "github"))

	Platforms = define(Entry{
		Flag: "platform", Key: "platforms", Shape: List,
		Usage: "require these `PLATFORMS`, and work on those alone",
	}, platform.ParseList)

	CacheDir = single(Entry{
		Flag: "cache-dir", IsPath: true,
		Usage: "keep the cache in `DIR` (default: everyarch in the user's cache directory)",
	}, asText)

	CacheSize = single(Entry{
		Flag: "cache-size", Default: "4096",
		Usage: "trim the cache to `MIB` mebibytes",
	}, mebibytes)

	NoCache = onOff(Entry{Flag: "no-cache", Usage: "read everything again, and store nothing"})

	FailOn = single(Entry{
		Flag: "fail-on", Default: string(finding.Error),
		Usage: "fail on findings of this `SEVERITY` or worse: error or warning",
	}, oneOf(finding.Error, finding.Warning))

	Ignores = section[finding.Ignore]("ignore")
)

func mebibytes(text string) (int64, error) {
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number of mebibytes", text)
	}
	return int64(count) << 20, nil
}
