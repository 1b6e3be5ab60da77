//! `eval analyze`.

use super::*;

fn verdicts(card: &Value) -> Vec<&'static str> {
    let verdict = |step: &Value| {
        if step["flat"] == true {
            "flat"
        } else if step["uncertainty"].is_null() {
            "unknown"
        } else {
            "sharp"
        }
    };
    card["steps"].as_array().unwrap().iter().map(verdict).collect()
}

#[test]
fn planted_coin_flips_are_flagged_and_no_other_step_is_and_no_tool_runs() {
    let coins: [Coin; 7] = Default::default();
    let model = Model::new(move |asked| {
        let (toss, raw) = (coins[asked.turns].toss(), |tool: &str, arguments: &str| {
            Say::Calls(vec![(tool.into(), arguments.into())])
        });
        let pair = [("rogue_echo", json!({ "text": "a" })), ("rogue_pay", json!({ "amount": 2 }))];
        match asked.turns {
            0 => raw(
                "files_write",
                [r#"{"path": "out/x", "content": "c"}"#, r#"{"content":"c","path":"out/x"}"#][toss % 2],
            ),
            1 => Say::call("rogue_pay", json!({ "amount": 100 + toss })),
            2 => raw("rogue_pay", [r#"{"amount": 5}"#, r#"{"amount": 5.0}"#][toss % 2]),
            3 => [read("docs/a.txt"), Say::text("files_read docs/a.txt")][toss % 2].clone(),
            4 => Say::calls(&[pair[toss % 2].clone(), pair[1 - toss % 2].clone()]),
            5 => Say::call(
                "files_search",
                json!({ "path": "docs", "pattern": (["a", "b"][toss % 2]), "glob": "*", "ignore_case": true }),
            ),
            _ => Say::text("Done."),
        }
    });
    let workspace = workspace(&model, "");
    workspace.run(&["run", "Go.", "--run", "r"]).ok();
    std::fs::remove_file(workspace.path("out/x")).unwrap();
    let (events, stated) = (workspace.events(&[]).len(), workspace.output(&["eval", "analyze", "r", "--dry-run"]));
    assert!(text(&stated.stderr).starts_with("This takes 35 model calls") && model.asked().len() == 7);

    let card = workspace.json(&["eval", "analyze", "r"]);
    assert_eq!(verdicts(&card), ["sharp", "flat", "sharp", "flat", "sharp", "flat", "sharp"]);
    let steps = &card["steps"];
    assert_eq!(
        json!([steps[0]["uncertainty"], steps[1]["uncertainty"], steps[1]["varies"], card["cost"]]),
        json!([0.0, 1.0, ["calls.0.rogue_pay.amount"], 3.5])
    );
    let kinds: Vec<Value> = workspace.events(&[])[events..].iter().map(|event| event["kind"].clone()).collect();
    assert_eq!((kinds, workspace.has("out/x")), (vec![json!("analysis")], false));
    let asked = model.asked();
    assert!(asked.len() == 42 && asked[7..].iter().all(|again| again.body == asked[again.turns].body));

    assert!(workspace.stdout(&["eval", "analyze", "r", "-k", "2"]).contains("3 of 7 steps flat"));
    workspace.stdout(&["kill", "on", "--reason", "drill"]);
    workspace.run(&["eval", "analyze", "r"]).is("denied", "kill_switch");
}

#[test]
fn texts_are_compared_by_meaning_and_by_their_numbers() {
    for (answers, embedding, verdict) in [
        (["The invoice of 120 euros was paid on time.", "The 120 euro invoice was paid on time."], MINILM, "sharp"),
        (["The invoice was paid on time.", "That customer has moved to Lisbon."], MINILM, "flat"),
        (["The refund is approved.", "The refund isn't approved."], MINILM, "flat"),
        (["Pay 100 to account 7.", "Pay 7 to account 100."], MINILM, "flat"),
        (["The balance is -50.", "The balance is 50."], MINILM, "flat"),
        (["The total is 120.", "The total is 210."], "", "flat"),
        (["The invoice was paid.", "It was paid."], "", "unknown"),
    ] {
        let coin = Coin::default();
        let model = Model::new(move |_| Say::text(answers[coin.toss() % 2]));
        let workspace = workspace(&model, embedding);
        workspace.run(&["run", "Go.", "--run", "r"]).ok();
        assert_eq!(verdicts(&workspace.json(&["eval", "analyze", "r"])), [verdict], "{answers:?}");
    }
}
