package program

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/rootfs"
)

var (
	// baselines are what a platform with no variant promises.
	baselines = map[string]string{"amd64": "v1", "arm64": "v8.0", "ppc64le": "power8", "arm": "v7"}
	digits    = regexp.MustCompile(`\d+`)
)

// cpuFaults finds code for the right architecture that some of its machines cannot run.
func cpuFaults(p platform.Platform, name string, node *rootfs.Node) (faults []fault) {
	binary := node.Binary
	if !binary.RunsOn(p) {
		return nil
	}
	if promised := cmp.Or(p.Variant, baselines[p.Arch]); binary.Level != "" && slices.Compare(levelOf(binary.Level), levelOf(promised)) > 0 {
		faults = append(faults, fault{
			rule: finding.CPULevel, path: name, blame: node,
			// Machines labelled v6 or v5 really are that old. Elsewhere most are newer than their label.
			doubtful: p.Arch != "arm" || binary.Level < "v7" || promised >= "v7",
			message:  fmt.Sprintf("%s needs %s/%s, by %s, and %s promises only %s", name, p.Arch, binary.Level, binary.LevelFrom, p, promised),
			hint:     "build it for " + promised + ", or give the platform the variant that it needs",
		})
	}
	if binary.SmallPages && (p.Arch == "arm64" || p.Arch == "ppc64le") {
		faults = append(faults, fault{
			rule: finding.PageSize, path: name, blame: node, doubtful: true,
			message: fmt.Sprintf("%s has segments aligned for small pages, and many %s kernels have 64K pages", name, p.Arch),
			hint:    "link it with -z max-page-size=65536",
		})
	}
	return faults
}

// levelOf returns the major and minor number of a level such as v8.2 or power9.
func levelOf(level string) []int {
	numbers := make([]int, 2)
	for i, text := range digits.FindAllString(level, 2) {
		numbers[i], _ = strconv.Atoi(text)
	}
	return numbers
}
