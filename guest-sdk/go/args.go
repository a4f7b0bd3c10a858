package cofferdam

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

type argument struct {
	Name       string `json:"name"`
	isOptional bool
	target     any
}

func newArgument(field taggedField, target any) argument {
	return argument{field.name, field.isOptional || field.Type.Kind() == reflect.Pointer, target}
}

func setArguments(arguments []argument, given map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(arguments, func(known argument) bool { return known.Name == name }) {
			return fmt.Errorf("unknown argument `%s`", name)
		}
	}
	for _, argument := range arguments {
		value := given[argument.Name]
		if value == nil || string(value) == "null" {
			if argument.isOptional {
				continue
			}
			return fmt.Errorf("missing argument `%s`", argument.Name)
		}
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(argument.target); err != nil {
			return fmt.Errorf("bad argument `%s`: %s", argument.Name, strings.TrimPrefix(err.Error(), "json: "))
		}
	}
	return nil
}
