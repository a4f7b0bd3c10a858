package cofferdam

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
)

const maxValueDepth = 64

type cborWriter []byte

func (w *cborWriter) head(major byte, argument uint64) {
	if argument < cborOneByte {
		*w = append(*w, major<<5|byte(argument))
		return
	}
	var width byte
	for width < 3 && argument>>(8<<width) != 0 {
		width++
	}
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], argument)
	*w = append(append(*w, major<<5|(cborOneByte+width)), digits[8-1<<width:]...)
}

func (w *cborWriter) integer(number int64) {
	if number < 0 {
		w.head(cborNegative, uint64(^number))
	} else {
		w.head(cborUnsigned, uint64(number))
	}
}

func (w *cborWriter) string(major byte, data string) {
	w.head(major, uint64(len(data)))
	*w = append(*w, data...)
}

func (w *cborWriter) bigInteger(number *big.Int) {
	major, tag := byte(cborUnsigned), uint64(tagBignum)
	if number.Sign() < 0 {
		major, tag = cborNegative, tagNegativeBignum
		number.Not(number)
	}
	if number.IsUint64() {
		w.head(major, number.Uint64())
		return
	}
	w.head(cborTag, tag)
	w.string(cborBytes, string(number.Bytes()))
}

func (w *cborWriter) value(value any, depth int) error {
	if depth > maxValueDepth {
		return errors.New("a value holds itself, or nests more than 64 deep")
	}
	switch value := value.(type) {
	case Date:
		w.head(cborTag, tagDate)
		w.integer(int64(value))
	case time.Time:
		w.head(cborTag, tagTimestamp)
		w.head(cborMap, 2)
		for _, number := range []int64{secondsKey, value.Unix(), microsKey, int64(value.Nanosecond() / 1000)} {
			w.integer(number)
		}
	case Decimal:
		w.head(cborTag, tagDecimal)
		w.head(cborArray, 2)
		w.integer(int64(-value.scale))
		w.bigInteger(value.Units())
	case Object:
		if value == nil {
			return w.value(nil, depth)
		}
		w.head(cborMap, uint64(len(value)))
		for _, entry := range value {
			if err := w.value(entry.Key, depth+1); err != nil {
				return err
			}
			if err := w.value(entry.Value, depth+1); err != nil {
				return err
			}
		}
	default:
		return w.byKind(reflect.ValueOf(value), depth)
	}
	return nil
}

func (w *cborWriter) byKind(value reflect.Value, depth int) error {
	switch kind := value.Kind(); {
	case kind == reflect.Invalid || kind == reflect.Pointer && value.IsNil():
		w.head(cborSimple, cborNull)
	case kind == reflect.Pointer:
		return w.value(value.Elem().Interface(), depth+1)
	case kind == reflect.Bool && value.Bool():
		w.head(cborSimple, cborTrue)
	case kind == reflect.Bool:
		w.head(cborSimple, cborFalse)
	case value.CanInt():
		w.integer(value.Int())
	case value.CanUint():
		w.head(cborUnsigned, value.Uint())
	case value.CanFloat():
		*w = binary.BigEndian.AppendUint64(append(*w, cborSimple<<5|cborFloat64), math.Float64bits(value.Float()))
	case kind == reflect.String:
		w.string(cborText, value.String())
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		w.string(cborBytes, string(value.Bytes()))
	case kind == reflect.Slice:
		w.head(cborArray, uint64(value.Len()))
		for index := range value.Len() {
			if err := w.value(value.Index(index).Interface(), depth+1); err != nil {
				return err
			}
		}
	case kind == reflect.Map:
		object := make(Object, value.Len())
		for index, entry := range sortedEntries(value) {
			object[index] = Entry[any, any]{entry.Key.Interface(), entry.Value.Interface()}
		}
		return w.value(object, depth)
	default:
		return fmt.Errorf("an `any` cannot hold a value of type %v", value.Type())
	}
	return nil
}
