package cofferdam

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"cofferdam/internal/abi"
)

// slots are values of one type at even steps in memory, such as one field of each struct in a slice.
type slots struct {
	first  unsafe.Pointer
	count  int
	stride uintptr
}

func slotsOf[T any](values []T) slots {
	return slots{unsafe.Pointer(unsafe.SliceData(values)), len(values), unsafe.Sizeof(values[0])}
}

func one(value unsafe.Pointer) slots {
	return slots{value, 1, 0}
}

func (s slots) at(index int) unsafe.Pointer {
	return unsafe.Add(s.first, uintptr(index)*s.stride)
}

func (s slots) field(offset uintptr) slots {
	if s.count == 0 {
		return slots{}
	}
	return slots{unsafe.Add(s.first, offset), s.count, s.stride}
}

// decodeAll reuses the memory of values.
func decodeAll[T any](c *codec, buffers [][]byte, count int, values []T) []T {
	values = slices.Grow(values[:0], count)[:count]
	c.decode(buffers, slotsOf(values))
	return values
}

// load reads a buffer as little-endian numbers, which Wasm's are, and which need not be aligned there.
func load[T any](buffer []byte, index int) T {
	var value T
	size := int(unsafe.Sizeof(value))
	return *(*T)(unsafe.Pointer(&buffer[index*size:][:size][0]))
}

func bytesOf[T any](values []T) []byte {
	all := slotsOf(values)
	return unsafe.Slice((*byte)(all.first), uintptr(all.count)*all.stride)
}

func offset(offsets []byte, index int) int {
	return int(*(*int32)(unsafe.Pointer((*[4]byte)(offsets[4*index:]))))
}

func bit(bits []byte, index int) bool {
	return bits[index>>3]>>(index&7)&1 == 1
}

func isPresent(validity []byte, index int) bool {
	return len(validity) == 0 || bit(validity, index)
}

// buffer is one of a column's buffers, as it is written.
type buffer struct {
	data []byte
	bits int
}

func (b *buffer) clear() {
	b.data, b.bits = b.data[:0], 0
}

// extend adds size bytes for the caller to fill in.
func (b *buffer) extend(size int) []byte {
	start := len(b.data)
	if cap(b.data)-start < size {
		b.data = slices.Grow(b.data, max(size, start))
	}
	b.data = b.data[:start+size]
	return b.data[start:]
}

func (b *buffer) pushBit(isSet bool) {
	if b.bits&7 == 0 {
		b.data = append(b.data, 0)
	}
	if isSet {
		b.data[len(b.data)-1] |= 1 << (b.bits & 7)
	}
	b.bits++
}

func (b *buffer) pushOffset(offset int) {
	b.data = binary.LittleEndian.AppendUint32(b.data, uint32(offset))
}

// lastOffset writes the first offset if there is none yet.
func (b *buffer) lastOffset() int {
	if len(b.data) == 0 {
		b.pushOffset(0)
	}
	return offset(b.data, len(b.data)/4-1)
}

// column gathers encoded values. After an error it is of no use until it is cleared.
type column struct {
	codec   *codec
	buffers []buffer
	rows    int
	err     error
}

func newColumn(c *codec) column {
	return column{codec: c, buffers: make([]buffer, c.wire.bufferCount())}
}

func (c *column) append(values slots) {
	if c.err == nil {
		c.err = c.codec.encode(c.buffers, values)
		c.rows += values.count
	}
}

func (c *column) clear() {
	for index := range c.buffers {
		c.buffers[index].clear()
	}
	c.rows, c.err = 0, nil
}

func (c *column) part(label string) abi.Part {
	buffers := make([][]byte, len(c.buffers))
	for index, buffer := range c.buffers {
		buffers[index] = buffer.data
	}
	return abi.Part{Label: label, Rows: c.rows, Buffers: buffers}
}
