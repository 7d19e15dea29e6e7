//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

func BenchmarkBuild(b *testing.B) {
	scenario(b, "dockerfile", func(l *lab) {
		for _, arch := range architectures {
			l.Write("context/"+arch, string(program(arch, "", 12*megabyte)))
		}
		l.dockerfile(l.base(), "ARG TARGETARCH\nCOPY --chmod=755 $TARGETARCH /app\nENTRYPOINT [\"/app\"]\n")
		l.besideBuildx(dockerBuild{"context", architectures, "/app", func(arch string) []byte { return program(arch, "", 12*megabyte) }})
	})
	scenario(b, "500MB-context", func(l *lab) {
		l.once = true
		l.dockerfile(l.small(), "COPY . /data\n")
		data := func(files int) dockerBuild {
			last := files - 1
			return dockerBuild{l.tree(files, 100_000), []string{"amd64"}, fmt.Sprintf("/data/%d/%d", last/100, last), func(string) []byte { return filler(fmt.Sprint(last), 100_000) }}
		}
		tenth := l.embedded("a tenth", data(500))
		tenth.before = l.without("cache", "out")
		l.growth(l.besideBuildx(data(5000), tenth), tenth)
	})
}

// dockerBuild is a context, and a file that must reach each platform's image.
type dockerBuild struct {
	context string
	archs   []string
	file    string
	content func(arch string) []byte
}

func (d dockerBuild) platforms() string { return "linux/" + strings.Join(d.archs, ",linux/") }

func (l *lab) dockerfile(base input, steps string) {
	l.templates["Dockerfile"] = "FROM " + base.ref + "\n" + steps
}

func (l *lab) embedded(name string, d dockerBuild) *contender {
	config := fmt.Sprintf("config%d.yaml", len(l.templates))
	l.templates[config] = fmt.Sprintf("images: [{name: app, dockerfile: Dockerfile, context: %q}]\n", d.context)
	return &contender{name: name, command: "everyarch build --engine embedded --out out --config " + config + " --platform " + d.platforms(), check: l.holds("out:app", d)}
}

// besideBuildx has both engines write a layout, and returns our cold build.
func (l *lab) besideBuildx(d dockerBuild, others ...*contender) *contender {
	l.Shell = testkit.StartBuildKit(l.b).Use(l.Shell)
	l.words["{context}"] = d.context
	cold, warm := l.embedded("empty cache", d), l.embedded("nothing changed", d)
	cold.before = l.without("cache", "out")
	buildxWarm := &contender{
		name:    "buildx, without its daemon's CPU and memory",
		command: "docker-buildx build -f Dockerfile --provenance=false --output type=oci,tar=false,dest=buildx,name=app:app --platform " + d.platforms() + " {context}",
		check:   l.holds("buildx:app", d),
	}
	buildxCold := *buildxWarm
	buildxCold.before = func() { l.do("docker-buildx prune --all --force; rm -rf buildx") }
	l.race(append(others, cold, warm, &buildxCold, buildxWarm)...)
	l.compare(cold, &buildxCold, 5)
	l.compare(warm, buildxWarm, 5)
	return cold
}

// holds returns a check of the image in a layout. It reads no image twice.
func (l *lab) holds(layout string, d dockerBuild) func(string) {
	ref, right := "oci:"+l.path(layout), ""
	return func(string) {
		digest := testkit.Find(l.b, ref).Root.Digest.String()
		for _, arch := range d.archs {
			if digest != right && built.Open(l.b, ref, arch).Text(d.file) != string(d.content(arch)) {
				l.b.Fatalf("%s has the wrong %s for %s", ref, d.file, arch)
			}
		}
		right = digest
	}
}
