//! What bounds the models of a flow: checks, budgets, roles and retries.

use super::*;

#[test]
fn a_model_cannot_switch_a_check_off_from_upstream() {
    let model = Model::new(|_| Say::text("999"));
    let flow = format!(
        "[steps.m]\nllm = 'Go.'\n{}[steps.c]\nneeds = ['m', 'j']\ncheck = 'steps.m.output == steps.j.output'\nwhen = 'input.on'",
        echo("j", "5", "needs = ['m']\nwhen = 'steps.m.output != 999'")
    );
    run(&Workspace::new(&model.engine("openai")), &flow, &["on=true"]).is("error", "check").says("`m` has run");
    run(&Workspace::new(&model.engine("openai")), &flow, &["on=false"]).ok();
}

#[test]
fn a_number_that_would_lose_digits_is_sent_back() {
    let model = Model::script([Say::text(r#"{"t": 90071992547409.93}"#), Say::text(r#"{"t": "90071992547409.93"}"#)]);
    let reply = run(&Workspace::new(&model.engine("openai")), "[steps.m]\nllm = 'Go.'\nschema.type = 'object'", &[]);
    assert_eq!(reply.ok()["m"]["t"], "90071992547409.93");
    assert!(model.asked()[1].users[1].contains("as a string"));
}

#[test]
fn a_retry_or_a_resume_asks_an_agent_for_another_answer_in_the_same_conversation() {
    let flow = "[steps.p]\nagent = 'default'\ntask = 'Go.'\nschema.type = 'object'\n";
    let unusable: [(fn() -> Say, _); 3] =
        [(|| Say::text("x"), 3), (|| Say::text(" "), 3), (|| Say::CutOff(Vec::new()), 1)];
    for (say, count) in unusable {
        for retries in [0, 1] {
            let left = std::sync::Mutex::new(0..count);
            let model = Model::new(move |_| left.lock().unwrap().next().map_or(Say::text("{}"), |_| say()));
            let workspace = Workspace::new(&model.engine("openai"));
            let first = run(&workspace, &format!("{flow}retries = {retries}"), &[]);
            assert_eq!((first.field("status") == "ok", resume(&workspace).ok()), (retries == 1, json!({ "p": {} })));
            let users = model.asked().pop().unwrap().users.concat();
            assert!(users.starts_with("Go.") && users.contains("Answer the task again"), "{users}");
        }
    }
}

#[test]
fn items_side_by_side_keep_to_the_budget_and_a_resume_can_raise_it_for_good() {
    let model = Model::new(|_| Say::text("Yes."));
    let workspace = Workspace::new(&model.engine("openai"));
    let flow = "limits.steps = 2\n[steps.m]\nllm = 'Go.'\neach = [1, 2, 3, 4, 5]\nconcurrency = 5\n\
                [steps.ok]\nneeds = ['m']\nhuman = 'More?'\n[steps.last]\nneeds = ['ok']\nllm = 'Go.'";
    run(&workspace, flow, &[]).is("limit", "steps").says("--raise steps=");
    let again = workspace.output(&["flow", "resume", "r"]);
    assert!(crate::harness::text(&again.stderr).contains("cofferdam flow resume r --raise steps=VALUE"));
    assert_eq!(model.asked().len(), 2);
    let raise = |pair| workspace.run(&["flow", "resume", "r", "--raise", pair]);
    for bad in ["steps", "steps=0", "depth=2", "time=5", "cost=1"] {
        raise(bad).is("invalid", "usage");
    }
    workspace.stdout(&["approvals", "approve", &raise("steps=6").pending()]);
    assert_eq!((resume(&workspace).ok(), model.asked().len()), (json!({ "last": "Yes." }), 6));
}

#[test]
fn a_flow_that_ran_out_of_time_goes_on_with_more() {
    let has_hung = std::sync::atomic::AtomicBool::new(false);
    let model = Model::new(move |_| match has_hung.swap(true, std::sync::atomic::Ordering::SeqCst) {
        true => Say::text("Yes."),
        false => Say::Hang,
    });
    let workspace = Workspace::new(&model.engine("openai"));
    run(&workspace, "limits.time = '2s'\n[steps.m]\nllm = 'Go.'", &[]).is("limit", "time");
    assert_eq!(workspace.run(&["flow", "resume", "r", "--raise", "time=1m"]).ok(), json!({ "m": "Yes." }));
}

#[test]
fn a_callers_role_is_refused_where_an_agent_has_another() {
    let model = Model::new(|_| Say::text("Yes."));
    let config = format!("{}[roles.a]\n[roles.b]\n[agents.x]\nrole = 'b'", model.engine("openai"));
    let flow = "[steps.s]\nagent = 'x'\ntask = 'Go.'";
    run(&Workspace::new(&config), flow, &["--role", "a"]).is("invalid", "usage").says("step `s`");
    run(&Workspace::new(&config), flow, &["--role", "b"]).ok();
    run(&Workspace::new(&config), &format!("role = 'a'\n{flow}"), &[]).ok();
}
