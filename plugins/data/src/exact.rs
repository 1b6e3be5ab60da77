//! Exact fractions, and how they are written as decimals.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::num_traits::pow;
use bigdecimal::{BigDecimal, One, Signed, Zero};
use num_rational::BigRational;

/// How many places a decimal that never ends keeps, not counting the zeros that open a small one.
const PLACES: usize = 20;

/// A fraction written as a decimal.
pub struct Written {
    pub value: BigDecimal,
    /// The places that `value` is rounded to, if the decimal never ends.
    pub rounded_to: Option<usize>,
}

pub fn fraction(decimal: &BigDecimal) -> BigRational {
    let (digits, scale) = decimal.as_bigint_and_exponent();
    BigRational::from(digits) / ten_to(scale)
}

pub fn ten_to(power: i64) -> BigRational {
    let magnitude = BigRational::from(pow(BigInt::from(10), power.unsigned_abs() as usize));
    if power < 0 { magnitude.recip() } else { magnitude }
}

/// Rounds halves away from zero, as spreadsheets do.
pub fn round(value: &BigRational, places: i64) -> BigDecimal {
    BigDecimal::new((value * ten_to(places)).round().to_integer(), places)
}

pub fn write(value: &BigRational) -> Written {
    // A fraction in lowest terms ends exactly when its denominator has no prime factors but 2 and 5.
    let twos = value.denom().trailing_zeros().unwrap_or(0);
    let (mut rest, mut fives) = (value.denom() >> twos, 0);
    while (&rest % 5u8).is_zero() {
        rest /= 5u8;
        fives += 1;
    }
    if rest.is_one() {
        return Written { value: round(value, twos.max(fives) as i64), rounded_to: None };
    }
    let zeros = (value.denom() / value.numer().abs()).to_string().len() - 1;
    let places = PLACES + zeros;
    Written { value: round(value, places as i64), rounded_to: Some(places) }
}
