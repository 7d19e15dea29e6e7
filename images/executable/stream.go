package executable

import (
	"io"
	"sync"
)

// Part is the number of a 64 KiB piece of a file.
type Part int64

const (
	partSize = 64 << 10
	// windowSize is how much of a dynamic file's start is held. Its string and version
	// tables lie there, and only the dynamic segment, near its end, says where.
	windowSize = 8 << 20
	// maxHeld bounds the parts that a file's own offsets can make the stream hold.
	maxHeld = 2 * windowSize / partSize
)

var partPool = sync.Pool{New: func() any { return new([partSize]byte) }}

// stream gives random access to a file that can only be read forwards. It holds the parts that
// are asked for or marked to keep, and records those that are asked for too late.
type stream struct {
	source io.Reader
	size   int64
	next   Part
	wanted map[Part]bool
	held   map[Part]*[partSize]byte
	missed []Part
	err    error
}

func newStream(source io.Reader, size int64, keep []Part) *stream {
	s := &stream{source: source, size: size, wanted: map[Part]bool{}, held: map[Part]*[partSize]byte{}}
	for _, part := range keep {
		s.wanted[part] = true
	}
	return s
}

func (s *stream) release() {
	for _, buffer := range s.held {
		partPool.Put(buffer)
	}
}

// clip shortens a range to the file.
func (s *stream) clip(offset, length uint64) (start, end int64) {
	size := uint64(s.size)
	offset = min(offset, size)
	return int64(offset), int64(offset + min(length, size-offset))
}

// keep marks a range to be held when it goes by.
func (s *stream) keep(offset, length uint64) {
	start, end := s.clip(offset, min(length, windowSize))
	for part := Part(start / partSize); int64(part)*partSize < end; part++ {
		s.wanted[part] = true
	}
}

// read returns a range of at most a few parts, shortened to the file. It is empty if it was missed.
func (s *stream) read(offset, length uint64) []byte {
	s.keep(offset, length)
	start, end := s.clip(offset, length)
	var data []byte
	whole := true
	for at := start; at < end; at = (at/partSize + 1) * partSize {
		part := Part(at / partSize)
		s.advance(part, nil)
		buffer := s.held[part]
		if buffer == nil {
			s.missed, whole = append(s.missed, part), false
			continue
		}
		piece := buffer[at%partSize : min(partSize, end-int64(part)*partSize)]
		if len(piece) == int(end-start) {
			return piece
		}
		data = append(data, piece...)
	}
	if !whole {
		return nil
	}
	return data
}

// search calls find on each part of a range that can still be had, until it returns a position.
// That part is then held, and search returns the position in the file.
func (s *stream) search(offset, length uint64, find func([]byte) int) (position uint64, found bool) {
	start, end := s.clip(offset, length)
	for part := Part(start / partSize); int64(part)*partSize < end && !found && s.err == nil; part++ {
		look := func(content []byte) bool {
			at := find(content)
			position, found = uint64(part)*partSize+uint64(at), at >= 0
			return found
		}
		if buffer := s.held[part]; buffer != nil {
			look(buffer[:s.lengthOf(part)])
		} else {
			s.advance(part, look)
		}
	}
	return position, found
}

// advance reads up to and including a part, and holds that one also if worthHolding says so.
func (s *stream) advance(to Part, worthHolding func([]byte) bool) {
	for ; s.next <= to && s.err == nil; s.next++ {
		buffer := partPool.Get().(*[partSize]byte)
		content := buffer[:s.lengthOf(s.next)]
		_, s.err = io.ReadFull(s.source, content)
		chosen := s.next == to && worthHolding != nil && worthHolding(content)
		if s.err == nil && (chosen || s.wanted[s.next]) && len(s.held) < maxHeld {
			s.held[s.next] = buffer
		} else {
			partPool.Put(buffer)
		}
	}
}

func (s *stream) lengthOf(part Part) int64 { return min(partSize, s.size-int64(part)*partSize) }
