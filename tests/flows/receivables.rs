//! `examples/receivables`.

use super::*;
use crate::harness::{Asked, repository};

const OPEN: &str = "How much is open and not yet due?";

fn example(model: &Model) -> Workspace {
    let (workspace, from) = (Workspace::new(""), repository().join("examples/receivables"));
    for file in [
        "cofferdam.toml",
        "ask.toml",
        "aging.toml",
        "data/invoices.csv",
        "data/journal.csv",
        "data/bills.csv",
        "data/forecast.csv",
    ] {
        workspace.write(file, std::fs::read(from.join(file)).unwrap());
    }
    workspace.configure(
        &workspace.read("cofferdam.toml").replace("[engine]\n", &format!("[engine]\nbase_url = '{}'\n", model.url())),
    );
    workspace
}

/// The sum of a column in cents, over the rows that `keep`.
fn cents(file: &str, column: usize, keep: impl Fn(&[&str]) -> bool) -> i64 {
    let table = std::fs::read_to_string(repository().join("examples/receivables/data").join(file)).unwrap();
    let rows = table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
    rows.filter(|row| keep(row)).map(|row| row[column].replace('.', "").parse::<i64>().unwrap()).sum()
}

fn money(cents: i64) -> String {
    format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100)
}

fn not_yet_due() -> i64 {
    cents("invoices.csv", 3, |row| row[4] == "open" && row[2] >= "2026-03-02")
}

/// Routes by a word, queries its own file, and reports the total with `error` cents too many.
fn accountant(error: i64) -> Model {
    Model::new(move |asked: &Asked| {
        let says = |word: &str| asked.system.contains(word);
        let query = |arguments| match asked.results.last() {
            None => Say::call("data_query", arguments),
            Some(result) => {
                let total =
                    serde_json::from_str::<Value>(result).unwrap()["rows"][0]["sum_amount"].as_str().map(String::from);
                let total = total.unwrap_or_else(|| {
                    result.split("\"sum_cash_in\":\"").nth(1).unwrap().split('"').next().unwrap().into()
                });
                Say::text(
                    &json!({ "total": money(total.replace('.', "").parse::<i64>().unwrap() + error) }).to_string(),
                )
            }
        };
        if says("Classify") {
            let branch = [("open", "open"), ("payments", "payments"), ("ease", "plan")]
                .into_iter()
                .find(|(word, _)| asked.users[0].contains(word));
            Say::text(&json!({ "branch": branch.map_or("unsure", |(_, branch)| branch) }).to_string())
        } else if says("invoices.csv") {
            query(
                json!({ "path": "data/invoices.csv", "where": ["status = open", "due >= 2026-03-02"], "sum": ["amount"] }),
            )
        } else if says("bills.csv") {
            query(json!({ "path": "data/bills.csv", "sum": ["amount"] }))
        } else if says("forecast.csv") {
            query(json!({ "path": "data/forecast.csv", "sum": ["cash_in"] }))
        } else if says("You judge") {
            Say::text(r#"{"coherent": true, "remarks": "None."}"#)
        } else {
            let next = ["payables", "treasury"].get(asked.turns);
            next.map_or(Say::text("Pay later."), |agent| {
                Say::call("delegate", json!({ "agent": agent, "task": "Total?" }))
            })
        }
    })
}

fn ask(workspace: &Workspace, question: &str) -> Reply {
    workspace.run(&["flow", "run", "ask.toml", &format!("question={question}"), "--run", "r"])
}

fn taken(reply: &Reply) -> String {
    progress(reply)
        .split(' ')
        .filter(|step| !step.ends_with(":skipped"))
        .collect::<Vec<_>>()
        .join(" ")
        .replace(":ok", "")
}

#[test]
fn each_question_takes_its_own_path() {
    let (bills, cash) = (cents("bills.csv", 3, |_| true), cents("forecast.csv", 1, |_| true));
    let compared = json!({ "payments": money(bills), "cash": money(cash), "left": money(cash - bills) });
    let plan = json!({ "audit": { "coherent": true, "remarks": "None." }, "plan": "Pay later." });
    for (question, path, output) in [
        (OPEN, "kind open journal open_checked", json!({ "total": money(not_yet_due()) })),
        ("How do upcoming payments relate to forecast cash?", "kind payments cash both compared", compared),
        ("How can we ease the next weeks?", "kind plan audit", plan),
    ] {
        let reply = ask(&example(&accountant(0)), question);
        assert_eq!((reply.ok(), taken(&reply).as_str()), (output, path));
    }
    assert_eq!(taken(&ask(&example(&accountant(0)), "Who won?")), "kind other:pending");
}

#[test]
fn a_total_that_is_wrong_by_one_cent_is_recomputed_and_the_model_is_not_asked_again() {
    let model = accountant(1);
    let reply = ask(&example(&model), OPEN);
    assert_eq!(
        (reply.ok(), taken(&reply).as_str()),
        (json!({ "total": money(not_yet_due()) }), "kind open journal open_checked recount")
    );
    assert_eq!(model.asked().len(), 3);
}

#[test]
fn when_the_recomputation_disagrees_too_the_flow_stops_for_a_person() {
    for decision in ["approve", "deny"] {
        let model = accountant(1);
        let workspace = example(&model);
        workspace.write(
            "data/invoices.csv",
            workspace.read("data/invoices.csv") + "INV-999,Customer A,2026-04-01,0.05,open\n",
        );
        let approval = ask(&workspace, OPEN).says("even after `recount` recomputed `open`").pending();
        let prompt = workspace.stdout(&["approvals", "list"]);
        assert!([0, 5, 6].iter().all(|off| prompt.contains(&money(not_yet_due() + off))), "{prompt}");
        workspace.stdout(&["approvals", decision, &approval, "--actor", "controller"]);
        let reply = resume(&workspace);
        match decision {
            "deny" => _ = reply.is("denied", "approval_denied"),
            _ => assert_eq!(
                (&reply.ok()["total"], &reply.0["progress"]["open_checked"]["overruled_by"]),
                (&json!(money(not_yet_due() + 5)), &json!("controller"))
            ),
        }
        assert_eq!((model.asked().len(), calls(&workspace)), (3, 3));
    }
}

#[test]
fn the_aging_flow_runs_as_it_is_with_no_model() {
    let model = accountant(0);
    let output = example(&model).run(&["flow", "run", "aging.toml"]).ok();
    let expected = [money(cents("invoices.csv", 3, |row| row[4] == "open")), money(not_yet_due())];
    assert_eq!((json!([output["total"], output["parts"][1]["total"]]), model.asked().len()), (json!(expected), 0));
}
