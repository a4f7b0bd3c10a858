package cofferdam

import (
	"fmt"
	"math"
	"math/big"
	"time"
)

const (
	cborUnsigned, cborNegative, cborBytes, cborText, cborArray, cborMap, cborTag, cborSimple = 0, 1, 2, 3, 4, 5, 6, 7

	cborFalse, cborTrue, cborNull                      = 20, 21, 22
	cborOneByte, cborFloat16, cborFloat32, cborFloat64 = 24, 25, 26, 27

	tagBignum, tagNegativeBignum, tagDecimal, tagDate, tagTimestamp = 2, 3, 4, 100, 1001
	secondsKey, microsKey                                           = int64(1), int64(-6)
)

// cborReader is what is left of a value that the host has checked.
type cborReader string

func (r *cborReader) take(length uint64) string {
	taken := (*r)[:length]
	*r = (*r)[length:]
	return string(taken)
}

func (r *cborReader) value() any {
	first := r.take(1)[0]
	minor := first & 31
	argument := uint64(minor)
	if minor >= cborOneByte {
		argument = 0
		for _, digit := range []byte(r.take(1 << (minor - cborOneByte))) {
			argument = argument<<8 | uint64(digit)
		}
	}
	switch major := first >> 5; major {
	case cborUnsigned, cborNegative:
		if argument > math.MaxInt64 {
			return bigInteger(new(big.Int).SetUint64(argument), major == cborNegative)
		} else if major == cborNegative {
			return ^int64(argument)
		}
		return int64(argument)
	case cborBytes:
		return []byte(r.take(argument))
	case cborText:
		return r.take(argument)
	case cborArray:
		list := make([]any, argument)
		for index := range list {
			list[index] = r.value()
		}
		return list
	case cborMap:
		object := make(Object, argument)
		for index := range object {
			object[index] = Entry[any, any]{r.value(), r.value()}
		}
		return object
	case cborTag:
		return tagged(argument, r.value())
	}
	return simple(minor, argument)
}

func bigInteger(magnitude *big.Int, isNegative bool) any {
	if isNegative {
		magnitude.Not(magnitude)
	}
	if magnitude.IsInt64() {
		return magnitude.Int64()
	}
	return Decimal{units: int128Of(magnitude)}
}

func simple(minor byte, bits uint64) any {
	switch minor {
	case cborFalse, cborTrue:
		return minor == cborTrue
	case cborFloat16:
		// Moved into a float32's places, only the exponent's bias is off.
		wide := uint32(bits&0x8000<<16 | bits&0x7fff<<13)
		if bits&0x7c00 == 0x7c00 {
			wide |= 0x7f800000
		}
		return math.Ldexp(float64(math.Float32frombits(wide)), 127-15)
	case cborFloat32:
		return float64(math.Float32frombits(uint32(bits)))
	case cborFloat64:
		return math.Float64frombits(bits)
	}
	return nil
}

func tagged(tag uint64, content any) any {
	switch tag {
	case tagBignum, tagNegativeBignum:
		return bigInteger(new(big.Int).SetBytes(content.([]byte)), tag == tagNegativeBignum)
	case tagDecimal:
		pair := content.([]any)
		decimal, isLarge := pair[1].(Decimal)
		if !isLarge {
			decimal = NewDecimal(pair[1].(int64), 0)
		}
		return Decimal{decimal.units, int(-pair[0].(int64))}
	case tagDate:
		return Date(content.(int64))
	case tagTimestamp:
		seconds, _ := content.(Object).Get(secondsKey).(int64)
		micros, _ := content.(Object).Get(microsKey).(int64)
		return time.Unix(seconds, micros*1000).UTC()
	}
	panic(fmt.Sprintf("this SDK does not know the CBOR tag %d", tag))
}
