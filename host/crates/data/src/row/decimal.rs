//! Exact decimal numbers of up to 38 digits, as a decimal column holds them.

use std::cmp::Ordering;
use std::fmt;

use arrow_buffer::i256;

/// An exact number: `units` × 10<sup>-`scale`</sup>, with at most 38 digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    pub units: i128,
    pub scale: u8,
}

impl Decimal {
    pub const MAX_DIGITS: u8 = 38;

    #[inline]
    pub fn new(units: i128, scale: u8) -> Option<Self> {
        let fits = scale <= Self::MAX_DIGITS && units.unsigned_abs() < 10u128.pow(Self::MAX_DIGITS.into());
        fits.then_some(Self { units, scale })
    }

    /// `units` × 10<sup>`exponent`</sup>.
    pub fn with_exponent(units: i128, exponent: i64) -> Option<Self> {
        match exponent {
            0.. => Self::new(units.checked_mul(10i128.checked_pow(exponent.try_into().ok()?)?)?, 0),
            _ => Self::new(units, exponent.unsigned_abs().try_into().ok()?),
        }
    }

    /// Reads `-12.50` or `1.25e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let units = format!("{whole}{fraction}").parse().ok()?;
        Self::with_exponent(units, i64::from(exponent) - fraction.len() as i64)
    }

    /// The shortest decimal that reads back as `float`.
    pub fn from_float(float: f64) -> Option<Self> {
        Self::parse(ryu::Buffer::new().format(float)).map(Self::trimmed)
    }

    #[inline]
    pub fn to_float(self) -> f64 {
        self.quotient_of_floats(1)
            .unwrap_or_else(|| format!("{}e-{}", self.units, self.scale).parse().unwrap_or(f64::NAN))
    }

    /// The quotient, if both of its terms are exact as floats, so that their division is the only rounding.
    #[inline]
    fn quotient_of_floats(self, divisor: i64) -> Option<f64> {
        const EXACT: i64 = 1 << f64::MANTISSA_DIGITS;
        let units = i64::try_from(self.units).ok()?;
        let divisor = 10i64.checked_pow(self.scale.into())?.checked_mul(divisor)?;
        ((-EXACT..=EXACT).contains(&units) && (1..=EXACT).contains(&divisor)).then(|| units as f64 / divisor as f64)
    }

    /// The quotient, rounded to a float only after the division. So 0.3 divided by 3 is 0.1.
    pub fn divided_by(self, divisor: i64) -> f64 {
        if let Some(quotient) = self.quotient_of_floats(divisor) {
            return quotient;
        }
        let Some(units) = self.widened(Self::MAX_DIGITS).checked_div(divisor.into()) else { return f64::NAN };
        format!("{units}e-{}", self.scale + Self::MAX_DIGITS).parse().unwrap_or(f64::NAN)
    }

    /// Orders by value, whatever the scales.
    pub fn compare(self, other: Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.widened(scale - self.scale).cmp(&other.widened(scale - other.scale))
    }

    /// The units, with up to 38 zeros after them.
    fn widened(self, zeros: u8) -> i256 {
        i256::from_i128(self.units) * i256::from_i128(10i128.pow(zeros.into()))
    }

    /// The same number with no trailing zeros after the point.
    pub fn trimmed(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self = Self { units: self.units / 10, scale: self.scale - 1 };
        }
        self
    }

    /// The same number at another scale, if no digit is lost.
    pub fn rescale(self, scale: u8) -> Option<Self> {
        let trimmed = self.trimmed();
        let factor = 10i128.checked_pow(scale.checked_sub(trimmed.scale)?.into())?;
        Self::new(trimmed.units.checked_mul(factor)?, scale)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.units < 0 { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_round_trips() {
        for text in ["0", "-0.05", "12.50", "99999999999999999999999999999999999999"] {
            assert_eq!(Decimal::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(Decimal::parse("1.25e3"), Decimal::new(1250, 0));
        for text in ["", ".", "1.-5", "1e999", "100000000000000000000000000000000000000", "NaN"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_float_is_the_nearest_to_the_text() {
        for text in ["0.1", "-12.345", "0.000000000000007", "9007199254740.993", "123456789012345678901.5"] {
            assert_eq!(Decimal::parse(text).unwrap().to_float(), text.parse::<f64>().unwrap());
        }
        assert_eq!(Decimal::parse("0.3").unwrap().divided_by(3), 0.1);
    }

    #[test]
    fn rescaling_loses_no_digit() {
        let price = Decimal::parse("12.50").unwrap();
        assert_eq!(price.rescale(1), Decimal::new(125, 1));
        assert_eq!(price.rescale(0), None);
    }
}
