package testkit

import (
	"encoding/json"
	"fmt"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/platform"
)

// WriteGoModule makes the directory the module example.org/acme/shop, with a program in each of dirs.
// A program prints its directory and main.version, and imports nothing, so it is quick to compile.
func (s *Shell) WriteGoModule(dirs ...string) {
	s.T.Helper()
	s.Write("go.mod", "module example.org/acme/shop\n\ngo 1.24\n")
	for _, dir := range dirs {
		s.Write(dir+"/main.go", fmt.Sprintf("package main\n\nvar version = \"unset\"\n\nfunc main() { println(%q, version) }\n", "this is "+dir))
	}
}

// StaticBase returns an image like distroless's static one: certificates, a user that is not root, and no program.
func StaticBase(arch string) Image {
	return Image{
		Platform: platform.Linux(arch),
		Config:   v1.Config{User: "65532", Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
		Layers: []Layer{{
			Dir("/etc"), Dir("/etc/ssl"), Dir("/etc/ssl/certs"), File("/etc/ssl/certs/ca-certificates.crt", "certificates").WithMode(0o644),
		}},
	}
}

// DecodeJSON parses JSON, and fails the test if it cannot.
func DecodeJSON[T any, Text string | []byte](t testing.TB, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
