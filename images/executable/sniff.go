package executable

import (
	"bytes"
	"slices"
)

var (
	archiveMagics = []string{"\x1f\x8b", "PK\x03\x04", "\xfd7zXZ\x00", "\x28\xb5\x2f\xfd", "BZh", "!<arch>\n"}
	markedScripts = []string{"\xef\xbb\xbf#!", "\xff\xfe#\x00!\x00", "\xfe\xff\x00#\x00!"}
	errorPages    = []string{"<!", "<?xml", "<html", "<HTML", "<head", "<Error", "<a href", `{"`, "{\n  \"", "Not Found", "404", "403", "Forbidden"}
)

// sniff tells apart the files that hold no machine code.
func sniff(head []byte) *Facts {
	if line, found := bytes.CutPrefix(head, []byte("#!")); found {
		if end := bytes.IndexAny(line, "\n\x00"); end >= 0 {
			line = line[:end]
		}
		return &Facts{Format: Script, Shebang: string(line)}
	}
	format := Text
	switch {
	case len(head) == 0:
		format = Empty
	case startsWithAny(head, markedScripts):
		format = BOMScript
	case startsWithAny(head, archiveMagics):
		format = Archive
	case bytes.IndexByte(head, 0) >= 0:
		format = Data
	case bytes.HasPrefix(head, []byte("version https://git-lfs.")):
		format = LFSPointer
	case startsWithAny(bytes.TrimLeft(head, "\ufeff \t\r\n"), errorPages):
		format = ErrorPage
	}
	return &Facts{Format: format}
}

func startsWithAny(head []byte, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return len(head) >= len(prefix) && string(head[:len(prefix)]) == prefix
	})
}
