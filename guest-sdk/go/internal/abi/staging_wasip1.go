package abi

import "unsafe"

// The host asks for memory at times when Go's allocator must not run: before the runtime has started, and while the
// guest may call no import, as the garbage collector would to read the clock. So that memory comes from beside the
// heap. The link to the runtime needs the linker's flag -checklinkname=0.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

const firstRegionSize = 256 << 10

// regions hold what the host sends. Each is at least twice as large as the one before, so there cannot be many.
var regions [16]struct{ start, size uint32 }

// position is the first free byte. Putting back an earlier position frees all that came after it.
var position struct{ region, used uint32 }

func stage(size, align uint32) uint32 {
	for ; ; position.region, position.used = position.region+1, 0 {
		region := &regions[position.region]
		if region.size == 0 {
			region.size = max(firstRegionSize<<position.region, size)
			region.start = reserve(region.size)
		}
		if start := (position.used + align - 1) &^ (align - 1); uint64(start)+uint64(size) <= uint64(region.size) {
			position.used = start + size
			return region.start + start
		}
	}
}

func reserve(size uint32) uint32 {
	start := sbrk(uintptr(size))
	if start == nil {
		panic("out of memory")
	}
	return uint32(uintptr(start))
}

//go:wasmexport cabi_realloc
func realloc(old, oldSize, align, size uint32) uint32 {
	address := stage(size, align)
	copy(items[byte](span{address, size}), items[byte](span{old, oldSize}))
	return address
}

// The WASI adapter keeps its stack and its state for good.
//
//go:wasmexport cabi_realloc_adapter
func reallocForAdapter(_, _, _, size uint32) uint32 {
	return reserve(size)
}

// span is a string or a list, as the canonical ABI lays it out.
type span struct{ address, length uint32 }

func items[T any](list span) []T {
	if list.length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, list.address)), list.length)
}

// spanOf does not keep the slice alive.
func spanOf[T any](slice []T) span {
	return span{uint32(uintptr(unsafe.Pointer(unsafe.SliceData(slice)))), uint32(len(slice))}
}
