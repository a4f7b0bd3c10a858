package tests

import (
	"encoding/hex"
	"math"
	"testing"
	"time"

	"cofferdam"
)

// echo checks that a column decodes to want, and encodes to the same bytes.
func echo[T any](t *testing.T, want []T, data ...[]byte) {
	t.Helper()
	var got []T
	cofferdam.Map(t.Name(), func(value T) (T, error) {
		got = append(got, value)
		return value, nil
	})
	setUp(t, "")
	reply := call("process", column("rows", len(want), data...))
	expectPart(t, reply, "out:", len(want), data...)
	for _, buffer := range data {
		clear(buffer)
	}
	expect(t, got, want)
}

func TestScalars(t *testing.T) {
	type row struct {
		Flag  bool
		Text  *string
		When  time.Time
		Day   cofferdam.Date
		Price cofferdam.Decimal `cofferdam:",scale=2"`
	}
	want := []row{
		{false, new("é\x00"), time.UnixMicro(-1).UTC(), -1, cofferdam.NewDecimal(-5, 2)},
		{true, nil, time.UnixMicro(1).UTC(), 2, cofferdam.NewDecimal(math.MaxInt64, 2)},
	}
	echo(t, want, nil, nil, []byte{0b10}, []byte{0b01}, ints(0, 3, 3), []byte("é\x00"), nil, longs(-1, 1),
		nil, ints(-1, 2), nil, longs(-5, -1, math.MaxInt64, 0))
}

func TestNilAndEmptyListsDiffer(t *testing.T) {
	type row struct {
		Lists [][]int32 `cofferdam:",nullable"`
	}
	want := []row{{nil}, {[][]int32{}}, {[][]int32{{7, 8}, {}}}}
	echo(t, want, nil, []byte{0b110}, ints(0, 0, 0, 2), nil, ints(0, 2, 2), nil, ints(7, 8))
}

func TestAGoMapIsSorted(t *testing.T) {
	want := []map[int32]bool{{}, {-1: true, 5: false, 10: true}}
	echo(t, want, nil, ints(0, 0, 3), nil, ints(-1, 5, 10), nil, []byte{0b101})
}

func TestEntriesKeepTheirOrder(t *testing.T) {
	want := []cofferdam.Entries[[]byte, int32]{{{Key: []byte("z"), Value: 1}, {Key: []byte("a"), Value: 2}}}
	echo(t, want, nil, ints(0, 2), nil, ints(0, 1, 2), []byte("za"), nil, ints(1, 2))
}

func decimal(t *testing.T, text string) cofferdam.Decimal {
	parsed, err := cofferdam.ParseDecimal(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAny(t *testing.T) {
	for cbor, want := range map[string]any{
		"f6": nil, "f5": true, "17": int64(23), "190100": int64(256), "3b7fffffffffffffff": int64(math.MinInt64),
		"fb3ff8000000000000": 1.5, "62c3a9": "é", "4100": []byte{0}, "d86420": cofferdam.Date(-1),
		"d903e9a20120251a000f423f":     time.UnixMicro(-1).UTC(),
		"c48221c349010000000000000000": decimal(t, "-184467440737095516.17"),
		"a2617a800280":                 cofferdam.Object{{Key: "z", Value: []any{}}, {Key: int64(2), Value: []any{}}},
	} {
		data, _ := hex.DecodeString(cbor)
		t.Run(cbor, func(t *testing.T) { echo(t, []any{want}, nil, ints(0, int32(len(data))), data) })
	}
}

func TestNarrowFloats(t *testing.T) {
	cofferdam.Map(t.Name(), func(value any) (float64, error) { return value.(float64), nil })
	setUp(t, "")
	data, _ := hex.DecodeString("f93e00" + "f9fc00" + "f90001" + "fa3fc00000")
	reply := call("process", column("rows", 4, nil, ints(0, 3, 6, 9, 14), data))
	expectPart(t, reply, "out:", 4, nil, numbers(1.5, math.Inf(-1), math.Ldexp(1, -24), 1.5))
}

func TestDecimalsAreExactOrRefused(t *testing.T) {
	const widest = "-999999999999999999999999999999999999.99"
	expect(t, decimal(t, widest).String(), widest)
	_, err := decimal(t, "1.25").Rescale(1)
	expect(t, err.Error(), "1.25 does not fit a decimal of scale 1")
	for _, text := range []string{"", ".", "1e3", ".-1", "1.2.3", widest + "9"} {
		if parsed, err := cofferdam.ParseDecimal(text); err == nil {
			t.Errorf("%q was read as %v", text, parsed)
		}
	}
}

func TestFieldNames(t *testing.T) {
	type row struct {
		UserID, URLPath, UserIDs, lower bool
		Other                           bool     `cofferdam:"a b"`
		Skipped                         chan int `cofferdam:"-"`
	}
	cofferdam.Filter(t.Name(), func(row) (bool, error) { return true, nil })
	const want = `{"input":{"type":"struct","fields":[{"type":"bool","name":"user_id"},` +
		`{"type":"bool","name":"url_path"},{"type":"bool","name":"user_ids"},{"type":"bool","name":"lower"},` +
		`{"type":"bool","name":"a b"}]},"outputs":[{"tag":"","type":{"type":"bool"}}]}`
	expect(t, string(find(t, configure(t, "bind", ""), "binding").Buffers[0]), want)
}

func refuses[T any](t *testing.T, want string) {
	t.Run(want, func(t *testing.T) {
		cofferdam.Filter(t.Name(), func(T) (bool, error) { return true, nil })
		expect(t, failure(t, configure(t, "bind", "")), "its input: "+want)
	})
}

func TestBadTypesAreRefused(t *testing.T) {
	type chain struct{ Next *chain }
	refuses[chain](t, "the type holds itself, or nests more than 32 deep")
	refuses[struct{ Sizes []uint16 }](t, "field Sizes: uint16 is not a row type")
	refuses[cofferdam.Decimal](t, "a Decimal needs a field with a tag such as `cofferdam:\",scale=2\"`")
	refuses[struct {
		N int `cofferdam:",nullable"`
	}](t, `field N: int cannot be nil; use *int in place of the option "nullable"`)
}
