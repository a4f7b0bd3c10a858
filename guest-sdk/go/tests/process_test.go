//go:build !wasip1

package tests

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"cofferdam"
	"cofferdam/internal/abi"
)

func thisLine() int {
	_, _, line, _ := runtime.Caller(1)
	return line
}

func TestEachFailureHasAClassAndAPlace(t *testing.T) {
	line := thisLine()
	cofferdam.Map(t.Name(), func(n int64) (int64, error) {
		if n == 1 {
			return 0, fmt.Errorf("outer: %w", cofferdam.Errorf("Bad", "cut \xc3"))
		} else if n == 2 {
			return strconv.ParseInt("x", 10, 64)
		}
		return 12 / n, nil
	})
	setUp(t, "")
	reply := call("process", column("rows", 5, nil, longs(3, 0, 1, 2, 4)))
	expectPart(t, reply, "out:", 2, nil, longs(4, 3))
	expect(t, rowErrors(t, reply), []string{
		fmt.Sprint("1|runtime error: integer divide by zero|panic|process_test.go:", line+7),
		fmt.Sprint("2|outer: cut \uFFFD|Bad|process_test.go:", line+3),
		fmt.Sprint(`3|strconv.ParseInt: parsing "x": invalid syntax|strconv.NumError|process_test.go:`, line+1),
	})
}

func TestAnEmittedSliceMayBeReused(t *testing.T) {
	cofferdam.FlatMap(t.Name(), func(count int32, emit func([]byte)) error {
		for scratch := []byte{'a'}; count > 0; count-- {
			emit(scratch)
			scratch[0]++
		}
		return nil
	})
	setUp(t, "")
	reply := call("process", column("rows", 3, nil, ints(2, 0, 1)))
	expectPart(t, reply, "out:", 3, nil, ints(0, 1, 2, 3), []byte("aba"))
	expectPart(t, reply, "parents:", 3, nil, ints(0, 0, 2))
	expectPart(t, call("process", column("rows", 0, nil, nil)), "out:", 0, nil, ints(0), nil)
}

type delay struct {
	Micros     int64
	Note       string `cofferdam:",optional"`
	Total, Out cofferdam.Output[int64]
	Time       cofferdam.EventTime
	NewTime    cofferdam.OutputTime
	sum        int64
	last       cofferdam.Origin
}

func (d *delay) StartBundle() error {
	d.sum = 0
	return nil
}

func (d *delay) Process(n int64) error {
	cofferdam.NewCounter(d.Note).Add(1)
	d.sum, d.last = d.sum+n, d.Out.Origin()
	if d.Time.Valid {
		d.NewTime.Set(d.Time.Time.Add(time.Duration(d.Micros) * time.Microsecond))
	}
	d.Out.Emit(n)
	return nil
}

func (d *delay) FinishBundle() error {
	d.Total.EmitFor(d.last, d.sum)
	return nil
}

func TestADoFnHasTimesTagsCountersAndBundles(t *testing.T) {
	cofferdam.Do(t.Name(), &delay{Note: "rows"})
	setUp(t, `, "args": {"micros": 5}`)
	times := column("timestamps", 2, []byte{0b01}, longs(-7, 0))
	for range 2 {
		reply := call("process", column("rows", 2, nil, longs(1, 2)), times)
		expectPart(t, reply, "out:", 2, nil, longs(1, 2))
		expectPart(t, reply, "timestamps:", 2, []byte{0b01}, longs(-2, time.Time{}.UnixMicro()))
		expectPart(t, reply, "out:total", 1, nil, longs(3))
		expectPart(t, reply, "parents:total", 1, nil, ints(-2))
	}
	expect(t, abi.Counted["rows"], 4)
}

func TestADoFnRunsWithoutAHost(t *testing.T) {
	fn := delay{Micros: 5, Time: cofferdam.EventTime{Time: time.UnixMicro(1), Valid: true}}
	expect(t, fn.Process(4), nil)
	expect(t, fn.FinishBundle(), nil)
	expect(t, fn.Total.Values(), []int64{4})
	expect(t, fn.NewTime.Time.UnixMicro(), 6)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	cofferdam.Do(t.Name(), &delay{})
	for args, want := range map[string]string{
		`{}`:                      "missing argument `micros`",
		`{"micros": 1, "sum": 1}`: "unknown argument `sum`",
		`{"micros": 1.5}`:         "bad argument `micros`: cannot unmarshal number 1.5 into Go value of type int64",
	} {
		expect(t, failure(t, configure(t, "bind", `, "args": `+args)), want)
	}
}

func TestKeptFieldsFollowTheirRows(t *testing.T) {
	cofferdam.Map(t.Name(), func(row struct{ ID int32 }) (struct{ Half, ID int32 }, error) {
		return struct{ Half, ID int32 }{8 / row.ID, -row.ID}, nil
	}, cofferdam.KeepFields())
	setUp(t, `, "input": {"type": "struct", "fields": [
		{"name": "words", "type": "list", "element": {"type": "string"}}, {"name": "id", "type": "int64"}]}`)
	reply := call("process", column("rows", 3, nil,
		[]byte{0b011}, ints(0, 1, 3, 3), nil, ints(0, 1, 2, 3), []byte("abc"), nil, ints(2, 0, 4)))
	expectPart(t, reply, "out:", 2, nil,
		[]byte{0b01}, ints(0, 1, 1), nil, ints(0, 1), []byte("a"), nil, ints(-2, -4), nil, ints(4, 2))
}

func TestAResultThatCannotBeEncodedFailsOnlyItsCall(t *testing.T) {
	cofferdam.Map(t.Name(), func(n int32) (any, error) { return []any{true, struct{}{}}[n], nil })
	setUp(t, "")
	const want = "a result cannot be encoded: an `any` cannot hold a value of type struct {}"
	expect(t, failure(t, call("process", column("rows", 2, nil, ints(1, 0)))), want)
	expectPart(t, call("process", column("rows", 1, nil, ints(0))), "out:", 1, nil, ints(0, 1), []byte{0xf5})
}
