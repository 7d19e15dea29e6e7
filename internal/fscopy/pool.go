package fscopy

import (
	"runtime"
	"sync"
)

// A batch is mostly from one directory, so workers seldom wait for the same directory's lock.
const (
	batchFiles = 128
	batchBytes = 4 << 20
	maxWorkers = 8
)

// pool writes new files on all cores while the walk goes on. One goroutine feeds it.
type pool struct {
	batch   []func()
	bytes   int64
	slots   chan struct{}
	running sync.WaitGroup
}

func (p *pool) add(size int64, job func()) {
	p.batch = append(p.batch, job)
	p.bytes += size
	if len(p.batch) < batchFiles && p.bytes < batchBytes {
		return
	}
	if p.slots == nil {
		p.slots = make(chan struct{}, min(runtime.GOMAXPROCS(0), maxWorkers))
	}
	p.slots <- struct{}{}
	batch := p.take()
	p.running.Go(func() {
		runAll(batch)
		<-p.slots
	})
}

// wait returns when every job has run.
func (p *pool) wait() {
	runAll(p.take())
	p.running.Wait()
}

func (p *pool) take() (batch []func()) {
	batch, p.batch, p.bytes = p.batch, nil, 0
	return batch
}

func runAll(jobs []func()) {
	for _, job := range jobs {
		job()
	}
}
