package registry

import "sync"

// syncMap is a typed map for many goroutines. The zero value is empty and ready.
type syncMap[K comparable, V any] struct{ entries sync.Map }

func (m *syncMap[K, V]) get(key K) (V, bool) {
	stored, _ := m.entries.Load(key)
	value, found := stored.(V)
	return value, found
}

func (m *syncMap[K, V]) set(key K, value V) { m.entries.Store(key, value) }

// ensure returns the key's value, which is initial if it had none.
func (m *syncMap[K, V]) ensure(key K, initial V) V {
	stored, _ := m.entries.LoadOrStore(key, initial)
	return stored.(V)
}

func (m *syncMap[K, V]) keys() (keys []K) {
	for key := range m.entries.Range {
		keys = append(keys, key.(K))
	}
	return keys
}
