package cofferdam

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
)

const maxDigits = 38

// Decimal is an exact number of up to 38 digits, of which Scale stand after the point. For arithmetic, use
// [Decimal.Rat] or [Decimal.Units]. Two decimals are == if their digits and their scales are.
type Decimal struct {
	units int128
	scale int
}

// NewDecimal is units / 10^scale. It panics unless scale is from 0 to 38.
func NewDecimal(units int64, scale int) Decimal {
	if scale < 0 || scale > maxDigits {
		panic(fmt.Sprintf("the scale %d is not from 0 to %d", scale, maxDigits))
	}
	return Decimal{int128{uint64(units), units >> 63}, scale}
}

// DecimalOf is number with scale digits after the point. It is an error if that would lose any.
func DecimalOf(number *big.Rat, scale int) (Decimal, error) {
	if scale < 0 || scale > maxDigits {
		return Decimal{}, fmt.Errorf("the scale %d is not from 0 to %d", scale, maxDigits)
	}
	units := new(big.Rat).Mul(number, new(big.Rat).SetInt(powerOfTen(scale)))
	if !units.IsInt() || units.Num().CmpAbs(powerOfTen(maxDigits)) >= 0 {
		digits, _ := number.FloatPrec()
		shown := number.FloatString(max(digits, scale+1))
		return Decimal{}, fmt.Errorf("%s does not fit a decimal of scale %d", shown, scale)
	}
	return Decimal{int128Of(units.Num()), scale}, nil
}

// ParseDecimal reads text such as "-12.50". The scale is the number of digits after the point.
func ParseDecimal(text string) (Decimal, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	units, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || strings.ContainsAny(fraction, "+-") {
		return Decimal{}, fmt.Errorf("%q is not a decimal", text)
	}
	return DecimalOf(new(big.Rat).SetFrac(units, powerOfTen(len(fraction))), len(fraction))
}

// Units is the digits, without the point.
func (d Decimal) Units() *big.Int {
	units := big.NewInt(d.units.high)
	return units.Lsh(units, 64).Add(units, new(big.Int).SetUint64(d.units.low))
}

// Scale is how many of the digits stand after the point.
func (d Decimal) Scale() int { return d.scale }

// Rat is the same number as a fraction.
func (d Decimal) Rat() *big.Rat {
	return new(big.Rat).SetFrac(d.Units(), powerOfTen(d.scale))
}

// Rescale is the same number with another scale. It is an error if that would lose digits.
func (d Decimal) Rescale(scale int) (Decimal, error) {
	if scale == d.scale {
		return d, nil
	}
	return DecimalOf(d.Rat(), scale)
}

func (d Decimal) String() string {
	return d.Rat().FloatString(d.scale)
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// int128 is laid out as in a column.
type int128 struct {
	low  uint64
	high int64
}

func int128Of(number *big.Int) int128 {
	var digits [16]byte
	new(big.Int).Mod(number, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(digits[:])
	return int128{binary.BigEndian.Uint64(digits[8:]), int64(binary.BigEndian.Uint64(digits[:8]))}
}
