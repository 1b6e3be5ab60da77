//! Finds the numbers in JSON text that reading would change.

use bigdecimal::BigDecimal;
use serde_json::Number;

/// Bounds the work for one number.
const MAX_BYTES: usize = 400;

/// The first number in valid JSON that neither a 64-bit integer nor a float gives back as it is written.
pub(crate) fn inexact_number(json: &str) -> Option<&str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut words = json.split(|c: char| {
        let was_quoted = is_quoted;
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        was_quoted || !(c.is_ascii_alphanumeric() || "+-.".contains(c))
    });
    let is_exact = |text: &str| {
        let read = text.parse::<Number>().ok().and_then(|number| number.to_string().parse::<BigDecimal>().ok());
        text.len() <= MAX_BYTES && read.is_some() && read == text.parse().ok()
    };
    words.find(|word| word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && !is_exact(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_that_would_change_is_found() {
        for (json, found) in [
            (r#"[0.10, -0, 1e3, 1.5E-7, 18446744073709551615, true, "\"90071992547409.93"]"#, None),
            (r#"{"a\\":90071992547409.93}"#, Some("90071992547409.93")),
            ("[1,-18446744073709551617]", Some("-18446744073709551617")),
            ("1e-999999999", Some("1e-999999999")),
        ] {
            assert_eq!(inexact_number(json), found, "{json}");
        }
    }
}
