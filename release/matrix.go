package release

import (
	"maps"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/platform"
)

// Matrix is the value of strategy.matrix in a GitHub Actions workflow.
type Matrix struct {
	Include []Job `json:"include"`
}

// Job builds one platform.
type Job struct {
	Platform platform.Platform `json:"platform"`
	Arch     string            `json:"arch"`
	// Slug is the platform as it can appear in a tag or an artifact's name.
	Slug   string `json:"slug"`
	Runner string `json:"runner"`
	// Native is false where a RUN step would need an emulator.
	Native bool `json:"native"`
	// Images names those that have the platform, separated by spaces.
	Images string `json:"images"`
}

// runners lists the Linux machines that GitHub hosts.
var runners = map[string]string{"amd64": "ubuntu-24.04", "386": "ubuntu-24.04", "arm64": "ubuntu-24.04-arm"}

// NewMatrix returns a job for each platform that any of the images has.
func NewMatrix(images []build.Image) (matrix Matrix) {
	names := map[platform.Platform][]string{}
	for _, image := range images {
		for _, target := range image.Targets() {
			names[target] = append(names[target], image.Name)
		}
	}
	for _, target := range slices.SortedFunc(maps.Keys(names), platform.Compare) {
		runner, native := runners[target.Arch]
		native = native && target.OS == "linux"
		if !native {
			runner = runners["amd64"]
		}
		matrix.Include = append(matrix.Include, Job{
			Platform: target, Arch: target.Arch, Slug: strings.ReplaceAll(target.String(), "/", "-"),
			Runner: runner, Native: native, Images: strings.Join(names[target], " "),
		})
	}
	return matrix
}
