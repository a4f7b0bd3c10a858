package cofferdam

import (
	"slices"
	"time"
)

// Date is a day, counted from 1970-01-01.
type Date int32

const secondsPerDay = 24 * 60 * 60

// DateOf is the day of t, in t's own location.
func DateOf(t time.Time) Date {
	year, month, day := t.Date()
	return Date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// Time is the start of the day, in UTC.
func (d Date) Time() time.Time {
	return time.Unix(int64(d)*secondsPerDay, 0).UTC()
}

func (d Date) String() string {
	return d.Time().Format(time.DateOnly)
}

// Entry is a key and its value.
type Entry[K, V any] struct {
	Key   K
	Value V
}

// Entries is the pipeline's `map`, for when the order matters or a Go map cannot have such keys.
type Entries[K, V any] []Entry[K, V]

func (Entries[K, V]) isEntries() {}

// Object is a map or a struct inside an `any`, with its entries in order. As a function's input or output it is an
// open row. A nil Object is null.
//
// The other values in an `any` are nil, bool, int64, float64, string, []byte, [time.Time], [Date], [Decimal] and []any.
// A result may also hold other numbers, slices, maps and pointers.
type Object []Entry[any, any]

// Get is the value under a key, or nil.
func (o Object) Get(key any) any {
	if index := o.index(key); index >= 0 {
		return o[index].Value
	}
	return nil
}

// Set replaces the value under a key, or adds it at the end.
func (o *Object) Set(key, value any) {
	if index := o.index(key); index >= 0 {
		(*o)[index].Value = value
	} else {
		*o = append(*o, Entry[any, any]{key, value})
	}
}

// Delete removes a key, if it is there.
func (o *Object) Delete(key any) {
	if index := o.index(key); index >= 0 {
		*o = slices.Delete(*o, index, index+1)
	}
}

func (o Object) index(key any) int {
	return slices.IndexFunc(o, func(entry Entry[any, any]) bool { return entry.Key == key })
}
