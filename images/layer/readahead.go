package layer

import (
	"io"
	"sync"
)

const (
	blockSize   = 128 << 10
	blocksAhead = 4
)

var blockPool = sync.Pool{New: func() any { return new([blockSize]byte) }}

type block struct {
	buffer *[blockSize]byte
	unread []byte
	err    error
}

// aheadReader decompresses on one core while its reader hashes and indexes on another.
type aheadReader struct {
	blocks  chan block
	stopped chan struct{}
	current block
}

func readAhead(source io.Reader) *aheadReader {
	a := &aheadReader{blocks: make(chan block, blocksAhead), stopped: make(chan struct{})}
	go func() {
		defer close(a.blocks)
		for {
			next := block{buffer: blockPool.Get().(*[blockSize]byte)}
			// Not io.ReadFull, whose error for a short block is also a decompressor's for a cut stream.
			for len(next.unread) < blockSize && next.err == nil {
				var n int
				n, next.err = source.Read(next.buffer[len(next.unread):])
				next.unread = next.buffer[:len(next.unread)+n]
			}
			a.blocks <- next
			select {
			case <-a.stopped:
				return
			default:
				if next.err != nil {
					return
				}
			}
		}
	}()
	return a
}

func (a *aheadReader) Read(p []byte) (int, error) {
	for len(a.current.unread) == 0 {
		if a.current.err != nil {
			return 0, a.current.err
		}
		a.release()
		a.current = <-a.blocks
	}
	n := copy(p, a.current.unread)
	a.current.unread = a.current.unread[n:]
	return n, nil
}

// stop returns once the source is no longer being read.
func (a *aheadReader) stop() {
	close(a.stopped)
	a.release()
	for a.current = range a.blocks {
		a.release()
	}
}

func (a *aheadReader) release() {
	if a.current.buffer != nil {
		blockPool.Put(a.current.buffer)
	}
	a.current = block{}
}
