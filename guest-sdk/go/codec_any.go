package cofferdam

import "fmt"

// anyCodec is for a T that the pipeline knows as `any`.
func anyCodec[T any](convert func(any) T) *codec {
	return &codec{
		wire:      dataType{Type: "any", Nullable: true},
		isMutable: true,
		decode: func(in [][]byte, values slots) {
			data := string(in[2])
			for index := range values.count {
				var value any
				cbor := cborReader(data[offset(in[1], index):offset(in[1], index+1)])
				if cbor != "" && isPresent(in[0], index) {
					value = cbor.value()
				}
				*(*T)(values.at(index)) = convert(value)
			}
		},
		encode: func(out []buffer, values slots) error {
			out[1].lastOffset()
			for index := range values.count {
				if err := (*cborWriter)(&out[2].data).value(*(*T)(values.at(index)), 0); err != nil {
					return err
				}
				out[1].pushOffset(len(out[2].data))
			}
			return nil
		},
	}
}

func asObject(value any) Object {
	object, ok := value.(Object)
	if !ok && value != nil {
		panic(fmt.Sprintf("a cofferdam.Object cannot hold a value of type %T", value))
	}
	return object
}
