//go:build e2e

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

// craneModule holds crane, which is about 12 MB when stripped.
const craneModule = "github.com/google/go-containerregistry@v0.22.1"

func BenchmarkRelease(b *testing.B) {
	scenario(b, "crane-loopback", func(l *lab) {
		l.rounds = 3
		r := l.release("crane")
		changed, same := r.afterEdit(r.everyarch())
		koChanged, koSame := r.afterEdit(r.ko())
		floor := r.floor()
		l.race(changed, same, koChanged, koSame, floor)
		l.compare(same, koSame, 4)
		l.compare(changed, koChanged, 2)
		l.compare(changed, floor, noTarget)
		r.compareSizes()
	})
	scenario(b, "crane-50ms", func(l *lab) {
		l.far = true
		l.release("crane").besideKo()
	})
	scenario(b, "five-programs", func(l *lab) {
		l.once = true
		l.release("crane", "two", "three", "four", "five").besideKo()
	})
	scenario(b, "from-nothing", func(l *lab) {
		l.once = true
		r := l.release("crane")
		l.Shell = l.With("GOCACHE=" + l.path("gocache"))
		ours, ko := r.everyarch(), r.ko()
		ours.name, ours.before = "empty Go cache", l.without("gocache")
		ko.before = ours.before
		l.race(ours, ko)
		l.compare(ours, ko, 1.25)
	})
}

// release is a git checkout of crane's module, in the directory "project".
type release struct {
	*lab
	project  *testkit.Shell
	programs []string
	base     input
	// source is crane's main.go as published, and mark the text that the last edit put into the program.
	source, mark string
	// sizes holds the bytes of crane's own layers, by builder.
	sizes map[string]int64
}

// release makes the checkout. Programs after the first are copies of the module's small registry.
func (l *lab) release(programs ...string) *release {
	r := &release{lab: l, project: l.With(), programs: programs, base: l.base(), sizes: map[string]int64{}}
	r.project.Dir = l.path("project")
	l.destination()
	l.keys()
	online := &testkit.Shell{T: l.b, Dir: l.Dir, Env: os.Environ()}
	module := testkit.DecodeJSON[struct{ Dir string }](l.b, online.Must("go", "mod", "download", "-json", craneModule))
	testkit.Check(l.b, os.CopyFS(r.project.Dir, os.DirFS(module.Dir)))
	online.Must("go", "-C", "project", "list", "-deps", "./cmd/crane", "./cmd/registry")
	for _, name := range programs[1:] {
		l.do("cp -r project/cmd/registry project/cmd/" + name)
	}
	r.project.Write(".ko.yaml", "defaultFlags: [-trimpath, -buildvcs=false]\ndefaultLdflags: [-s, -w]\n")
	r.source = l.do("cat project/cmd/crane/main.go")
	r.edit()
	return r
}

// edit commits a line that no cache has seen.
func (r *release) edit() {
	r.mark = rand.Text()
	r.project.Write("cmd/crane/main.go", fmt.Sprintf("%s\n\nfunc init() { logs.Debug.Print(%q) }\n", r.source, r.mark))
	r.project.Commit()
}

func (r *release) packages() string { return "./cmd/" + strings.Join(r.programs, " ./cmd/") }

func (r *release) everyarch() *contender {
	return &contender{
		dir:     "project",
		command: "everyarch release --registry {destination}/everyarch --tag edge --key ../cosign.key --base " + r.base.ref + " " + r.packages(),
		check:   r.published("everyarch"),
	}
}

func (r *release) ko() *contender {
	r.words["{kocache}"] = r.path("kocache")
	return &contender{
		name: "ko, cosign", dir: "project",
		command: "refs=$(KOCACHE='{kocache}' KO_DOCKER_REPO={destination}/ko KO_DEFAULTBASEIMAGE=" + r.base.ref +
			" ko build --base-import-paths --tags edge --platform linux/" + strings.Join(architectures, ",linux/") + " " + r.packages() + "); " +
			`echo "$refs"; cd ..; ` + cosignSign + "$refs",
		check: r.published("ko"),
	}
}

// floor compiles and links with everyarch's flags, for all platforms at once.
func (r *release) floor() *contender {
	return &contender{
		name: "floor: go build", dir: "project", before: r.edit,
		command: inParallel(architectures, `CGO_ENABLED=0 GOOS=linux GOARCH=$0 go build -trimpath -buildvcs=false -gcflags=all=-dwarf=false -ldflags="-s -w" -o ../crane-$0 ./cmd/crane`),
		check:   func(string) { r.prints(len(architectures), "crane-")(r.do("grep -l " + r.mark + " crane-*;")) },
	}
}

// afterEdit publishes once to fill the caches. It returns the command after an edit, and the same again.
func (r *release) afterEdit(same *contender) (*contender, *contender) {
	if *peersFlag || same.ours() {
		r.route(true)
		r.time(&contender{dir: same.dir, command: same.command, check: func(string) {}})
	}
	changed := *same
	changed.before = r.edit
	if same.ours() {
		changed.name, same.name = "one line changed", "nothing changed"
	}
	return &changed, same
}

func (r *release) besideKo() {
	changed, same := r.afterEdit(r.everyarch())
	koChanged, koSame := r.afterEdit(r.ko())
	r.race(changed, same, koChanged, koSame)
	r.compare(same, koSame, noSlower)
	r.compare(changed, koChanged, noSlower)
}

// published returns a check that each tag has the printed digest, is signed, and can start, and that crane has the last edit.
func (r *release) published(builder string) func(string) {
	return func(output string) {
		refs := ""
		for _, name := range r.programs {
			ref := "{destination}/" + builder + "/" + name + ":edge"
			testkit.Contains(r.b, output, "@"+testkit.Find(r.b, r.expand(ref)).Root.Digest.String())
			refs += " " + ref
		}
		r.passes(len(r.programs) * len(architectures))(r.do("everyarch verify --format json --cache-dir check-cache --public-key cosign.pub" + refs))
		crane := r.expand("{destination}/" + builder + "/crane:edge")
		if image := built.Open(r.b, crane, "s390x"); !strings.Contains(image.Text(image.Config.Config.Entrypoint[0]), r.mark) {
			r.b.Fatalf("%s lacks the last edit", crane)
		}
		r.sizes[builder] = 0
		for _, child := range r.children(testkit.Find(r.b, crane)) {
			for _, layer := range child.Manifest.Layers[len(r.base.children[0].Manifest.Layers):] {
				r.sizes[builder] += layer.Size
			}
		}
	}
}

func (r *release) compareSizes() {
	if ours, ko := float64(r.sizes["everyarch"])/megabyte, float64(r.sizes["ko"])/megabyte; ko > 0 {
		r.addRow("layer size, four platforms", fmt.Sprintf("%.2f MB", ours), fmt.Sprintf("ko: %.2f MB", ko), fmt.Sprintf("%.3fx", ko/ours), verdict(ours <= ko, "no larger"), "", "")
	}
}
