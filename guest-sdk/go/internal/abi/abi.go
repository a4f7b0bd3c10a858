// Package abi is the WIT's interfaces in Go: the canonical ABI under wasip1, and a stand-in for the host elsewhere.
package abi

// Part is one labelled piece of a request or a reply: a column of values, or a JSON document.
type Part struct {
	Label   string
	Rows    int
	Buffers [][]byte
}

// Describe and Call are the component's exports, which the SDK fills in. A request's memory is used again by the next
// call, and a reply need last no longer than that.
var (
	Describe func() string
	Call     func(operation string, request []Part) []Part
)
