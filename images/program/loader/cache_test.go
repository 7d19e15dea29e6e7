package loader

import (
	"encoding/binary"
	"slices"
	"testing"
)

// oldCache lists /x/a in the format from before glibc 2.2, which ldconfig -c old still writes.
func oldCache() []byte {
	data := []byte(oldMagic + "\x00")
	for _, number := range []uint32{1, 3, 3, 0} {
		data = binary.LittleEndian.AppendUint32(data, number)
	}
	return append(data, "/x/a\x00"...)
}

func TestOldCacheFormat(t *testing.T) {
	if got := parseCache(oldCache(), false)["a"]; !slices.Equal(got, []string{"/x/a"}) {
		t.Errorf("got %q", got)
	}
	if got := parseCache(oldCache(), true); len(got) > 0 {
		t.Errorf("in the other byte order: got %q", got)
	}
}

func FuzzParseCache(f *testing.F) {
	f.Add(oldCache(), false)
	f.Add(append([]byte(newMagic+"\x00\x00\x00\x01"), make([]byte, 80)...), true)
	f.Fuzz(func(t *testing.T, data []byte, bigEndian bool) {
		if got := parseCache(data, bigEndian); len(got) > len(data)/oldEntry {
			t.Errorf("%d names from %d bytes", len(got), len(data))
		}
	})
}
