package loader

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// The two formats of ld.so.cache. Before glibc 2.32, ldconfig wrote the new one after the old.
const (
	oldMagic, oldHeader, oldEntry = "ld.so-1.7.0", 16, 12
	newMagic, newHeader, newEntry = "glibc-ld.so.cache1.1", 48, 24

	orderFlagAt, littleFlag, bigFlag = 28, 2, 3
	maxCachedPath                    = 4096
)

// parseCache returns the paths for each library name. As the loader does, it ignores
// a file that is damaged or was written in the other byte order.
func parseCache(data []byte, bigEndian bool) map[string][]string {
	var order binary.ByteOrder = binary.LittleEndian
	ownFlag := byte(littleFlag)
	if bigEndian {
		order, ownFlag = binary.BigEndian, bigFlag
	}
	table := func(countAt, start, entrySize int) []byte {
		end := uint64(start) + uint64(order.Uint32(data[countAt:]))*uint64(entrySize)
		if end > uint64(len(data)) {
			return nil
		}
		return data[start:end]
	}
	if len(data) >= oldHeader && bytes.HasPrefix(data, []byte(oldMagic)) {
		entries := table(oldHeader-4, oldHeader, oldEntry)
		end := oldHeader + len(entries)
		if data = data[end:]; !bytes.HasPrefix(bytes.TrimLeft(data, "\x00"), []byte(newMagic)) {
			return cacheEntries(entries, oldEntry, data, order)
		}
		data = bytes.TrimLeft(data, "\x00")
	}
	if len(data) < newHeader || !bytes.HasPrefix(data, []byte(newMagic)) || data[orderFlagAt]&3 != 0 && data[orderFlagAt]&3 != ownFlag {
		return nil
	}
	return cacheEntries(table(len(newMagic), newHeader, newEntry), newEntry, data, order)
}

func cacheEntries(entries []byte, entrySize int, names []byte, order binary.ByteOrder) map[string][]string {
	all := string(names)
	text := func(field []byte) string {
		start := min(int(order.Uint32(field)), len(names))
		return all[start : start+max(0, bytes.IndexByte(names[start:min(len(names), start+maxCachedPath)], 0))]
	}
	paths := map[string][]string{}
	// Entries for newer CPUs come first in the file. Here the baseline does.
	for _, baseline := range []bool{true, false} {
		for entry := range slices.Chunk(entries, entrySize) {
			if baseline == (entrySize == oldEntry || order.Uint64(entry[16:]) == 0) {
				paths[text(entry[4:])] = append(paths[text(entry[4:])], text(entry[8:]))
			}
		}
	}
	return paths
}
