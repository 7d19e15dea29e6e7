// Package memo does each piece of work once, however many goroutines ask for it.
package memo

import "sync"

// Map remembers results by key. The zero value is ready.
type Map[K comparable, V any] struct {
	slots sync.Map
}

type slot[V any] struct {
	sync.Mutex
	value V
	done  bool
}

// Do returns the key's value, and calls work if there is none yet. A failure is not
// remembered, since its cause may be the end of just one caller's context.
func (m *Map[K, V]) Do(key K, work func() (V, error)) (value V, err error) {
	stored, _ := m.slots.LoadOrStore(key, &slot[V]{})
	s := stored.(*slot[V])
	s.Lock()
	defer s.Unlock()
	if !s.done {
		s.value, err = work()
		s.done = err == nil
	}
	return s.value, err
}
