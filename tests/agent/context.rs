//! Large results and long histories.

use super::*;
use crate::harness::Asked;

const ECHO_ONLY: &str = "[roles.r]\nallow = ['rogue_echo']\n[agents.default]\nrole = 'r'\nlimits.steps = 100\n";

/// Follows the notice at the end of the last result, if it has one.
fn read_on(asked: &Asked) -> Option<Say> {
    let (_, notice) = asked.results.last()?.split_once("call read-result with ")?;
    Some(Say::call("read-result", serde_json::from_str(notice.trim_end_matches(']')).unwrap()))
}

fn size(asked: &Asked) -> usize {
    asked.body.to_string().len()
}

#[test]
fn a_large_result_is_cut_and_can_be_read_to_its_end_with_no_second_call() {
    let text: String = (0..400).map(|line| format!("línea {line}\n")).collect();
    for provider in PROVIDERS {
        let model =
            Model::new(|asked| if asked.turns == 0 { read("docs/long.txt") } else { read_on(asked).unwrap_or(done()) });
        let workspace = workspace(&model, provider, &format!("{FILES}[agents.default]\nlimits.result = '1KiB'"));
        workspace.write("docs/long.txt", &text).run(&["run", "Read."]).ok();
        let pages = told(&model);
        assert!(pages.len() == 5 && pages.iter().all(|page| page.len() < 1200));
        assert_eq!(pages.iter().map(|page| page.split("\n[Cut at").next().unwrap()).collect::<String>(), text);
        assert_eq!(calls(&workspace).len(), 1);
        let offers = |asked: &Asked| asked.tools.contains(&"read-result".into());
        assert_eq!(model.asked().iter().map(offers).collect::<Vec<_>>(), [false, true, true, true, true, true]);
    }
}

#[test]
fn reading_on_where_there_is_nothing_is_an_error_for_the_model() {
    let wrong = [json!({ "result": 0 }), json!({ "result": 1, "offset": 99 }), json!({ "page": 1 })];
    let (workspace, model) =
        scripted(&[echo("short"), Say::calls(&wrong.map(|arguments| ("read-result", arguments))), done()], "");
    workspace.run(&["run", "Go."]).ok();
    assert!(told(&model)[1..].iter().all(|result| result.starts_with("invalid: ")), "{:?}", told(&model));
}

/// Makes 30 calls of 600 bytes each, and then asks for the first result again. It counts by its last result, since the
/// history is not all there.
fn long_talker(asked: &Asked) -> Say {
    match asked.results.last().map(|result| result.trim_end_matches('.').parse::<usize>().unwrap()) {
        None => echo(format!("1{}", ".".repeat(600))),
        Some(1) if asked.users[0].contains("Earlier messages") => done(),
        Some(30) => Say::call("read-result", json!({ "result": 1 })),
        Some(last) => echo(format!("{}{}", last + 1, ".".repeat(600))),
    }
}

#[test]
fn a_long_history_is_compacted_before_it_overflows_and_keeps_the_task_and_every_result() {
    for provider in PROVIDERS {
        let model = Model::new(long_talker);
        let workspace = workspace(&model, provider, &format!("context_window = 4000\n{ECHO_ONLY}"));
        assert_eq!(workspace.run(&["run", "Count to thirty.", "--run", "r"]).0["steps"], 32);
        assert!(
            model.asked().iter().all(|asked| size(asked) < 4000 * 4 && asked.users[0].starts_with("Count to thirty."))
        );
        assert!(workspace.events(&["--kind", "compaction"]).len() > 2);
        assert!(told(&model).last().unwrap().starts_with("1..."));

        workspace.run(&["run", "Thanks.", "--resume", "r"]).ok();
        let asked = model.asked();
        assert!(asked[32].users[0].contains(r#"You called "rogue_echo" with"#) && size(&asked[32]) < 4000 * 4);
    }
}

#[test]
fn a_provider_that_finds_the_prompt_too_long_gets_a_shorter_one() {
    let overflow = json!({ "error": { "code": "context_length_exceeded", "message": "too long" } }).to_string();
    let refuse = Say::Status(400, String::new(), overflow);
    let model = Model::new({
        let refuse = refuse.clone();
        move |asked| if size(asked) > 20_000 { refuse.clone() } else { long_talker(asked) }
    });
    workspace(&model, "openai-chat", ECHO_ONLY).run(&["run", "Count."]).ok();
    assert!((1..3).contains(&model.asked().iter().filter(|asked| size(asked) > 20_000).count()));
    scripted(&[refuse], "").0.run(&["run", "Go."]).is("limit", "context");
}

#[test]
fn tools_that_alone_fill_the_window_are_refused_before_any_request() {
    let (workspace, model) = scripted(&[done()], "context_window = 600");
    workspace.run(&["run", "Go."]).is("limit", "context").says("fewer tools");
    assert!(model.asked().is_empty());
}

#[test]
fn a_long_task_does_not_crowd_out_a_result_that_the_model_has_yet_to_see() {
    let (workspace, model) = scripted(&[echo("seen"), done()], &format!("context_window = 6500\n{ECHO_ONLY}"));
    workspace.run(&["run", &"word ".repeat(3600)]).ok();
    assert_eq!(told(&model), ["seen"]);
}

#[test]
fn an_overflow_that_no_compaction_mends_removes_nothing() {
    let refuse = Say::Status(400, String::new(), json!({ "error": { "code": "context_length_exceeded" } }).to_string());
    let model =
        Model::new(move |asked| if asked.body["max_completion_tokens"] == 9000 { refuse.clone() } else { done() });
    let workspace = workspace(&model, "openai-chat", "max_output_tokens = 90");
    workspace.run(&["run", "One.", "--run", "r"]).ok();
    workspace.run(&["run", "Two.", "--resume", "r"]).ok();
    amend(&workspace, "tokens = 90", "tokens = 9000");
    workspace.run(&["run", "Three.", "--resume", "r"]).is("limit", "context").says("max_output_tokens");
    amend(&workspace, "tokens = 9000", "tokens = 90");
    workspace.run(&["run", "--resume", "r"]).ok();
    assert_eq!(model.asked().pop().unwrap().users, ["One.", "Two.", "Three."]);
}
