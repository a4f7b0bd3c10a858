package tests

import (
	"strings"
	"testing"

	"cofferdam"
)

// join refuses an empty word, and accumulators that start alike or still have a field that is not encoded.
type join struct{}

type words struct {
	parts []string
	added int `cofferdam:"-"`
}

func (join) AddInput(all *words, word string) error {
	if word == "" {
		return cofferdam.Errorf("Empty", "no word")
	}
	all.parts, all.added = append(all.parts, word), all.added+1
	return nil
}

func (join) Merge(all *words, other words) error {
	if all.parts[0] == other.parts[0] || all.added > 0 {
		panic("repeated")
	}
	all.parts, all.added = append(all.parts, other.parts...), 1
	return nil
}

func (join) Extract(all words) (string, error) {
	return strings.Join(all.parts, "+"), nil
}

func TestAccumulatorsLastThroughAddMergeAndExtract(t *testing.T) {
	cofferdam.Combine(t.Name(), join{})
	setUp(t, "")
	long := strings.Repeat("x", 200)
	offsets := ints(0, 1, 1, 2, 3, 4, 204, 205, 206)
	added := call("add", column("groups", 6, nil, ints(0, 3, 4, 5, 6, 7, 8), nil, offsets, []byte("abcc"+long+"de")))
	expect(t, rowErrors(t, added), []string{"1|no word|Empty|combine_test.go:20"})

	groups := append(buffers{nil, ints(0, 2, 4, 6)}, find(t, added, "accumulators").Buffers...)
	merged := call("merge", column("groups", 3, groups...))
	extracted := call("extract", find(t, merged, "accumulators"))
	expectPart(t, extracted, "out:", 3, nil, ints(0, 5, 207, 210), []byte("a+b+cc+"+long+"d+e"))
}

func TestAGroupThatFailsToMergeKeepsItsSlot(t *testing.T) {
	cofferdam.Combine(t.Name(), join{})
	setUp(t, "")
	added := call("add", column("groups", 3, nil, ints(0, 1, 2, 3), nil, ints(0, 1, 2, 3), []byte("aab")))
	groups := append(buffers{nil, ints(0, 2, 3)}, find(t, added, "accumulators").Buffers...)
	merged := call("merge", column("groups", 2, groups...))
	expect(t, rowErrors(t, merged), []string{"0|repeated|panic|combine_test.go:28"})
	slots := find(t, merged, "accumulators").Buffers
	expect(t, slots[1], ints(0, 0, int32(len(slots[2]))))
}
