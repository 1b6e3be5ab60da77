//! Arithmetic on exact fractions. Only the final result is ever rounded, and then it says so.

use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};
use num_rational::BigRational;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Outcome, exact, text::quoted};

const MAX_LENGTH: usize = 10_000;
const MAX_DEPTH: usize = 64;
const MAX_DIGITS: u64 = 2_000;
const MAX_BITS: u64 = MAX_DIGITS * 3_322 / 1_000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Calculation {
    /// A decimal number.
    pub result: String,
    /// False when the decimal never ends, so that `result` is rounded.
    pub exact: bool,
    /// The decimal places that an inexact result is rounded to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounded_to_places: Option<usize>,
}

pub fn evaluate(expression: &str) -> Outcome<Calculation> {
    if expression.chars().count() > MAX_LENGTH {
        return Err(format!("the expression is longer than {MAX_LENGTH} characters; to add many numbers, use query"));
    }
    let mut parser = Parser { source: expression, rest: expression, depth: 0 };
    let value = parser.sum()?;
    if !parser.rest.trim().is_empty() {
        return Err(parser.expected("an operator (+ - * / % ^)"));
    }
    let written = exact::write(&value);
    Ok(Calculation {
        result: written.value.to_plain_string(),
        exact: written.rounded_to.is_none(),
        rounded_to_places: written.rounded_to,
    })
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Outcome<BigRational> {
        let mut value = self.product()?;
        loop {
            value = if self.eat(&["+"]) {
                bounded(value + self.product()?)?
            } else if self.eat(&["-", "−"]) {
                bounded(value - self.product()?)?
            } else {
                return Ok(value);
            };
        }
    }

    fn product(&mut self) -> Outcome<BigRational> {
        let mut value = self.signed()?;
        loop {
            value = if self.eat(&["*", "×"]) {
                bounded(value * self.signed()?)?
            } else if self.eat(&["/", "÷"]) {
                bounded(value / divisor(self.signed()?)?)?
            } else if self.eat(&["%"]) {
                // `200 * 15% + 3` would otherwise be a remainder by +3, which nobody means.
                if self.rest.trim_start().chars().next().is_none_or(|next| "+-−*×/÷^),".contains(next)) {
                    return Err("% is the remainder: write a percentage such as 15% as 0.15, \
                                and a negative divisor in parentheses"
                        .into());
                }
                let divisor = divisor(self.signed()?)?;
                bounded(&value - (&value / &divisor).floor() * divisor)?
            } else {
                return Ok(value);
            };
        }
    }

    /// Every recursion passes through here, so this is where depth is counted.
    fn signed(&mut self) -> Outcome<BigRational> {
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression nests more than {MAX_DEPTH} deep; work it out in parts"));
        }
        self.depth += 1;
        let value = if self.eat(&["-", "−"]) {
            -self.signed()?
        } else if self.eat(&["+"]) {
            self.signed()?
        } else {
            let base = self.operand()?;
            if self.eat(&["^", "**"]) { power(&base, &self.signed()?)? } else { base }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn operand(&mut self) -> Outcome<BigRational> {
        if self.eat(&["("]) {
            let value = self.sum()?;
            return self.close().map(|()| value);
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return self.number();
        }
        let name = self.take(|c| c.is_ascii_alphabetic());
        if name.is_empty() {
            return Err(self.expected("a number"));
        }
        if !self.eat(&["("]) {
            return Err(format!("{} is not a number; there are no variables or units", quoted(name)));
        }
        let mut arguments = vec![self.sum()?];
        while self.eat(&[","]) {
            arguments.push(self.sum()?);
        }
        self.close()?;
        apply(name, &arguments)
    }

    fn number(&mut self) -> Outcome<BigRational> {
        let start = self.rest;
        self.take(|c| c.is_ascii_digit() || c == '.');
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']) {
            self.rest = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            self.take(|c| c.is_ascii_digit());
        }
        let literal = &start[..start.len() - self.rest.len()];
        // `sum(1,050)` is far more likely one number than two.
        if matches!(literal.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            return Err(format!(
                "{} has a leading zero; write numbers as 1050.5, with no thousands separators",
                quoted(literal)
            ));
        }
        let decimal: BigDecimal = literal
            .parse()
            .map_err(|_| format!("{} is not a number; write numbers as 1234.5 or 1.5e3", quoted(literal)))?;
        if decimal.fractional_digit_count().unsigned_abs() > MAX_DIGITS {
            return Err(too_large());
        }
        bounded(exact::fraction(&decimal))
    }

    fn close(&mut self) -> Outcome<()> {
        if self.eat(&[")"]) { Ok(()) } else { Err(self.expected("an operator or `)`")) }
    }

    fn eat(&mut self, spellings: &[&str]) -> bool {
        self.rest = self.rest.trim_start();
        spellings.iter().find_map(|spelling| self.rest.strip_prefix(spelling)).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, wanted: fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expected(&self, what: &str) -> String {
        if self.rest.is_empty() {
            return format!("the expression ends where it needs {what}");
        }
        let at = self.source.chars().count() - self.rest.chars().count() + 1;
        format!(
            "expected {what} at character {at}, found {}; write numbers as 1234.5, \
             with no thousands separators or currency signs",
            quoted(self.rest)
        )
    }
}

fn apply(name: &str, arguments: &[BigRational]) -> Outcome<BigRational> {
    let round = |value, places| exact::fraction(&exact::round(value, places));
    match (name.to_ascii_lowercase().as_str(), arguments) {
        ("sum", _) => arguments.iter().try_fold(BigRational::zero(), |sum, value| bounded(sum + value)),
        ("min", [first, rest @ ..]) => Ok(rest.iter().fold(first, Ord::min).clone()),
        ("max", [first, rest @ ..]) => Ok(rest.iter().fold(first, Ord::max).clone()),
        ("abs", [value]) => Ok(value.abs()),
        ("abs", _) => Err("abs takes one number".into()),
        ("round", [value]) => Ok(round(value, 0)),
        ("round", [value, places]) => match places.to_integer().to_i64() {
            Some(whole) if places.is_integer() && whole.unsigned_abs() <= MAX_DIGITS => bounded(round(value, whole)),
            _ => Err(format!("the places of round must be a whole number from -{MAX_DIGITS} to {MAX_DIGITS}")),
        },
        ("round", _) => Err("round takes a number and, optionally, its places: round(2.345, 2)".into()),
        _ => Err(format!("there is no function {}; there are round, abs, min, max and sum", quoted(name))),
    }
}

fn power(base: &BigRational, exponent: &BigRational) -> Outcome<BigRational> {
    if !exponent.is_integer() {
        return Err("an exponent must be a whole number, since roots have no exact decimal value".into());
    }
    let exponent = exponent.to_integer().to_i32().ok_or_else(too_large)?;
    // The size is estimated first, since computing a power in order to refuse it could take hours.
    if (bits(base) - 1) * u64::from(exponent.unsigned_abs()) > MAX_BITS {
        return Err(too_large());
    }
    let base = if exponent < 0 { divisor(base.clone())? } else { base.clone() };
    bounded(base.pow(exponent))
}

fn divisor(value: BigRational) -> Outcome<BigRational> {
    if value.is_zero() { Err("division by zero".into()) } else { Ok(value) }
}

fn bounded(value: BigRational) -> Outcome<BigRational> {
    if bits(&value) > MAX_BITS { Err(too_large()) } else { Ok(value) }
}

fn bits(value: &BigRational) -> u64 {
    value.numer().bits().max(value.denom().bits())
}

fn too_large() -> String {
    format!("a value needs more than {MAX_DIGITS} digits; use a smaller exponent, or round() a part of the expression")
}
