package abi

import "unsafe"

type loweredPart struct {
	label   span
	rows    uint32
	buffers span
}

// returned is what the host reads after an export returns. The collector cannot see through a span, so roots keeps
// the memory alive.
var returned struct {
	value span
	roots []any
}

func lower[T any](slice []T) span {
	returned.roots = append(returned.roots, slice)
	return spanOf(slice)
}

//go:wasmexport cofferdam:function/guest@1.0.0#describe
func describe() unsafe.Pointer {
	returned.value = lower([]byte(Describe()))
	return unsafe.Pointer(&returned.value)
}

//go:wasmexport cofferdam:function/guest@1.0.0#call
func call(operation, operationLength, parts, partCount uint32) unsafe.Pointer {
	clear(returned.roots)
	returned.roots = returned.roots[:0]

	request := make([]Part, partCount)
	for index, part := range items[loweredPart](span{parts, partCount}) {
		buffers := make([][]byte, part.buffers.length)
		for at, buffer := range items[span](part.buffers) {
			buffers[at] = items[byte](buffer)
		}
		request[index] = Part{string(items[byte](part.label)), int(part.rows), buffers}
	}

	reply := Call(string(items[byte](span{operation, operationLength})), request)

	lowered := make([]loweredPart, len(reply))
	for index, part := range reply {
		buffers := make([]span, len(part.Buffers))
		for at, buffer := range part.Buffers {
			buffers[at] = lower(buffer)
		}
		lowered[index] = loweredPart{lower([]byte(part.Label)), uint32(part.Rows), lower(buffers)}
	}
	returned.value = lower(lowered)
	clear(used[:])
	return unsafe.Pointer(&returned.value)
}
