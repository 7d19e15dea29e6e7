package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func naming(manifests string) string {
	return "annotations:\n  " + manifestsKey + ": " + manifests + "\n"
}

var usual = naming("manifests/")

// inImage makes a root file system and enters its working directory.
func inImage(t *testing.T, files testkit.Tree, workdir string) (root string) {
	root = t.TempDir()
	files.Write(t, root)
	testkit.Tree{"bundle/": "", workdir + "/": ""}.Write(t, root)
	t.Chdir(filepath.Join(root, workdir))
	return root
}

func TestFindsTheBundle(t *testing.T) {
	const other = "annotations:\n  colour: red\n"
	for name, test := range map[string]struct {
		workdir, annotations string
		files                testkit.Tree
	}{
		"usual": {".", "metadata/annotations.yaml", testkit.Tree{
			"metadata/annotations.yaml": usual, "manifests/csv": "csv", "metadata/dependencies.yaml": "", "tests/scorecard/config.yaml": ""}},
		"other WORKDIR":            {"work", "metadata/annotations.yaml", testkit.Tree{"metadata/annotations.yaml": usual, "manifests/csv": "csv"}},
		"WORKDIR in the volume":    {"bundle", "metadata/annotations.yaml", testkit.Tree{"metadata/annotations.yaml": usual, "manifests/csv": "csv"}},
		"bundle in WORKDIR":        {"w", "w/metadata/annotations.yaml", testkit.Tree{"w/metadata/annotations.yaml": usual, "w/manifests/csv": "csv"}},
		"other manifests":          {".", "metadata/annotations.yaml", testkit.Tree{"metadata/annotations.yaml": naming("x/y"), "x/y/csv": "csv", "manifests/no": ""}},
		"absolute manifests":       {"w", "w/metadata/annotations.yaml", testkit.Tree{"w/metadata/annotations.yaml": naming("/m"), "m/csv": "csv"}},
		"no key":                   {".", "metadata/annotations.yaml", testkit.Tree{"metadata/annotations.yaml": other, "manifests/csv": "csv"}},
		"no key, own layout":       {".", "meta/annotations.yaml", testkit.Tree{"meta/annotations.yaml": other, "manifests/csv": "csv"}},
		"links":                    {".", "real", testkit.Tree{"real": usual, "metadata/annotations.yaml": "-> ../real", "m/csv": "csv", "manifests": "-> m"}},
		"annotations at the root":  {".", "annotations.yaml", testkit.Tree{"annotations.yaml": usual, "manifests/csv": "csv"}},
		"bundle in a subdirectory": {".", "a/b/metadata/annotations.yaml", testkit.Tree{"a/b/metadata/annotations.yaml": usual, "a/b/manifests/csv": "csv"}},
		"later matches": {".", "metadata/annotations.yaml", testkit.Tree{
			"metadata/annotations.yaml": usual, "manifests/csv": "csv", "tests/annotations.yaml": naming("tests"), "z/annotations.yaml": "{"}},
		"unrelated files and mounts": {".", "x/y/annotations.yaml", testkit.Tree{
			"x/y/annotations.yaml": usual, "manifests/csv": "csv", "a/annotations.yaml": "{", "b/annotations.yaml": other, "x/y/z/annotations.yaml": naming("a"),
			"util/annotations.yaml": naming("a"), "proc/annotations.yaml": naming("a"), "run/secrets/annotations.yaml": naming("a"), "loop": "-> ."}},
	} {
		t.Run(name, func(t *testing.T) {
			root := inImage(t, test.files, test.workdir)
			for range 2 {
				var output strings.Builder
				testkit.Check(t, run([]string{filepath.Join(root, "bundle")}, root, &output))
				testkit.Tree{"metadata/annotations.yaml": test.files[test.annotations], "manifests/csv": "csv"}.Match(t, filepath.Join(root, "bundle"))
				if strings.Count(output.String(), "\n") != 1 {
					t.Errorf("want one line, got %q", &output)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const path = "metadata/annotations.yaml"
	for message, files := range map[string]testkit.Tree{
		"found no bundle":              {"manifests/csv": ""},
		"meta/annotations.yaml': yaml": {"meta/annotations.yaml": "{", "manifests/csv": ""},
		"yaml: line 2":                 {path: "annotations:\n\ta: b\n", "manifests/csv": ""},
		`no "annotations:" map`:        {path: "labels: {}", "manifests/csv": ""},
		"must be a path":               {path: naming("[a]")},
		"limit of 1 MiB":               {path: usual + strings.Repeat("#", 1<<20)},
		"not a regular file":           {path + "/": ""},
		"manifests' is not a dir":      {path: usual},
		"could be the bundle's":        {"a/annotations.yaml": usual, "b/annotations.yaml": usual, "manifests/csv": ""},
		"or the destination":           {path: naming(".")},
		"overlaps a mount":             {path: usual, "manifests": "-> run/secrets/account", "run/secrets/account/token": "secret"},
	} {
		t.Run(message, func(t *testing.T) {
			root := inImage(t, files, ".")
			testkit.Contains(t, fmt.Sprint(run([]string{"bundle"}, root, t.Output())), message)
			testkit.Tree{}.Match(t, "bundle")
		})
	}
}

func TestArguments(t *testing.T) {
	source := testkit.Tree{"metadata/annotations.yaml": usual, "manifests/csv": "csv"}
	root := inImage(t, source, ".")
	for args, destination := range map[string]string{"": "bundle", "one/new": "one/new", "two ignored": "two"} {
		testkit.Check(t, run(strings.Fields(args), root, t.Output()))
		source.Match(t, destination)
		testkit.Check(t, os.RemoveAll(strings.Split(destination, "/")[0]))
	}
	for _, arg := range []string{"--force", "", ".", "manifests"} {
		if run([]string{arg}, root, t.Output()) == nil {
			t.Errorf("cpb %q succeeded", arg)
		}
	}
	source.Match(t, root)
}
