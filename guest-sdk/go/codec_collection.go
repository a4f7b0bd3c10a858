package cofferdam

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

func sliceCodec(t reflect.Type, options tag, depth int) (*codec, error) {
	element, err := nestedCodec(t.Elem(), options, depth+1)
	if err != nil {
		return nil, err
	}
	c := &codec{wire: dataType{Type: "list", Element: &element.wire}, isMutable: true}
	first, size := 2, t.Elem().Size()
	if t.Implements(reflect.TypeFor[interface{ isEntries() }]()) {
		// Entries have no validity buffer. A struct's codec never touches its own, so the offsets can stand in for it.
		c.wire, first = dataType{Type: "map", Key: &element.wire.Fields[0], Value: &element.wire.Fields[1]}, 1
	}
	c.decode = func(in [][]byte, values slots) {
		items := newSlots(t, offset(in[1], values.count))
		element.decode(in[first:], items)
		for index := range values.count {
			start := offset(in[1], index)
			length := offset(in[1], index+1) - start
			*(*sliceHeader)(values.at(index)) = sliceHeader{items.at(start), length, length}
		}
	}
	c.encode = func(out []buffer, values slots) error {
		encodeLengths(&out[1], values)
		if values.count == 0 {
			return element.encode(out[first:], slots{})
		}
		for index := range values.count {
			slice := (*sliceHeader)(values.at(index))
			if err := element.encode(out[first:], slots{slice.data, slice.length, size}); err != nil {
				return err
			}
		}
		return nil
	}
	return c, nil
}

func mapCodec(t reflect.Type, options tag, depth int) (*codec, error) {
	key, err := nestedCodec(t.Key(), options, depth+1)
	if err != nil {
		return nil, err
	}
	value, err := nestedCodec(t.Elem(), options, depth+1)
	if err != nil {
		return nil, err
	}
	c := &codec{wire: dataType{Type: "map", Key: &key.wire, Value: &value.wire}, isMutable: true}
	keysType, itemsType, firstOfValues := reflect.SliceOf(t.Key()), reflect.SliceOf(t.Elem()), 2+key.wire.bufferCount()
	c.decode = func(in [][]byte, values slots) {
		total := offset(in[1], values.count)
		keys, items := reflect.MakeSlice(keysType, total, total), reflect.MakeSlice(itemsType, total, total)
		key.decode(in[2:], slots{keys.UnsafePointer(), total, t.Key().Size()})
		value.decode(in[firstOfValues:], slots{items.UnsafePointer(), total, t.Elem().Size()})
		for index := range values.count {
			start, end := offset(in[1], index), offset(in[1], index+1)
			entries := reflect.MakeMapWithSize(t, end-start)
			for at := start; at < end; at++ {
				entries.SetMapIndex(keys.Index(at), items.Index(at))
			}
			*(*unsafe.Pointer)(values.at(index)) = entries.UnsafePointer()
		}
	}
	c.encode = func(out []buffer, values slots) error {
		end := out[1].lastOffset()
		keys, items := reflect.MakeSlice(keysType, 0, 0), reflect.MakeSlice(itemsType, 0, 0)
		for index := range values.count {
			for _, entry := range sortedEntries(reflect.NewAt(t, values.at(index)).Elem()) {
				keys, items = reflect.Append(keys, entry.Key), reflect.Append(items, entry.Value)
			}
			out[1].pushOffset(end + keys.Len())
		}
		return cmp.Or(
			key.encode(out[2:], slots{keys.UnsafePointer(), keys.Len(), t.Key().Size()}),
			value.encode(out[firstOfValues:], slots{items.UnsafePointer(), items.Len(), t.Elem().Size()}),
		)
	}
	return c, nil
}

// sortedEntries gives equal maps equal encodings, which Go's random order would not.
func sortedEntries(entries reflect.Value) []Entry[reflect.Value, reflect.Value] {
	sorted := make([]Entry[reflect.Value, reflect.Value], 0, entries.Len())
	for next := entries.MapRange(); next.Next(); {
		sorted = append(sorted, Entry[reflect.Value, reflect.Value]{next.Key(), next.Value()})
	}
	slices.SortFunc(sorted, func(a, b Entry[reflect.Value, reflect.Value]) int {
		switch {
		case a.Key.Kind() == reflect.String:
			return cmp.Compare(a.Key.String(), b.Key.String())
		case a.Key.CanInt():
			return cmp.Compare(a.Key.Int(), b.Key.Int())
		case a.Key.CanFloat():
			return cmp.Compare(a.Key.Float(), b.Key.Float())
		}
		return cmp.Compare(fmt.Sprintf("%#v", a.Key), fmt.Sprintf("%#v", b.Key))
	})
	return sorted
}
