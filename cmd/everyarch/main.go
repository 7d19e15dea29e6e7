// Everyarch builds, checks, signs and publishes multi-platform container images.
package main

import (
	"os"

	"github.com/everyarch/everyarch/internal/cli"
)

func main() { os.Exit(cli.Main()) }
