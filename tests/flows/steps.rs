//! Each kind of step, and the keys that all share.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::harness::text;

const NOTE: &str = r#"
output = "${steps.note.output}"

[steps.note]
tool = "files_read"
args = { path = "${input.file}" }

[steps.verify]
needs = ["note"]
check = "steps.note.status == 'ok'"
"#;

#[test]
fn a_tool_step_goes_through_the_gate_and_its_refusal_is_the_flows() {
    assert_eq!(run(&Workspace::new(FILES), NOTE, &["file=docs/a.txt"]).ok(), "alpha");
    let refused = run(&Workspace::new(FILES), NOTE, &["file=cofferdam.toml"]);
    assert_eq!(progress(refused.is("denied", "not_granted").says("step `note`")), "note:denied");
    assert_eq!(run(&Workspace::new(""), NOTE, &["file=docs/b.txt", "--read", "docs"]).ok(), "beta");
    let roles = format!("{FILES}[roles.a]\nallow = ['*']\n[roles.b]");
    run(&Workspace::new(&roles), &format!("role = 'b'{NOTE}"), &["file=docs/a.txt"]).is("denied", "role");
    run(&Workspace::new(&roles), &format!("role = 'b'{NOTE}"), &["file=docs/a.txt", "--role", "a"])
        .is("invalid", "usage");
}

#[test]
fn input_is_typed_defaulted_and_checked_before_anything_runs() {
    let workspace = Workspace::new(FILES);
    run(&workspace, NOTE, &[]).is("invalid", "arguments").says("\"file\" is a required");
    run(&workspace, NOTE, &["file=x", "fiel=y"]).is("invalid", "arguments").says("`fiel`");
    let flow = format!(
        "output = ['${{input.code}}', '${{input.count + 1}}', '${{steps.a.output}}']\n\
         [input]\ncode = {{ type = 'string' }}\ncount = {{ type = 'integer', default = 2 }}\n{}",
        echo("a", "<${input.code}>", "")
    );
    run(&workspace, &flow, &["code=1", "count=many"]).is("invalid", "arguments").says("`count`");
    assert_eq!((calls(&workspace), run(&workspace, &flow, &["code=${1}"]).ok()), (0, json!(["${1}", 3, "<${1}>"])));
}

#[test]
fn a_false_condition_skips_a_step_and_all_that_needs_it() {
    let flow = [echo("a", "x", "when = 'input.on'"), echo("b", "x", "needs = ['a']"), echo("c", "x", "")].concat();
    let reply = run(&Workspace::new(""), &flow, &["on=false"]);
    assert_eq!((progress(&reply).as_str(), reply.ok()), ("a:skipped b:skipped c:ok", json!({ "c": "x" })));
    run(&Workspace::new(""), &flow, &["on=maybe"]).is("error", "expression").says("neither true nor false");
}

