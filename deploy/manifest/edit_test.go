package manifest_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/internal/testkit"
)

func result(t *testing.T, editor *manifest.Editor, file *manifest.File) string {
	t.Helper()
	content, _, err := editor.Result(file)
	testkit.Check(t, err)
	return string(content)
}

// savedForms are ways to save the same text.
var savedForms = map[string]func(string) string{
	"plain": func(text string) string { return text },
	"CRLF":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"BOM":   func(text string) string { return "\ufeff" + text },
	"UTF-16": func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	},
}

func TestEditsKeepEveryOtherByte(t *testing.T) {
	type edit func(*manifest.Editor, *manifest.Node)
	x := manifest.String("x")
	entry := manifest.Map(manifest.Pair{Key: "k", Value: x}, manifest.Pair{Key: "l", Value: manifest.String("no")})
	set := func(e *manifest.Editor, root *manifest.Node) { e.Set(root.Get("a"), "1") }
	add := func(e *manifest.Editor, root *manifest.Node) { e.Append(root, "a", x) }
	prepend := func(e *manifest.Editor, root *manifest.Node) { e.Insert(root.Get("a"), 0, entry) }
	replace := func(e *manifest.Editor, root *manifest.Node) { e.Replace(root.Get("a"), 1, entry) }
	object := func(e *manifest.Editor, root *manifest.Node) { e.InsertObject(root, entry) }
	for _, c := range []struct {
		edit          edit
		before, after string
	}{
		{set, "é: ü\na:   old  # c\n", "é: ü\na:   \"1\"  # c\n"},
		{set, "a: 'it''s'\n", "a: '1'\n"},
		{set, "a:\nb: 2\n", "a: \"1\"\nb: 2\n"},
		{set, "a: >-\n  long\n  text\nb: 2\n", "a: \"1\"\nb: 2\n"},
		{set, "a: &v old\nb: *v\n", "a: &v \"1\"\nb: old\n"},
		{set, "b: &v old\na: *v\n", "b: &v old\na: \"1\"\n"},
		{add, "a:\n  - y # c\nb: 2\n", "a:\n  - y # c\n  - x\nb: 2\n"},
		{add, "a:\n- |\n  y\n# c\n", "a:\n- |\n  y\n- x\n# c\n"},
		{add, "a: [y, ] # c\n", "a: [y, \"x\", ] # c\n"},
		{add, "a: [] # c\nb: 2\n", "a: # c\n- x\nb: 2\n"},
		{add, "a: null\n", "a:\n- x\n"},
		{add, "b:\n  c: {d: [e]}\n", "b:\n  c: {d: [e]}\na:\n- x\n"},
		{add, "{\n  \"a\": [\n    \"y\"\n  ]\n}\n", "{\n  \"a\": [\n    \"y\",\n    \"x\"\n  ]\n}\n"},
		{add, "{\"b\": {}}\n", "{\"b\": {}, \"a\": [\"x\"]}\n"},
		{prepend, "a:\n  - y\n", "a:\n  - k: x\n    l: \"no\"\n  - y\n"},
		{replace, "a:\n- y\n# c\n- m: 1\n  n: 2\n- z\n", "a:\n- y\n# c\n- k: x\n  l: \"no\"\n- z\n"},
		{object, "---\n# about a\na: 1\n", "---\nk: x\nl: \"no\"\n---\n# about a\na: 1\n"},
		{object, "{\"a\": 1}\n", "{\"k\": \"x\", \"l\": \"no\"}\n{\"a\": 1}\n"},
	} {
		for form, save := range savedForms {
			file, editor := parse(t, save(c.before)), &manifest.Editor{}
			c.edit(editor, file.Documents[0])
			if got := result(t, editor, file); got != save(c.after) {
				t.Errorf("%s %q:\n got %q\nwant %q", form, c.before, got, save(c.after))
			}
		}
	}
}

func TestRefusesToChangeWhatAnAliasShares(t *testing.T) {
	file, editor := parse(t, "a: &list [x]\nb: *list\n"), &manifest.Editor{}
	editor.Append(file.Documents[0], "b", manifest.String("y"))
	if _, _, err := editor.Result(file); err == nil {
		t.Error("a changed along with b")
	}
}

func TestRenameFindsItsPlaceInAnyStyle(t *testing.T) {
	styles := []string{
		"REF", "'REF'", `"REF"  # r.io/a:1`, "!!str REF", "|\n    é=REF\n    # r.io/a:1\n    b=REF", ">-\n    REF\n\n    REF", `"x\nREF\tREF"`, "REF,\n    REF",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		text := "kind: ConfigMap\ndata:\n"
		for key := range 6 {
			text += "  ü" + string(rune('a'+key)) + ": " + styles[random.IntN(len(styles))] + "\n"
		}
		for form, save := range savedForms {
			file, editor := parse(t, save(strings.ReplaceAll(text, "REF", "quay.io/a:1"))), &manifest.Editor{}
			inventory, err := manifest.Scan(file)
			testkit.Check(t, err)
			for _, image := range inventory.Images {
				editor.Rename(image, "quay.io/a:1@new")
			}
			if got, want := result(t, editor, file), save(strings.ReplaceAll(text, "REF", "quay.io/a:1@new")); got != want {
				t.Fatalf("%s:\n got %q\nwant %q", form, got, want)
			}
		}
	}
}

// FuzzRename checks that any input is refused or read, and that a renamed image is then found under its new name.
func FuzzRename(f *testing.F) {
	f.Add(testkit.OLM("v0.24.0"))
	f.Add(`{"kind":"Pod","spec":{"containers":[{"image":"a\/b","args":["--image=c:1"]}]}}`)
	f.Add("[1e3,null]\r{\"a\":{\"\\\"\":-0}}01true")
	f.Add("services:\n  a: &a\n    image: >\n      x\n    command: a 'b c'\n  b: {<<: *a, ? k}\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := manifest.Parse("in.yaml", []byte(text))
		if err != nil {
			return
		}
		inventory, err := manifest.Scan(file)
		if err != nil || len(inventory.Images) == 0 {
			return
		}
		const renamed = "quay.io/renamed/image:1"
		editor := &manifest.Editor{}
		if image := inventory.Images[0]; image.Container == nil || !editor.Rename(image, renamed) {
			return
		}
		content, _, err := editor.Result(file)
		if err == nil && !slices.ContainsFunc(scan(t, string(content)).Images, func(i manifest.Image) bool { return i.Reference == renamed }) {
			t.Errorf("got %q", content)
		}
	})
}
