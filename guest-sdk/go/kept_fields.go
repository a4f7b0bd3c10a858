package cofferdam

import (
	"errors"
	"fmt"
	"slices"

	"cofferdam/internal/abi"
)

// keptFields carries the fields of input rows to the main output. They stay columns, and never become Go values.
type keptFields struct {
	// input and output are what the host is told; the others are what the function declares.
	input, output, ownInput, ownOutput dataType
}

func newKeptFields(offered dataType, in *instance) (*keptFields, error) {
	k := &keptFields{ownInput: in.inputCodec.wire, ownOutput: in.ports[0].values.codec.wire}
	isRow := func(t dataType) bool { return t.Type == "struct" && !t.Nullable }
	if !isRow(k.ownInput) || !isRow(k.ownOutput) || in.accumulator != nil {
		return nil, errors.New("KeepFields is for a map, a flat-map or a DoFn from one struct to another")
	}
	if offered.Type != "struct" {
		const advice = "take open rows as a cofferdam.Object"
		return nil, fmt.Errorf("KeepFields needs rows with typed fields, not `%s`; %s", offered.Type, advice)
	}
	k.input = overlay(offered, k.ownInput)
	k.output = overlay(k.input, k.ownOutput)
	return k, nil
}

func (t dataType) fieldIndex(name string) int {
	return slices.IndexFunc(t.Fields, func(field dataType) bool { return field.Name == name })
}

// overlay has the fields of base, replaced or followed by those of top.
func overlay(base, top dataType) dataType {
	fields := slices.Clone(base.Fields)
	for _, field := range top.Fields {
		if index := base.fieldIndex(field.Name); index >= 0 {
			fields[index] = field
		} else {
			fields = append(fields, field)
		}
	}
	return dataType{Type: "struct", Fields: fields}
}

// fieldBuffers splits a column of structs by field.
func (t dataType) fieldBuffers(buffers [][]byte) map[string][][]byte {
	fields, rest := make(map[string][][]byte, len(t.Fields)), buffers[1:]
	for _, field := range t.Fields {
		count := field.bufferCount()
		fields[field.Name], rest = rest[:count], rest[count:]
	}
	return fields
}

func (k *keptFields) declaredInput(rows abi.Part) [][]byte {
	fields, declared := k.input.fieldBuffers(rows.Buffers), [][]byte{nil}
	for _, field := range k.ownInput.Fields {
		declared = append(declared, fields[field.Name]...)
	}
	return declared
}

func (k *keptFields) join(rows, results abi.Part, parents []int32) [][]byte {
	picked := make([]int, len(parents))
	for index, parent := range parents {
		picked[index] = int(max(parent, -1-parent))
	}
	kept, own, joined := k.input.fieldBuffers(rows.Buffers), k.ownOutput.fieldBuffers(results.Buffers), [][]byte{nil}
	for _, field := range k.output.Fields {
		buffers, isOwn := own[field.Name]
		if !isOwn {
			buffers = pick(field, kept[field.Name], picked)
		}
		joined = append(joined, buffers...)
	}
	return joined
}

// pick makes a column from some rows of another.
func pick(t dataType, in [][]byte, rows []int) [][]byte {
	own, children := t.layout()
	out := make([][]byte, own)
	if len(in[0]) > 0 {
		out[0] = pickBits(in[0], rows)
	}
	switch t.Type {
	case "struct":
	case "bool":
		out[1] = pickBits(in[1], rows)
	case "string", "bytes", "any":
		out[1] = pickRanges(in[1], rows, func(start, end int) { out[2] = append(out[2], in[2][start:end]...) })
	case "list", "map":
		var items []int
		out[1] = pickRanges(in[1], rows, func(start, end int) {
			for item := start; item < end; item++ {
				items = append(items, item)
			}
		})
		rows = items
	default:
		width := widths[t.Type]
		out[1] = make([]byte, 0, width*len(rows))
		for _, row := range rows {
			out[1] = append(out[1], in[1][row*width:][:width]...)
		}
	}
	for _, child := range children {
		out = append(out, pick(child, in[len(out):], rows)...)
	}
	return out
}

var widths = map[string]int{
	"int32": 4, "float32": 4, "date": 4, "int64": 8, "float64": 8, "timestamp": 8, "decimal": 16,
}

func pickBits(bits []byte, rows []int) []byte {
	var picked buffer
	for _, row := range rows {
		picked.pushBit(bit(bits, row))
	}
	return picked.data
}

// pickRanges returns the new offsets.
func pickRanges(offsets []byte, rows []int, visit func(start, end int)) []byte {
	var picked buffer
	total := picked.lastOffset()
	for _, row := range rows {
		start, end := offset(offsets, row), offset(offsets, row+1)
		visit(start, end)
		total += end - start
		picked.pushOffset(total)
	}
	return picked.data
}
