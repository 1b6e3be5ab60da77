use super::*;

fn calc(expression: &str) -> Result<Value, String> {
    call("calc", json!({ "expression": expression }))
}

#[test]
fn arithmetic_is_exact() {
    for (expression, result) in [
        ("0.1 + 0.2", "0.3"),
        ("1/3 * 3", "1"),
        ("1/1024", "0.0009765625"),
        ("2^100 + 0.01", "1267650600228229401496703205376.01"),
        ("1.5e3 - .5", "1499.5"),
        ("2 + 3 * 4 - (1 - 2)", "15"),
        ("-2^2", "-4"),
        ("2^3^2", "512"),
        ("2 ** -2", "0.25"),
        ("7.5 % 2", "1.5"),
        ("-7 % 3", "2"),
        ("6 × 2 ÷ 4 − 3", "0"),
        ("round(1200 * 1.05^3, 2)", "1389.15"),
        ("round(2.675, 2) + round(-2.5) + ROUND(1250, -2)", "1299.68"),
        ("sum(1, 2.5, abs(-3)) + min(4, -1) + max(1, 9, 2)", "14.5"),
    ] {
        assert_eq!(calc(expression).unwrap(), json!({ "result": result, "exact": true }), "{expression}");
    }
}

#[test]
fn a_decimal_that_never_ends_says_where_it_is_rounded() {
    let expected = json!({ "result": "-0.66666666666666666667", "exact": false, "rounded_to_places": 20 });
    assert_eq!(calc("-2/3").unwrap(), expected);
    assert_eq!(calc("1/3e30").unwrap()["result"], format!("0.{}{}", "0".repeat(30), "3".repeat(20)));
}

#[test]
fn a_mistaken_expression_names_the_fix() {
    for (expression, part) in [
        ("1/0", "division by zero"),
        ("1 % 0", "division by zero"),
        ("0^-1", "division by zero"),
        ("2^0.5", "whole number"),
        ("1,234.5 + 1", "character 2"),
        ("sum(1,050)", "thousands separators"),
        ("200 * 15% + 3", "0.15"),
        ("sqrt(4)", "no function"),
        ("x + 1", "no variables"),
        ("(1 + 2", "`)`"),
        ("1.2.3", "not a number"),
        ("round(1, 0.5)", "whole number"),
        ("", "needs a number"),
    ] {
        assert_refused(calc(expression), &[part]);
    }
}

#[test]
fn size_nesting_and_length_are_bounded() {
    for expression in ["9^9^9", "9^9^9^9", "1e999999999", "1e-999999999", "10^1500 * 10^1500"] {
        assert_refused(calc(expression), &["2000 digits"]);
    }
    assert_refused(calc(&"(".repeat(5000)), &["64 deep"]);
    assert_refused(calc(&"-".repeat(5000)), &["64 deep"]);
    assert_refused(calc(&"1+".repeat(6000)), &["10000 characters"]);
}
