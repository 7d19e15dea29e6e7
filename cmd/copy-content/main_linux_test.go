package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

var catalog = testkit.Tree{
	"configs/a/index.json": "{}", "configs/.indexignore": "x", "configs/latest": "-> a", "cache/digest": "1",
	"alias": "-> configs", "out/way": "-> ../configs", "out/catalog/stale": "old",
}

func inCatalog(t *testing.T) {
	t.Chdir(t.TempDir())
	catalog.Write(t, ".")
}

func TestCallsOfEveryVersion(t *testing.T) {
	for args, withCache := range map[string]bool{
		"--catalog.from=configs --catalog.to=out/catalog --cache.from=cache --cache.to=out/cache": true,
		"-catalog.from configs/ -catalog.to out/catalog/ -cache.from cache -cache.to out/cache":   true,
		"--catalog.from=configs --catalog.to=out/catalog":                                         false,
		"--catalog.from=alias --catalog.to=out/catalog --cache.from= --cache.to=":                 false,
	} {
		t.Run(args, func(t *testing.T) {
			inCatalog(t)
			want := testkit.Tree{"catalog/a/index.json": "{}", "catalog/.indexignore": "x", "catalog/latest": "-> a", "way": "-> ../configs"}
			if withCache {
				want["cache/digest"] = "1"
			}
			for range 2 {
				testkit.Check(t, run(strings.Fields(args)))
				want.Match(t, "out")
			}
		})
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	const good = "--catalog.from=configs --catalog.to=out/catalog "
	for args, message := range map[string]string{
		"":                            "both --catalog.from and --catalog.to",
		"--catalog.to=out/catalog":    "both --catalog.from and --catalog.to",
		good + "--cache.from=cache":   "both --cache.from and --cache.to",
		good + "--cache.to=out/cache": "both --cache.from and --cache.to",
		good + "--cache":              "not defined",
		good + "extra":                "unexpected argument 'extra'",

		good + "--cache.from=absent --cache.to=out/cache":     "--cache.from: cannot read 'absent'",
		good + "--cache.from=cache --cache.to=configs/a":      "overlaps --catalog.from",
		good + "--cache.from=cache --cache.to=out/catalog":    "overlaps --cache.to",
		good + "--cache.from=cache --cache.to=out":            "overlaps --catalog.to",
		good + "--cache.from=out/catalog --cache.to=new":      "overlaps --cache.from",
		"--catalog.from=configs --catalog.to=configs/":        "overlaps",
		"--catalog.from=configs --catalog.to=configs/new/sub": "overlaps",
		"--catalog.from=configs --catalog.to=.":               "overlaps",
		"--catalog.from=alias/a --catalog.to=configs":         "overlaps",
		"--catalog.from=configs --catalog.to=alias/a":         "overlaps",
		"--catalog.from=out/way --catalog.to=out":             "overlaps",
	} {
		t.Run(args, func(t *testing.T) {
			inCatalog(t)
			testkit.Contains(t, fmt.Sprint(run(strings.Fields(args))), message)
			catalog.Match(t, ".")
		})
	}
}
