package cofferdam

import (
	"time"
	"unsafe"
)

// numberCodec copies bits, so it serves any type of T's width.
func numberCodec[T int32 | int64](name string) *codec {
	size := int(unsafe.Sizeof(T(0)))
	return &codec{
		wire: dataType{Type: name},
		decode: func(in [][]byte, values slots) {
			copyNumbers[T](values, packed[T](in[1], values.count))
		},
		encode: func(out []buffer, values slots) error {
			copyNumbers[T](packed[T](out[1].extend(values.count*size), values.count), values)
			return nil
		},
	}
}

func packed[T int32 | int64](buffer []byte, count int) slots {
	size := unsafe.Sizeof(T(0))
	return slots{unsafe.Pointer(unsafe.SliceData(buffer[:uintptr(count)*size])), count, size}
}

func copyNumbers[T int32 | int64](to, from slots) {
	for index := range uintptr(to.count) {
		*(*T)(unsafe.Add(to.first, index*to.stride)) = *(*T)(unsafe.Add(from.first, index*from.stride))
	}
}

func boolCodec() *codec {
	return &codec{
		wire: dataType{Type: "bool"},
		decode: func(in [][]byte, values slots) {
			for index := range values.count {
				*(*bool)(values.at(index)) = bit(in[1], index)
			}
		},
		encode: func(out []buffer, values slots) error {
			for index := range values.count {
				out[1].pushBit(*(*bool)(values.at(index)))
			}
			return nil
		},
	}
}

// fixedCodec is for a type that is converted to a Wire of fixed width.
func fixedCodec[T, Wire any](wire dataType, read func(Wire) T, write func(T) (Wire, error)) *codec {
	return &codec{
		wire: wire,
		decode: func(in [][]byte, values slots) {
			for index := range values.count {
				*(*T)(values.at(index)) = read(load[Wire](in[1], index))
			}
		},
		encode: func(out []buffer, values slots) error {
			for index := range values.count {
				converted, err := write(*(*T)(values.at(index)))
				if err != nil {
					return err
				}
				*(*Wire)(unsafe.Pointer(&out[1].extend(int(unsafe.Sizeof(converted)))[0])) = converted
			}
			return nil
		},
	}
}

func timeCodec() *codec {
	return fixedCodec(dataType{Type: "timestamp"},
		func(micros int64) time.Time { return time.UnixMicro(micros).UTC() },
		func(t time.Time) (int64, error) { return t.UnixMicro(), nil })
}

func decimalCodec(scale int) *codec {
	return fixedCodec(dataType{Type: "decimal", Scale: &scale},
		func(units int128) Decimal { return Decimal{units, scale} },
		func(d Decimal) (int128, error) {
			d, err := d.Rescale(scale)
			return d.units, err
		})
}

// decodeStrings makes one copy of a column's data, which its values share.
func decodeStrings(in [][]byte, values slots) {
	offsets, data, start := in[1], string(in[2]), 0
	for index := range values.count {
		end := offset(offsets, index+1)
		*(*string)(values.at(index)), start = data[start:end], end
	}
}

func decodeBytes(in [][]byte, values slots) {
	data := append([]byte{}, in[2]...)
	for index := range values.count {
		end := offset(in[1], index+1)
		*(*[]byte)(values.at(index)) = data[offset(in[1], index):end:end]
	}
}

// encodeStrings serves byte slices too.
func encodeStrings(out []buffer, values slots) error {
	data := out[2].extend(encodeLengths(&out[1], values))
	for index := range values.count {
		data = data[copy(data, *(*string)(values.at(index))):]
	}
	return nil
}

// encodeLengths writes the offsets of strings or slices, which both start with a pointer and a length. It returns the
// sum of the lengths.
func encodeLengths(offsets *buffer, values slots) int {
	start := offsets.lastOffset()
	end, ends := start, packed[int32](offsets.extend(4*values.count), values.count)
	for index := range values.count {
		end += len(*(*string)(values.at(index)))
		*(*int32)(ends.at(index)) = int32(end)
	}
	return end - start
}
