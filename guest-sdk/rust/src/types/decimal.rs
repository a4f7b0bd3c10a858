use std::fmt;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};
use std::str::FromStr;

use super::{ParseError, all_digits};

const MAX_DIGITS: u8 = 38;

/// An exact number of at most 38 digits, `SCALE` of them after the point. In arguments it is a number or a string.
///
/// Arithmetic that needs more digits panics, in every build profile.
///
/// ```
/// use cofferdam_sdk::Decimal;
///
/// let price: Decimal<2> = "19.9".parse().unwrap();
/// assert_eq!((price + Decimal::from_units(9)).to_string(), "19.99");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal<const SCALE: u8>(i128);

impl<const SCALE: u8> Decimal<SCALE> {
    /// The number `units` × 10<sup>−`SCALE`</sup>, if `units` has at most 38 digits.
    pub const fn checked_from_units(units: i128) -> Option<Self> {
        const { assert!(SCALE <= MAX_DIGITS, "a decimal's scale is at most 38") };
        if units.unsigned_abs() < const { 10_u128.pow(MAX_DIGITS as u32) } { Some(Self(units)) } else { None }
    }

    /// The number `units` × 10<sup>−`SCALE`</sup>.
    ///
    /// # Panics
    ///
    /// If `units` has more than 38 digits.
    #[track_caller]
    pub const fn from_units(units: i128) -> Self {
        Self::checked_from_units(units).expect("a decimal has at most 38 digits")
    }

    /// The number × 10<sup>`SCALE`</sup>: for a `Decimal<2>` of euros, the cents.
    pub const fn units(self) -> i128 {
        self.0
    }
}

impl<const SCALE: u8> Add for Decimal<SCALE> {
    type Output = Self;

    #[track_caller]
    fn add(self, other: Self) -> Self {
        Self::from_units(self.0.saturating_add(other.0))
    }
}

impl<const SCALE: u8> Sub for Decimal<SCALE> {
    type Output = Self;

    #[track_caller]
    fn sub(self, other: Self) -> Self {
        Self::from_units(self.0.saturating_sub(other.0))
    }
}

impl<const SCALE: u8> Neg for Decimal<SCALE> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<const SCALE: u8> AddAssign for Decimal<SCALE> {
    #[track_caller]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const SCALE: u8> SubAssign for Decimal<SCALE> {
    #[track_caller]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl<const SCALE: u8> FromStr for Decimal<SCALE> {
    type Err = ParseError;

    /// Parses plain notation such as `-12.5`. It never rounds.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_units(text, SCALE.into())
            .and_then(Self::checked_from_units)
            .ok_or_else(|| ParseError::new(text, "a decimal that fits its scale and 38 digits"))
    }
}

fn parse_units(text: &str, scale: usize) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let significant = fraction.trim_end_matches('0');
    if whole.len() + fraction.len() == 0 || !all_digits(whole) || !all_digits(fraction) || significant.len() > scale {
        return None;
    }
    let padded = significant.bytes().chain(std::iter::repeat(b'0')).take(scale);
    let mut digits = whole.bytes().chain(padded).map(|digit| i128::from(digit - b'0'));
    let units = digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    Some(if text.starts_with('-') { -units } else { units })
}

pub(super) fn to_text(units: i128, scale: u8) -> String {
    let (sign, scale) = (if units < 0 { "-" } else { "" }, usize::from(scale));
    let mut text = format!("{sign}{:0width$}", units.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}

impl<const SCALE: u8> fmt::Display for Decimal<SCALE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_text(self.0, SCALE))
    }
}

impl<const SCALE: u8> fmt::Debug for Decimal<SCALE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_exactly_or_not_at_all() {
        for (text, shown) in [("-.05", "-0.05"), ("+7", "7.00"), ("1.2300", "1.23")] {
            assert_eq!(text.parse::<Decimal<2>>().unwrap().to_string(), shown);
        }
        for text in ["", ".", "-", "1.234", "1e3", "--1", &"9".repeat(37)] {
            assert_eq!(text.parse::<Decimal<2>>().ok(), None, "{text}");
        }
    }

    #[test]
    #[should_panic(expected = "a decimal has at most 38 digits")]
    fn overflow_panics() {
        let largest: Decimal<0> = "9".repeat(38).parse().unwrap();
        let _ = largest + largest;
    }
}
