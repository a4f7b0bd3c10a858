package cofferdam

import (
	"time"

	"cofferdam/internal/abi"
)

// processor runs the operation `process`: one bundle of rows.
type processor[In any] struct {
	*instance
	step   func(In) error
	source code
	// rows is used again by each bundle.
	rows []In
}

func (p *processor[In]) process(r request) ([]abi.Part, error) {
	input := r.require("rows")
	declared := input.Buffers
	if p.kept != nil {
		declared = p.kept.declaredInput(input)
	}
	p.rows = decodeAll(p.inputCodec, declared, input.Rows, p.rows)

	step := p.step
	if p.eventTime != nil || p.outputTime != nil {
		step = p.stepWithTimes(r)
	}
	if err := runHook(p.instance, startHook.StartBundle); err != nil {
		return nil, err
	}
	each(p.instance, p.rows, 0, p.source, step)
	clear(p.rows)
	p.setTimes(EventTime{})
	if err := runHook(p.instance, finishHook.FinishBundle); err != nil {
		return nil, err
	}

	var reply []abi.Part
	for index, port := range p.ports {
		parts, err := port.parts()
		if err != nil {
			return nil, err
		}
		if index == 0 && p.kept != nil {
			parts[0].Buffers = p.kept.join(input, parts[0], port.parents)
		}
		reply = append(reply, parts...)
	}
	return reply, nil
}

func (p *processor[In]) stepWithTimes(r request) func(In) error {
	var times [][]byte
	if p.eventTime != nil {
		times = r.require("timestamps").Buffers
	}
	return func(row In) error {
		var current EventTime
		if times != nil && isPresent(times[0], p.item) {
			current = EventTime{time.UnixMicro(load[int64](times[1], p.item)).UTC(), true}
		}
		p.setTimes(current)
		return p.step(row)
	}
}

func (in *instance) setTimes(current EventTime) {
	if in.eventTime != nil {
		*in.eventTime = current
	}
	if in.outputTime != nil {
		*in.outputTime = OutputTime{}
	}
}
