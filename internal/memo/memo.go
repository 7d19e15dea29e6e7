// Package memo does each piece of work once, however many goroutines ask for it.
package memo

import (
	"context"
	"sync"
)

// Map keeps the successful result for each key. The zero value is empty and ready.
type Map[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool // its caller's context ended, which says nothing about the work
}

// Do returns the key's result, and runs work if there is none. A failure reaches
// those who were waiting for it, and is then forgotten.
func (m *Map[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (value V, err error) {
	for {
		c, first := m.join(key)
		if first {
			if c.value, c.err = work(); c.err != nil {
				c.abandoned = ctx.Err() != nil
				m.mu.Lock()
				delete(m.calls, key)
				m.mu.Unlock()
			}
			close(c.done)
			return c.value, c.err
		}
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		}
	}
}

func (m *Map[K, V]) join(key K) (c *call[V], first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if running, found := m.calls[key]; found {
		return running, false
	}
	if m.calls == nil {
		m.calls = map[K]*call[V]{}
	}
	m.calls[key] = &call[V]{done: make(chan struct{})}
	return m.calls[key], true
}

// Value is Do for work that neither fails nor waits.
func (m *Map[K, V]) Value(key K, work func() V) V {
	value, _ := m.Do(context.Background(), key, func() (V, error) { return work(), nil })
	return value
}

// Run is Do for work that has no result.
func Run[K comparable](ctx context.Context, m *Map[K, struct{}], key K, work func() error) error {
	_, err := m.Do(ctx, key, func() (struct{}, error) { return struct{}{}, work() })
	return err
}
