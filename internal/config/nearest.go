package config

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that takes the fewest edits to reach from name.
func Nearest(name string, known []string) (nearest string, distance int) {
	for _, candidate := range known {
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if nearest == "" || d < distance || d == distance && candidate < nearest {
			nearest, distance = candidate, d
		}
	}
	return nearest, distance
}
