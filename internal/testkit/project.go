package testkit

import (
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

// WriteProject fills the directory with a project that builds without a compiler: an image of
// each name, whose program for each default platform is the file NAME/ARCH. config starts everyarch.yaml.
func (s *Shell) WriteProject(config string, names ...string) {
	s.T.Helper()
	config += "images:\n"
	for _, name := range names {
		config += strings.ReplaceAll("  - {name: NAME, dockerfile: Dockerfile, context: NAME}\n", "NAME", name)
		s.WritePrograms(name, "")
	}
	s.Write("everyarch.yaml", config)
	s.Write("Dockerfile", "FROM scratch\nARG TARGETARCH\nCOPY --chmod=755 $TARGETARCH /app\nUSER 1001\nENTRYPOINT [\"/app\"]\n")
}

// WritePrograms gives an image of WriteProject programs that differ with edition.
func (s *Shell) WritePrograms(name, edition string) {
	s.T.Helper()
	for _, p := range platform.Default() {
		s.Write(name+"/"+p.Arch, string(Static(p.Arch))+name+edition)
	}
}

// Commit commits all that the directory holds, in a new repository if need be, and tags the commit.
func (s *Shell) Commit(tags ...string) {
	s.T.Helper()
	s.Must("git", "init", "-q")
	s.Must("git", "add", "-A")
	s.Must("git", "commit", "-q", "--allow-empty", "-m", "change")
	for _, tag := range tags {
		s.Must("git", "tag", tag)
	}
}
