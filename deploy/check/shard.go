package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Shard is one of several jobs that share the images out. The zero value takes them all.
type Shard struct{ index, count int }

// ParseShard reads I/N. Shard 0 is shard N, so that jobs may count from 0 or from 1.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || count < 1 || index < 0 || index > count {
		return Shard{}, fmt.Errorf("shard %q is not I/N with I from 1 to N, or from 0 to N-1", text)
	}
	return Shard{(index + count - 1) % count, count}, nil
}

func (s Shard) isFirst() bool { return s.index == 0 }

// pick deals by sorted reference, so that the order of the files does not matter.
func (s Shard) pick(subjects []*subject) (picked []*subject) {
	if s.count == 0 {
		return subjects
	}
	slices.SortFunc(subjects, func(a, b *subject) int { return strings.Compare(a.reference, b.reference) })
	for i := s.index; i < len(subjects); i += s.count {
		picked = append(picked, subjects[i])
	}
	return picked
}
