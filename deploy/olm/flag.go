package olm

import (
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// flag is a flag as a container's command line gives it.
type flag struct {
	value string
	// node holds the value, after prefix if the name is in the same item.
	node   *manifest.Node
	prefix string
}

// findFlag returns the last use of a flag, which is the one that counts, with one dash or two.
func findFlag(c *manifest.Container, name string) (found *flag) {
	argv, written := c.Argv(), c.Written()
	for i, argument := range argv {
		given, value, joined := strings.Cut(argument, "=")
		switch {
		case given != "-"+name && given != "--"+name:
		case joined:
			found = &flag{value, written[i], given + "="}
		case i+1 < len(argv):
			found = &flag{value: argv[i+1], node: written[i+1]}
		}
	}
	return found
}
