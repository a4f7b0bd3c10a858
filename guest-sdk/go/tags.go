package cofferdam

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// tag is what a field's name and its `cofferdam` tag say.
type tag struct {
	name                   string
	scale                  *int
	isNullable, isOptional bool
}

type taggedField struct {
	reflect.StructField
	tag
}

func taggedFields(t reflect.Type) ([]taggedField, error) {
	var fields []taggedField
	for field := range t.Fields() {
		text := field.Tag.Get("cofferdam")
		if text == "-" || field.Name == "_" {
			continue
		}
		parsed, err := parseTag(text)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		if parsed.name == "" {
			parsed.name = snakeCase(field.Name)
		}
		fields = append(fields, taggedField{field, parsed})
	}
	return fields, nil
}

func parseTag(text string) (tag, error) {
	words := strings.Split(text, ",")
	parsed := tag{name: words[0]}
	for _, word := range words[1:] {
		switch digits, isScale := strings.CutPrefix(word, "scale="); {
		case word == "nullable":
			parsed.isNullable = true
		case word == "optional":
			parsed.isOptional = true
		case isScale:
			scale, err := strconv.Atoi(digits)
			if err != nil || scale < 0 || scale > maxDigits {
				return tag{}, fmt.Errorf("the scale %q is not from 0 to %d", digits, maxDigits)
			}
			parsed.scale = &scale
		default:
			return tag{}, fmt.Errorf("the tag option %q is not nullable, optional or scale=N", word)
		}
	}
	return parsed, nil
}

// snakeCase keeps an initialism together: UserID is user_id, URLPath is url_path and UserIDs is user_ids.
func snakeCase(name string) string {
	letters := []rune(name)
	var snake []rune
	for at, letter := range letters {
		if at > 0 && unicode.IsUpper(letter) && letters[at-1] != '_' {
			rest := letters[at+1:]
			startsWord := len(rest) > 0 && unicode.IsLower(rest[0]) && string(rest) != "s"
			if startsWord || !unicode.IsUpper(letters[at-1]) {
				snake = append(snake, '_')
			}
		}
		snake = append(snake, unicode.ToLower(letter))
	}
	return string(snake)
}
