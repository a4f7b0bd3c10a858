// These tests stand in for the host, and check the SDK's side of the ABI byte by byte.
package tests

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cofferdam/internal/abi"
)

type buffers = [][]byte

func numbers[T int32 | int64 | float64](values ...T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func ints(values ...int32) []byte { return numbers(values...) }

func longs(values ...int64) []byte { return numbers(values...) }

func column(label string, rows int, data ...[]byte) abi.Part {
	return abi.Part{Label: label, Rows: rows, Buffers: data}
}

// configure runs `bind` or `setup` on the function that is named after the test.
func configure(t *testing.T, operation, moreConfig string) []abi.Part {
	config := fmt.Sprintf(`{"function": %q %s}`, t.Name(), moreConfig)
	return abi.Call(operation, []abi.Part{column("config", 0, []byte(config))})
}

func setUp(t *testing.T, moreConfig string) {
	t.Helper()
	if reply := configure(t, "setup", moreConfig); len(reply) > 0 {
		t.Fatalf("setup failed: %s", reply[0].Buffers[0])
	}
}

// call copies the reply, as the host does.
func call(operation string, request ...abi.Part) []abi.Part {
	reply := abi.Call(operation, request)
	for index, part := range reply {
		reply[index].Buffers = make(buffers, len(part.Buffers))
		for at, buffer := range part.Buffers {
			reply[index].Buffers[at] = slices.Clone(buffer)
		}
	}
	return reply
}

func find(t *testing.T, reply []abi.Part, label string) abi.Part {
	t.Helper()
	index := slices.IndexFunc(reply, func(part abi.Part) bool { return part.Label == label })
	if index < 0 {
		t.Fatalf("there is no part %q in %+v", label, reply)
	}
	return reply[index]
}

func expectPart(t *testing.T, reply []abi.Part, label string, rows int, want ...[]byte) {
	t.Helper()
	if got := find(t, reply, label); got.Rows != rows || !slices.EqualFunc(got.Buffers, want, slices.Equal) {
		t.Errorf("%s has %d rows in %v, not %d in %v", label, got.Rows, got.Buffers, rows, want)
	}
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func failure(t *testing.T, reply []abi.Part) string {
	t.Helper()
	var document struct{ Message string }
	if err := json.Unmarshal(find(t, reply, "failure").Buffers[0], &document); err != nil {
		t.Fatal(err)
	}
	return document.Message
}

// rowErrors gives each as "index|message|class|stack", without the folder and the package in the stack's first line.
func rowErrors(t *testing.T, reply []abi.Part) []string {
	t.Helper()
	part := find(t, reply, "errors")
	number := func(buffer, index int) uint32 { return binary.LittleEndian.Uint32(part.Buffers[buffer][4*index:]) }
	lines := make([]string, part.Rows)
	for row := range lines {
		text := func(offsets int) string {
			return string(part.Buffers[offsets+1][number(offsets, row):number(offsets, row+1)])
		}
		place, _, _ := strings.Cut(text(10), " in ")
		lines[row] = fmt.Sprintf("%d|%s|%s|%s", number(2, row), text(4), text(7), path.Base(place))
	}
	return lines
}
