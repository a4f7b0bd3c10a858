package cofferdam

import (
	"fmt"

	"cofferdam/internal/abi"
)

// port gathers what one output gives in a call.
type port struct {
	instance *instance
	tag      string
	outlet   outlet
	values   column
	parents  []int32
	times    []OutputTime
	// needsEachValue is false if values can wait in the outlet, with nothing noted about each.
	needsEachValue bool
}

func (in *instance) openPort(tag string, output outlet, values *codec) {
	needsEachValue := !in.isOneToOne() || in.keepsFields || in.outputTime != nil || values.isMutable
	p := &port{instance: in, tag: tag, outlet: output, values: newColumn(values), needsEachValue: needsEachValue}
	output.connect(p)
	in.ports = append(in.ports, p)
}

func (p *port) record(parent int) {
	p.parents = append(p.parents, int32(parent))
	if p.instance.outputTime != nil {
		p.times = append(p.times, *p.instance.outputTime)
	}
}

// clear drops whatever an earlier call left, even one that failed half way.
func (p *port) clear() {
	p.outlet.flush()
	p.values.clear()
	p.parents, p.times = p.parents[:0], p.times[:0]
}

// parts starts with the values.
func (p *port) parts() ([]abi.Part, error) {
	p.outlet.flush()
	if p.values.err != nil {
		return nil, fmt.Errorf("a result cannot be encoded: %w", p.values.err)
	}
	parts := []abi.Part{p.values.part("out:" + p.tag)}
	if !p.instance.isOneToOne() {
		parts = append(parts, abi.Part{
			Label: "parents:" + p.tag, Rows: len(p.parents), Buffers: [][]byte{nil, bytesOf(p.parents)},
		})
	}
	if p.instance.outputTime != nil {
		var validity buffer
		micros := make([]int64, len(p.times))
		for index, stamp := range p.times {
			validity.pushBit(stamp.Valid)
			micros[index] = stamp.Time.UnixMicro()
		}
		parts = append(parts, abi.Part{
			Label: "timestamps:" + p.tag, Rows: len(micros), Buffers: [][]byte{validity.data, bytesOf(micros)},
		})
	}
	return parts, nil
}
