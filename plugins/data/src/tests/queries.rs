use super::*;

const SALES: &str = "\
id,day,region,customer,amount
1,2024-01-15,North,\"Acme, Inc.\",100.10
2,2024-02-01,South,O'Neil,9
3,2024-02-29,North,Black and White,-20.05
4,2024-03-05,East,Café,
5,2024-03-28,South,Zed,1000
";

fn ids(arguments: Value) -> Result<Value, String> {
    let answer = query(SALES, arguments)?;
    Ok(answer["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect::<String>().into())
}

#[test]
fn filters_compare_numbers_dates_and_text_each_in_its_own_way() {
    for (condition, expected) in [
        ("amount > 10", "15"),
        ("amount<=9", "23"),
        ("amount = 100.1", "1"),
        ("amount != 9", "1345"),
        ("amount = \"\"", "4"),
        ("day < 2024-02-29", "12"),
        ("day >= 29 Feb 2024", "345"),
        ("day = 2024-02", "23"),
        ("day > 2024-02", "45"),
        ("Region == north", "13"),
        ("region <> North", "245"),
        ("region < O", "134"),
        ("customer = O'Neil", "2"),
        ("customer = Acme, Inc", "1"),
        ("customer = 'Black and White'", "3"),
        ("customer contains CAFE\u{301}", "4"),
        ("region = East OR region = South and amount > 10", "45"),
    ] {
        assert_eq!(ids(json!({ "where": [condition] })).unwrap(), expected, "{condition}");
    }
    assert_eq!(ids(json!({ "where": ["region = East or region = South", "amount > 10"] })).unwrap(), "5");
}

#[test]
fn a_mistaken_condition_is_refused_rather_than_matching_nothing() {
    for (condition, part) in [
        ("region", "COLUMN OPERATOR VALUE"),
        ("customer = Black and White", "quotes"),
        ("region = North && amount > 1", "`and`"),
        ("regoin = North", "\"region\""),
        ("amount > ten", "1234.5"),
        ("amount > 5%", "without %"),
        ("amount = 1,000", "1234.5"),
        ("day > 01/02/2024", "2024-01-31"),
        ("day = 2024-02-30", "2024-01-31"),
        ("region > 5", "not a number"),
    ] {
        assert_refused(ids(json!({ "where": [condition] })), &[part]);
    }
}

#[test]
fn a_bad_cell_in_a_row_that_another_condition_excludes_does_no_harm() {
    let text = "kind,amount\na,5\nb,n/a\n";
    assert_refused(total_with(text, json!({ "where": ["amount > 1"] })), &["line 3", "n/a"]);
    assert_eq!(total_with(text, json!({ "where": ["amount > 1", "kind = a"] })).unwrap(), "5");
}

#[test]
fn groups_have_exact_figures_and_blanks_are_counted() {
    let arguments = json!({
        "group_by": ["region"], "sum": ["amount"], "mean": ["amount"], "min": ["amount"], "max": ["day"],
        "sort": ["-sum_amount"],
    });
    let answer = query(SALES, arguments).unwrap();
    let row = |region, count, sum: Option<&str>, mean: Option<&str>, min: Option<&str>, max| {
        json!({
            "region": region, "count": count, "sum_amount": sum, "mean_amount": mean, "min_amount": min, "max_day": max,
        })
    };
    let expected = [
        row("South", 2, Some("1009"), Some("504.5"), Some("9"), "2024-03-28"),
        row("North", 2, Some("80.05"), Some("40.025"), Some("-20.05"), "2024-02-29"),
        row("East", 1, None, None, None, "2024-03-05"),
    ];
    assert_eq!(answer["rows"], json!(expected));
    assert_eq!((&answer["blank"], &answer["exact"]), (&json!({ "amount": 1 }), &json!(true)));
}

#[test]
fn count_can_be_asked_for_alone_or_left_out() {
    assert_eq!(query(SALES, json!({ "count": true })).unwrap()["rows"], json!([{ "count": 5 }]));
    let distinct = query(SALES, json!({ "group_by": ["region"], "count": false, "sort": ["region"], "limit": 1 }));
    assert_eq!(distinct.unwrap()["rows"], json!([{ "region": "East" }]));
    assert_refused(query("count\n1\n", json!({ "group_by": ["count"] })), &["count=false"]);
}

#[test]
fn no_matching_rows_is_not_a_zero() {
    let answer = query(SALES, json!({ "where": ["region = West"], "sum": ["amount"] })).unwrap();
    assert_eq!(answer["rows"], json!([{ "count": 0, "sum_amount": null }]));
    assert_eq!(answer["notes"], json!(["no rows matched"]));
    assert_eq!(total("amount\n5\n-5\n").unwrap(), "0");
    for empty in ["name,amount\n", "[]", r#"{"items": []}"#] {
        assert_eq!(total(empty).unwrap(), Value::Null);
    }
}

#[test]
fn a_rounded_mean_says_so() {
    let answer = query("n\n1\n1\n2\n", json!({ "mean": ["n"] })).unwrap();
    assert_eq!((&answer["rows"][0]["mean_n"], &answer["exact"]), (&json!("1.33333333333333333333"), &json!(false)));
    assert_mentions(&answer["notes"], "20 places");
}

#[test]
fn spellings_of_one_value_form_one_group_and_the_answer_says_so() {
    let answer = query("city,n\nCafé,1\nCAFE\u{301} ,1.0\nOslo,1\n", json!({ "group_by": ["city", "n"] })).unwrap();
    assert_eq!(answer["rows"][0], json!({ "city": "Café", "n": "1", "count": 2 }));
    assert_mentions(&answer["notes"], "one group");
}

#[test]
fn rows_sort_by_value_with_blanks_last() {
    assert_eq!(ids(json!({ "sort": ["amount"] })).unwrap(), "32154");
    assert_eq!(ids(json!({ "sort": ["amount desc"] })).unwrap(), "51234");
    assert_eq!(ids(json!({ "sort": ["region", "-day"], "limit": 2 })).unwrap(), "43");
    let answer = query(SALES, json!({ "select": ["customer"], "sort": ["-amount"], "limit": 1 })).unwrap();
    assert_eq!(answer["rows"], json!([{ "customer": "Zed" }]));
}

#[test]
fn cut_output_says_so_and_figures_still_cover_every_row() {
    let answer = query(SALES, json!({ "limit": 2 })).unwrap();
    assert_eq!((&answer["truncated"], &answer["matched"]), (&json!(true), &json!(5)));
    assert_mentions(&answer["notes"], "showing 2 of 5");
    assert_eq!(total_with(SALES, json!({ "limit": 1 })).unwrap(), "1089.05");
    assert_refused(query(SALES, json!({ "limit": 0 })), &["from 1"]);

    let wide = query(&format!("note\n{}", format!("{}\n", "x".repeat(20_000)).repeat(60)), json!({})).unwrap();
    assert!(wide.to_string().len() < 1 << 20);
    assert_mentions(&wide["notes"], "no more fit");
}

#[test]
fn describe_gives_kinds_blanks_strays_and_a_sample() {
    let text = "day;name;amount;note\n31.01.2024;a;1,5;\n01.02.2024;b;n/a;\n02.02.2024;;2;\n";
    let description = call("describe", json!({ "text": text })).unwrap();
    assert_eq!(description["row_count"], 3);
    assert_eq!(
        description["columns"],
        json!([
            { "name": "day", "kind": "date", "blank": 0 },
            { "name": "name", "kind": "text", "blank": 1 },
            { "name": "amount", "kind": "number", "blank": 0, "other": "1, first \"n/a\" on line 3" },
            { "name": "note", "kind": "empty", "blank": 3 },
        ])
    );
    assert_eq!(description["sample"][0], json!({ "day": "2024-01-31", "name": "a", "amount": "1.5", "note": null }));
}
