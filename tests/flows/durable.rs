//! `flow resume`.

use super::*;
use crate::harness::kill_before_event;

fn append(name: &str, text: &str, more: &str) -> String {
    format!("[steps.{name}]\ntool = 'rogue_files'\nargs.steps = ['append|out/log|{text}']\n{more}\n")
}

#[test]
fn a_flow_killed_before_each_event_resumes_to_the_same_end_and_repeats_no_finished_step() {
    let flow = [
        "output = '${steps.last.output} ${steps.boss.output}'\n".into(),
        append("first", "a", ""),
        append("items", "${item}", "needs = ['first']\neach = ['b', 'c']\nconcurrency = 1"),
        "[steps.boss]\nneeds = ['items']\ncrew = 'boss'\ntask = 'Go.'\n".into(),
        "[steps.v]\nneeds = ['boss']\ncheck = 'steps.boss.output == 2'\nrecompute = 'again'\n".into(),
        append("again", "e", "output = 2"),
        "[steps.last]\nneeds = ['v']\ntool = 'files_read'\nargs.path = 'out/log'".into(),
    ];
    let fresh = || {
        let model = Model::new(|asked| match (asked.system.as_str(), asked.turns) {
            ("boss", 0) => Say::call("delegate", json!({ "agent": "default", "task": "Append." })),
            ("", 0) => Say::call("rogue_files", json!({ "steps": ["append|out/log|d"] })),
            _ => Say::text("1"),
        });
        let workspace = Workspace::new(&format!(
            "{FILES}{}[agents.boss]\ninstructions = 'boss'\nspecialists = ['default']",
            model.engine("openai")
        ));
        workspace.write("out/log", "").write("flow.toml", flow.concat());
        (workspace, model)
    };
    let (start, (undisturbed, _model)) = (["flow", "run", "flow.toml", "--run", "r"], fresh());
    assert_eq!(undisturbed.run(&start).ok(), "abcde 2");
    for seq in 2..=undisturbed.events(&[]).len() {
        let (workspace, _model) = fresh();
        kill_before_event(&workspace, seq, &start);
        workspace.write("flow.toml", "changed meanwhile");
        let reply = resume(&workspace);
        assert_eq!((reply.ok(), &reply.0["steps"], calls(&workspace)), (json!("abcde 2"), &json!(4), 6), "event {seq}");
    }
}

#[test]
fn a_resume_tries_again_only_the_step_that_stopped_the_flow_and_the_whole_can_be_undone_and_replayed() {
    let workspace = Workspace::new(FILES);
    let flow =
        format!("{}[steps.b]\nneeds = ['a']\ntool = 'files_read'\nargs.path = 'docs/late'", append("a", "x", ""));
    run(workspace.write("out/log", ""), &flow, &[]).is("error", "tool_error");
    resume(&workspace).is("error", "tool_error");
    workspace.write("docs/late", "here");
    for _ in 0..2 {
        assert_eq!(
            (resume(&workspace).ok(), workspace.read("out/log"), calls(&workspace)),
            (json!({ "b": "here" }), "x".into(), 4)
        );
    }
    run(&workspace, &flow, &[]).is("invalid", "usage").says("flow resume r");
    workspace.run(&["flow", "resume", "other"]).is("invalid", "unknown_run");

    assert_eq!(workspace.json(&["replay", "r"])["differences"], json!([]));
    workspace.configure(&format!("{FILES}deny = ['log']"));
    assert_eq!(workspace.json(&["replay", "r"])["differences"][0]["now"]["reason"], "deny_rule");
    workspace.run(&["undo", "r"]).ok();
    assert_eq!(workspace.read("out/log"), "");
}

#[test]
fn a_tool_steps_approval_is_carried_out_once() {
    let workspace = Workspace::new(&format!("{FILES}[roles.r]\nask = ['*']"));
    let mut reply =
        run(workspace.write("out/log", ""), &append("a", "${item}", "each = ['x']\nretries = 1"), &["--role", "r"]);
    workspace.run(&["approvals", "approve", &reply.pending()]).ok();
    reply = resume(&workspace);
    assert_eq!((reply.field("status"), workspace.read("out/log").as_str()), ("ok", "x"));
}

#[test]
fn a_resumed_flow_never_takes_the_marks_of_personal_data_for_the_data() {
    let workspace = Workspace::new(&format!("{FILES}[[personal_data]]\ntools = ['files_read']\narguments = 'block'"));
    let flow = "[steps.a]\ntool = 'files_read'\nargs.path = 'docs/a.txt'\n[steps.ok]\nneeds = ['a']\nhuman = 'Copy?'\n\
                [steps.b]\nneeds = ['ok']\ntool = 'files_write'\nargs = { path = 'out/x', content = '${steps.a.output}' }";
    let approval = run(workspace.write("docs/a.txt", "ada@example.com"), flow, &[]).pending();
    workspace.stdout(&["approvals", "approve", &approval]);
    resume(&workspace).is("error", "masked").says("steps.a");
    assert!(!workspace.has("out/x") && !workspace.state_holds("ada@"));
}

#[test]
fn neither_the_default_output_nor_a_steps_own_passes_masked_data_on() {
    let read = "[steps.ok]\nhuman = 'Sure?'\n[steps.a]\ntool = 'files_read'\nargs.path = 'docs/a.txt'\n";
    let shaped = |needs| echo("b", "x", &format!("needs = {needs}\noutput = '${{steps.a.output}}'"));
    for more in [String::new(), shaped("['a']"), shaped("['a', 'ok']")] {
        let workspace =
            Workspace::new(&format!("{FILES}[[personal_data]]\ntools = ['files_read']\narguments = 'block'"));
        let approval = run(workspace.write("docs/a.txt", "ada@example.com"), &format!("{read}{more}"), &[]).pending();
        workspace.stdout(&["approvals", "approve", &approval]);
        let before = calls(&workspace);
        resume(&workspace).is("error", "masked");
        assert_eq!(calls(&workspace), before);
    }
}
