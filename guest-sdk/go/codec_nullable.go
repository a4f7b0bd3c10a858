package cofferdam

import (
	"reflect"
	"unsafe"
)

// newSlots makes zeroed values, and one to spare so that there is an address after the last.
func newSlots(sliceType reflect.Type, count int) slots {
	return slots{reflect.MakeSlice(sliceType, count+1, count+1).UnsafePointer(), count, sliceType.Elem().Size()}
}

func nullable(inner *codec) *codec {
	c := &codec{wire: inner.wire, isMutable: true}
	c.wire.Nullable = true
	return c
}

func pointerCodec(t reflect.Type, element *codec) *codec {
	sliceType, zero := reflect.SliceOf(t.Elem()), reflect.New(t.Elem()).UnsafePointer()
	c := nullable(element)
	c.decode = func(in [][]byte, values slots) {
		targets := newSlots(sliceType, values.count)
		element.decode(in, targets)
		for index := range values.count {
			pointer := (*unsafe.Pointer)(values.at(index))
			if *pointer = nil; isPresent(in[0], index) {
				*pointer = targets.at(index)
			}
		}
	}
	c.encode = func(out []buffer, values slots) error {
		for index := range values.count {
			target := *(*unsafe.Pointer)(values.at(index))
			if out[0].pushBit(target != nil); target == nil {
				target = zero
			}
			if err := element.encode(out, one(target)); err != nil {
				return err
			}
		}
		return element.encode(out, slots{})
	}
	return c
}

// nilCodec is for a slice or a map in which nil is null. Either is nil if its first word is.
func nilCodec(t reflect.Type, inner *codec) *codec {
	c := nullable(inner)
	c.decode = func(in [][]byte, values slots) {
		inner.decode(in, values)
		for index := range values.count {
			if !isPresent(in[0], index) {
				reflect.NewAt(t, values.at(index)).Elem().SetZero()
			}
		}
	}
	c.encode = func(out []buffer, values slots) error {
		for index := range values.count {
			out[0].pushBit(*(*unsafe.Pointer)(values.at(index)) != nil)
		}
		return inner.encode(out, values)
	}
	return c
}
