package main

import (
	"strings"
	"testing"
)

func FuzzAnnotations(f *testing.F) {
	const plain = "annotations:\n  KEY: m/\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(plain, "KEY", manifestsKey), ""), "\x00") + "\x00"
	for _, text := range []string{
		plain, utf16, "\ufeff" + plain, strings.ReplaceAll(plain, "\n", " \r\n"),
		"# Core\n---\nannotations:\n    # bundle\n    'KEY': \"m/\" # here\n    n: 4.10\n    b: true\n    e:\n    l: [1]\n...\n",
		`{"annotations": {"KEY": "m/"}}`,
		"annotations:\n  KEY: >\n    m/\n",
		"annotations:\n  KEY: old/\n  KEY: m/\n",
		"dir: &d m/\nannotations:\n  KEY: *d\n",
		"base: &b {KEY: m/}\nannotations:\n  <<: *b\n",
		"annotations: &self\n  <<: [*self, {KEY: old/}]\n  KEY: m/\n",
	} {
		data := []byte(strings.ReplaceAll(text, "KEY", manifestsKey))
		if found, err := parseAnnotations(data); err != nil || found.manifests != "m/" || !found.ofBundle {
			f.Errorf("%q gives %+v, %v", text, found, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if found, _ := parseAnnotations(data); found.manifests != "" && !found.ofBundle {
			t.Errorf("%+v", found)
		}
	})
}
