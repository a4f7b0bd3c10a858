package cofferdam

import (
	"errors"
	"fmt"
	"reflect"
	"time"
)

// codec moves values of one Go type to and from a column. Reflection builds it once; it then works through pointers,
// a column at a time. Each side is given the buffers from the column's first onwards.
type codec struct {
	wire dataType
	// isMutable is true if a copy of a value shares memory that its owner may change.
	isMutable bool
	// decode overwrites the values. Nothing that it makes points into the buffers.
	decode func(in [][]byte, values slots)
	// encode appends the values. Even with none, it leaves every buffer well formed.
	encode func(out []buffer, values slots) error
}

const maxTypeDepth = 32

var errTooDeep = errors.New("the type holds itself, or nests more than 32 deep")

func codecFor(t reflect.Type, options tag) (*codec, error) {
	return nestedCodec(t, options, 0)
}

func nestedCodec(t reflect.Type, options tag, depth int) (*codec, error) {
	if depth > maxTypeDepth {
		return nil, errTooDeep
	}
	// A scale reaches the decimals inside a list or a map, but "nullable" is about the field itself.
	inner := tag{scale: options.scale}
	if t.Kind() == reflect.Pointer {
		if t.Elem().Kind() == reflect.Pointer {
			return nil, fmt.Errorf("%v is not a row type; one pointer makes a value nullable", t)
		}
		element, err := nestedCodec(t.Elem(), inner, depth)
		if err != nil {
			return nil, err
		}
		return pointerCodec(t, element), nil
	}
	c, err := plainCodec(t, inner, depth)
	switch {
	case err != nil || !options.isNullable || c.wire.Nullable:
		return c, err
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return nilCodec(t, c), nil
	}
	return nil, fmt.Errorf("%v cannot be nil; use *%v in place of the option \"nullable\"", t, t)
}

func plainCodec(t reflect.Type, options tag, depth int) (*codec, error) {
	switch {
	case t == reflect.TypeFor[Date]():
		return numberCodec[int32]("date"), nil
	case t == reflect.TypeFor[Object]():
		return anyCodec(asObject), nil
	case t == reflect.TypeFor[any]():
		return anyCodec(func(value any) any { return value }), nil
	case t == reflect.TypeFor[Decimal]() && options.scale == nil:
		return nil, errors.New("a Decimal needs a field with a tag such as `cofferdam:\",scale=2\"`")
	case t == reflect.TypeFor[Decimal]():
		return decimalCodec(*options.scale), nil
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return timeCodec(), nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return boolCodec(), nil
	case reflect.Int, reflect.Int32, reflect.Int64:
		if t.Size() == 4 {
			return numberCodec[int32]("int32"), nil
		}
		return numberCodec[int64]("int64"), nil
	case reflect.Float32:
		return numberCodec[int32]("float32"), nil
	case reflect.Float64:
		return numberCodec[int64]("float64"), nil
	case reflect.String:
		return &codec{wire: dataType{Type: "string"}, decode: decodeStrings, encode: encodeStrings}, nil
	case reflect.Struct:
		return structCodec(t, depth)
	case reflect.Map:
		return mapCodec(t, options, depth)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &codec{dataType{Type: "bytes"}, true, decodeBytes, encodeStrings}, nil
		}
		return sliceCodec(t, options, depth)
	}
	return nil, fmt.Errorf("%v is not a row type", t)
}

func structCodec(t reflect.Type, depth int) (*codec, error) {
	type member struct {
		*codec
		name        string
		offset      uintptr
		firstBuffer int
	}
	fields, err := taggedFields(t)
	if err != nil {
		return nil, err
	}
	c := &codec{wire: dataType{Type: "struct"}}
	members := make([]member, len(fields))
	for index, field := range fields {
		inner, err := nestedCodec(field.Type, field.tag, depth+1)
		if err == errTooDeep {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		members[index] = member{inner, field.name, field.Offset, c.wire.bufferCount()}
		if field.Type.Size() == 0 {
			// Its own offset may lie past the end of the struct.
			members[index].offset = 0
		}
		c.wire.Fields = append(c.wire.Fields, inner.wire)
		c.wire.Fields[index].Name = field.name
		c.isMutable = c.isMutable || inner.isMutable
	}
	c.decode = func(in [][]byte, values slots) {
		for _, m := range members {
			m.decode(in[m.firstBuffer:], values.field(m.offset))
		}
	}
	c.encode = func(out []buffer, values slots) error {
		for _, m := range members {
			if err := m.encode(out[m.firstBuffer:], values.field(m.offset)); err != nil {
				return fmt.Errorf("field `%s`: %w", m.name, err)
			}
		}
		return nil
	}
	return c, nil
}