#[test]
fn a_failed_check_stops_the_flow_and_shows_what_it_saw() {
    let flow = |total| {
        let sum = "[steps.sum]\ntool = 'data_calc'\nargs.expression = '0.1 + 0.2'\n";
        format!(
            "{sum}[steps.v]\nneeds = ['sum']\ncheck = 'steps.sum.output.result == {total}'\n{}",
            echo("after", "x", "needs = ['v']")
        )
    };
    run(&Workspace::new(""), &flow("0.1 + 0.2"), &[]).ok();
    let reply = run(&Workspace::new(""), &flow("0.30000000000000004"), &[]);
    assert_eq!(progress(reply.is("error", "check").says(r#""result":"0.3""#)), "sum:ok v:error");
}

#[test]
fn steps_and_items_run_side_by_side_up_to_their_bound_and_keep_their_order() {
    let server = Server::start();
    let workspace = Workspace::new(&format!("[plugins.http]\n{}\nlimits.time = '1h'", server.grant()));
    let fetch = |query| format!("tool = 'http_request'\nargs = {{ method = 'GET', url = '{}' }}\n", server.url(query));
    let flow = format!(
        "output = '${{steps.many.output}}'\n[steps.one]\n{}[steps.many]\neach = '${{input.items}}'\nconcurrency = 2\n{}output = '${{index}}=${{item}}'",
        fetch("/hold"),
        fetch("/hold?${item}")
    );
    let running = workspace.write("flow.toml", flow).start(&["flow", "run", "flow.toml", "items=[5, 6, 7, 8]"]);
    server.await_requests(3);
    workspace.stdout(&["log"]);
    assert_eq!(server.requests().len(), 3);
    server.release();
    assert_eq!(Reply::of(running).ok(), json!(["0=5", "1=6", "2=7", "3=8"]));
}

#[test]
fn retries_are_bounded_and_repeat_neither_a_refusal_nor_a_request_that_may_have_had_an_effect() {
    let server = Server::start();
    let config = format!("{FILES}{}", server.grant());
    let post = format!("'send|POST|{}', 'read|out/none'", server.url("/"));
    for (steps, status, attempts) in
        [("'read|out/none'", "error", 3), ("'read|elsewhere'", "denied", 1), (&post, "error", 1)]
    {
        let workspace = Workspace::new(&config);
        let reply =
            run(&workspace, &format!("[steps.a]\ntool = 'rogue_anything'\nargs.steps = [{steps}]\nretries = 2"), &[]);
        assert_eq!((reply.field("status"), calls(&workspace)), (status, attempts));
        if steps == post {
            resume(&workspace).says("this may repeat a call").pending();
        }
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_step_stops_at_its_timeout_and_a_flow_at_its_time_limit_or_the_kill_switch() {
    let (workspace, sleep) = (Workspace::new(FILES), "[steps.a]\ntool = 'rogue_sleep'\n");
    run(&workspace, &format!("{sleep}timeout = '100ms'\nretries = 1"), &[]).is("limit", "timeout");
    assert_eq!(calls(&workspace), 2);
    run(&Workspace::new(FILES), &format!("limits.time = '100ms'\n{sleep}"), &[]).is("limit", "time");

    let running = workspace.write("flow.toml", sleep).start(&["flow", "run", "flow.toml"]);
    workspace.stdout(&["kill", "on", "--reason", "drill"]);
    Reply::of(running).is("denied", "kill_switch");
}

#[test]
fn an_llm_step_is_one_typed_completion_with_no_tools() {
    let other = Model::script([
        Say::call("files_write", json!({ "path": "out/x", "content": "" })),
        Say::text("seven"),
        Say::text(r#"{"n": 7}"#),
    ]);
    let workspace =
        Workspace::new(&format!("{FILES}{}", other.engine("anthropic").replace("[engine]", "[engines.other]")));
    let flow = "output = '${steps.a.output.n}'\n[steps.a]\nllm = 'Count ${input.what}.'\nengine = 'other'\ninstructions = 'Be exact.'\n\
                schema = { type = 'object', properties.n.type = 'integer', required = ['n'] }";
    let reply = run(&workspace, flow, &["what=sheep"]);
    assert_eq!((reply.ok(), &reply.0["steps"], calls(&workspace)), (json!(7), &json!(3), 0));
    let asked = other.asked().remove(0);
    assert_eq!((asked.system.as_str(), asked.users[0].as_str(), asked.tools.len()), ("Be exact.", "Count sheep.", 0));
}

#[test]
fn a_failed_completion_is_retried_and_all_model_steps_draw_on_the_flows_budget() {
    let count = AtomicUsize::new(0);
    let model = Model::new(move |_| {
        if count.fetch_add(1, SeqCst) == 0 { Say::Status(400, String::new(), "{}".into()) } else { Say::text("Yes.") }
    });
    let config = format!("{}price = {{ input = 1000, output = 0 }}", model.engine("openai"));
    assert_eq!(run(&Workspace::new(&config), "[steps.a]\nllm = 'Go.'\nretries = 1", &[]).ok(), json!({ "a": "Yes." }));
    for (key, limit) in [("steps", "2"), ("tokens", "200"), ("cost", "0.2")] {
        let flow = format!(
            "limits.{key} = {limit}\n[steps.a]\nllm = 'Go.'\neach = [1, 2, 3]\nconcurrency = 1\non_failure = 'missing'"
        );
        assert_eq!(run(&Workspace::new(&config), &flow, &[]).is("limit", key).says("in flow.toml").0["steps"], 2);
    }
}

#[test]
fn a_route_takes_the_branches_that_are_picked_and_its_fallback_when_unsure() {
    let branches = ["a", "b", "rest"].map(|name| echo(name, name, "needs = ['pick']")).concat();
    for (multiple, said, taken) in [
        (false, r#"{"branch": "b"}"#, json!({ "b": "b" })),
        (true, r#"{"branches": ["b", "a"]}"#, json!({ "a": "a", "b": "b" })),
        (false, r#"{"branch": "unsure"}"#, json!({ "rest": "rest" })),
        (true, r#"{"branches": []}"#, json!({ "rest": "rest" })),
        (false, r#"{"branch": "pick"}"#, json!({ "rest": "rest" })),
    ] {
        let model = Model::script([Say::text(said)]);
        let flow = format!(
            "[steps.pick]\nroute = 'Text'\nbranches = {{ a = 'apples', b = 'pears' }}\nfallback = 'rest'\nmultiple = {multiple}\n{branches}"
        );
        assert_eq!(run(&Workspace::new(&model.engine("openai")), &flow, &[]).ok(), taken, "{said}");
        assert!(model.asked()[0].system.contains("- a: apples\n- b: pears\n"));
    }
}

#[test]
fn a_human_step_waits_while_others_go_on_and_a_no_ends_the_flow() {
    let flow = format!(
        "output = '${{steps.ok.output.note}}'\n[steps.ok]\nhuman = 'Pay ${{input.who}}?'\n{}{}",
        echo("after", "x", "needs = ['ok']"),
        echo("beside", "x", "")
    );
    for decision in ["approve", "deny"] {
        let workspace = Workspace::new("");
        let waiting = run(&workspace, &flow, &["who=ACME\x1b[2J"]);
        assert_eq!(
            (progress(&waiting).as_str(), resume(&workspace).pending()),
            ("ok:pending beside:ok", waiting.pending())
        );
        assert!(workspace.stdout(&["approvals", "list"]).contains("Pay ACME\\u001b[2J?"));
        workspace.stdout(&["approvals", decision, &waiting.pending(), "--reason", "agreed"]);
        match decision {
            "approve" => assert_eq!((resume(&workspace).ok(), calls(&workspace)), (json!("agreed"), 2)),
            _ => assert_eq!(
                progress(resume(&workspace).is("denied", "approval_denied").says("no to this question"))
                    .split(' ')
                    .next(),
                Some("ok:denied")
            ),
        }
    }
    let workspace = Workspace::new("");
    let (code, screen) =
        workspace.write("flow.toml", &flow).on_terminal(&["flow", "run", "flow.toml", "who=ACME"], "Approve?", "y\n");
    assert!(code == 0 && screen.contains("after"), "{screen}");
}

#[test]
fn each_steps_progress_goes_to_stderr_and_the_output_alone_to_stdout() {
    let workspace = Workspace::new(FILES);
    let output = workspace.write("flow.toml", NOTE).output(&["flow", "run", "flow.toml", "file=docs/a.txt"]);
    assert_eq!(text(&output.stdout), "alpha\n");
    assert!(text(&output.stderr).contains("ok  note (tool, ") && text(&output.stderr).contains("ok  verify (check, "));
}

#[tokio::test]
async fn the_library_runs_and_resumes_a_flow() {
    let workspace = Workspace::new(FILES);
    workspace.write("flow.toml", format!("{NOTE}[steps.ok]\nhuman = 'Sure?'"));
    let host = cofferdam::Host::open(workspace.path("cofferdam.toml")).unwrap();
    let input = serde_json::Map::from_iter([("file".into(), Value::from("docs/a.txt"))]);
    let waiting = host.run_flow(workspace.path("flow.toml"), cofferdam::Caller::new(), input).await;
    assert_eq!(host.approve(waiting.approval().unwrap(), "operator", None).await.status(), cofferdam::Status::Ok);
    assert_eq!(host.resume_flow(waiting.run().unwrap()).await.output(), "alpha");
}

#[test]
fn kept_values_are_found_by_every_spelling() {
    let shape = "output = \"${[input.rows[index].id, steps['a-b'].output + '!', has(input.rows), has(input.no)]}\"";
    let flow = echo("a-b", "x", "") + &echo("c", "x", &format!("needs = ['a-b']\neach = [0]\n{shape}"));
    let reply = run(&Workspace::new(""), &flow, &[r#"rows=[{"id": 7}]"#]);
    assert_eq!(reply.ok(), json!({ "c": [[7, "x!", true, false]] }));
}
