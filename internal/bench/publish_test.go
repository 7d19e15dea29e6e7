//go:build e2e

package bench

import (
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func BenchmarkPublish(b *testing.B) {
	nearAndFar(b, "small", func(l *lab) { l.promote(l.small(), noSlower) })
	nearAndFar(b, "large", func(l *lab) { l.promote(l.large(), 2) })
}

// promote copies an image into an empty registry.
func (l *lab) promote(in input, target float64) {
	const to = " {destination}/promoted:v1"
	l.destination()
	empty := l.without("cache", "destination/docker")
	// The registry takes a manifest only if it has all that the manifest names.
	arrived := func(string) { testkit.Contains(l.b, l.do("crane digest"+to), in.digest) }
	cold, again := l.coldAndWarm("everyarch publish --no-sign "+in.ref+" --to"+to, arrived)
	cold.before, again.name = empty, "nothing changed"
	copyAlone := &contender{name: "crane copy, with no check", command: "crane copy " + in.ref + to, before: empty, check: arrived}
	copyAgain := &contender{name: copyAlone.name, command: copyAlone.command, check: arrived}
	crane := &contender{name: "crane copy, crane validate", command: copyAlone.command + "; crane validate --remote" + to, before: empty, check: arrived}
	l.race(cold, again, crane, copyAlone, copyAgain)
	l.compare(cold, crane, target)
	l.compare(cold, copyAlone, noTarget)
	l.compare(again, copyAgain, noTarget)
}
