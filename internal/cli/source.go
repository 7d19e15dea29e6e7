package cli

import (
	"context"
	"os"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/release/version"
)

// source asks git which revision the project is at. Call it before writing any output.
func (a *app) source(ctx context.Context) (build.Source, error) {
	tree := version.Tree{Dir: a.config.Dir(), Env: os.Environ()}
	for _, key := range a.keyFiles() {
		tree.Keys = append(tree.Keys, key, publicKeyBeside(key))
	}
	revision, err := tree.Read(ctx)
	if revision.Dirty {
		a.say("the version is %s, because %s is not as committed", revision.Version, revision.Changed)
	}
	return revision.Source, err
}
