package config

import (
	"fmt"
	"time"

	"github.com/everyarch/everyarch/images/store/registry"
)

// Settings of the commands that reach registries.
var (
	Mirrors = each(Entry{
		Flag: "mirror", Key: "mirrors",
		Usage: "read a registry or a prefix from a mirror, as `FROM=TO`: quay.io=mirror.example.org/quay",
	}, registry.ParseMirror)

	InsecureRegistries = each(Entry{
		Flag: "insecure-registry", Key: "insecure-registries",
		Usage: "let `HOST` speak plain HTTP, or TLS that is not verified",
	}, registry.ParseHost)

	CAFiles = each(Entry{
		Flag: "ca-file", Shape: Repeated, IsPath: true,
		Usage: "also trust the PEM certificates in `FILE`",
	}, asText)

	RegistryTimeout = single(Entry{
		Flag: "registry-timeout", Default: registry.DefaultTimeout.String(),
		Usage: "try again when a registry is silent for this `DURATION`",
	}, positiveDuration)
)

func positiveDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%q is not a duration such as 30s or 2m", text)
	}
	return duration, nil
}
