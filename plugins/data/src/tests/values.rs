use super::*;

fn amounts(cells: &[&str]) -> String {
    format!("name;amount\n{}", cells.iter().map(|cell| format!("x;{cell}\n")).collect::<String>())
}

fn latest(cells: &[&str], mut arguments: Value) -> Result<Value, String> {
    arguments["max"] = json!(["day"]);
    let text = format!("name;day\n{}", cells.iter().map(|cell| format!("x;{cell}\n")).collect::<String>());
    Ok(query(&text, arguments)?["rows"][0]["max_day"].take())
}

#[test]
fn every_spelling_of_a_number_has_its_value() {
    for cell in [
        "1234.50",
        "1234,50",
        "1,234.50",
        "1.234,50",
        "1 234,50",
        "1\u{202f}234,50",
        "1’234.50",
        "$1,234.50",
        "1.234,50 €",
        "CHF 1'234.50",
        "+1234.50",
        "1.23450E+3",
        "１２３４．５０",
        "0001234.50",
    ] {
        assert_eq!(total(&amounts(&[cell])).unwrap(), "1234.50", "{cell}");
    }
    for cell in ["-5.5", "−5.5", "(5.5)", "5.5-", "-$5.5", "$-5.5", "($5.5)", "$ (5.5)", "5,5- €"] {
        assert_eq!(total(&amounts(&[cell])).unwrap(), "-5.5", "{cell}");
    }
    assert_eq!(total(&amounts(&["12,34,567", "12.-"])).unwrap(), "1234579");
    assert_eq!(total(&amounts(&["0.00", "1e2"])).unwrap(), "100.00");
}

#[test]
fn a_non_number_is_an_error_with_its_line_and_value() {
    for cell in ["n/a", "NaN", "inf", "#DIV/0!", "ca. 5", "2k", "5 CR", "1,23,4", "1 2", "--5", "-", "1e9999", "10²"] {
        let text = amounts(&["1", cell, "2"]);
        assert_refused(total(&text), &["line 3", cell, "not a number"]);
        let condition = format!("\"amount\" != \"{cell}\"");
        assert_eq!(total_with(&text, json!({ "where": [condition] })).unwrap(), "3", "{cell}");
    }
}

#[test]
fn a_columns_other_values_settle_its_decimal_mark() {
    assert_eq!(total(&amounts(&["1.234", "0,5"])).unwrap(), "1234.5");
    assert_eq!(total(&amounts(&["1.234", "0.5"])).unwrap(), "1.734");
    assert_eq!(total(&amounts(&["1,234", "1,000,000"])).unwrap(), "1001234");
    assert_eq!(total("name,amount\na,1.234\nb,2.345\n").unwrap(), "3.579");
}

#[test]
fn a_fully_formatted_number_in_another_column_settles_the_decimal_mark() {
    assert_eq!(total("price;amount\n1.250,50;1.200\n").unwrap(), "1200");
    assert_eq!(total("price;amount\n1,250.50;1,200\n").unwrap(), "1200");
    assert_refused(total("section;amount\n1.5;1.200\n"), &["set decimal"]);
}

#[test]
fn an_ambiguous_number_is_not_guessed() {
    let text = amounts(&["5", "1.234"]);
    assert_refused(total(&text), &["line 3", "\"1.234\"", "1234", "set decimal"]);
    assert_eq!(total_with(&text, json!({ "decimal": "," })).unwrap(), "1239");
    assert_eq!(total_with(&text, json!({ "decimal": "." })).unwrap(), "6.234");
    assert_refused(total("name,amount\na,\"1,234\"\n"), &["set decimal"]);
    assert_refused(total("price,amount\n\"2,50\",1.234\n"), &["set decimal"]);
    assert_refused(total(&amounts(&["1.5", "2,5", "1.234"])), &["line 4", "set decimal"]);
    assert_refused(total_with(&amounts(&["1.5"]), json!({ "decimal": "," })), &["decimal mark given"]);
}

#[test]
fn ambiguity_is_an_error_only_where_it_changes_the_answer() {
    let text = "day;amount\n01/02/2024;1.234\n03/04/2024;2\n";
    let matched = |condition: &str| query(text, json!({ "where": [condition] })).map(|mut a| a["matched"].take());
    assert_eq!(matched("day >= 2024-01-01 and amount > 1").unwrap(), 2);
    assert_refused(matched("day >= 2024-02-01"), &["line 2", "01/02/2024", "date_order"]);
    assert_refused(matched("amount > 100"), &["line 2", "set decimal"]);
    let listed = query(text, json!({})).unwrap();
    assert_eq!(listed["rows"][0], json!({ "day": "01/02/2024", "amount": "1.234" }));
    assert_mentions(&listed["notes"], "ambiguous");
}

#[test]
fn different_units_are_not_added() {
    let text = amounts(&["$5", "€7", "$1"]);
    assert_refused(total(&text), &["units are mixed", "line 3"]);
    assert_eq!(total_with(&text, json!({ "where": ["amount contains $"] })).unwrap(), "6");
    assert_refused(total(&amounts(&["5%", "0.05"])), &["units are mixed"]);
}

#[test]
fn every_spelling_of_a_date_has_its_value() {
    for cell in [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31 Jan 2024",
        "31-Jan-24",
        "Wednesday, January 31st, 2024",
        "31. Januar 2024",
        "2024年1月31日",
    ] {
        assert_eq!(latest(&[cell], json!({})).unwrap(), "2024-01-31", "{cell}");
    }
    assert_eq!(latest(&["1/31/2024 1:05 PM", "1/31/2024 12:30 AM"], json!({})).unwrap(), "2024-01-31T13:05:00");
    let zoned = ["2024-01-31T12:00:00+02:00", "2024-01-31T11:00:00.5Z"];
    assert_eq!(latest(&zoned, json!({})).unwrap(), "2024-01-31T11:00:00.500+00:00");
}

#[test]
fn a_date_order_comes_from_the_column_or_the_caller() {
    assert_eq!(latest(&["01/02/2024", "13/01/2024"], json!({})).unwrap(), "2024-02-01");
    assert_eq!(latest(&["02/01/2024", "01/13/2024"], json!({})).unwrap(), "2024-02-01");
    assert_eq!(latest(&["01.02.2024"], json!({})).unwrap(), "2024-02-01");
    assert_refused(latest(&["01/02/2024"], json!({})), &["line 2", "2024-02-01", "2024-01-02", "date_order"]);
    assert_eq!(latest(&["01/02/2024"], json!({ "date_order": "mdy" })).unwrap(), "2024-01-02");
    assert_eq!(latest(&["24/01/02"], json!({ "date_order": "ymd" })).unwrap(), "2024-01-02");
    assert_refused(latest(&["2024-01-31", "2024-02-30"], json!({})), &["line 3", "not a date"]);
}

#[test]
fn a_serial_date_is_not_compared_with_a_date() {
    for condition in ["day >= 2024-01-01", "day = 2024-01-15"] {
        assert_refused(query("day\n45306\n", json!({ "where": [condition] })), &["45306", "serial"]);
    }
}

#[test]
fn codes_keep_their_spelling() {
    let text = "zip,phone,host\n01234,+4930123456,192.168.100.200\n1234,+4930123457,192.168.100.201\n";
    let answer = query(text, json!({ "where": ["zip = 01234"] })).unwrap();
    assert_eq!(answer["rows"], json!([{ "zip": "01234", "phone": "+4930123456", "host": "192.168.100.200" }]));
    assert_eq!(query(text, json!({ "group_by": ["zip"] })).unwrap()["rows"][1]["zip"], "1234");
}
