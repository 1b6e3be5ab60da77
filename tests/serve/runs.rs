//! Agents and flows over the API.

use rustix::process::Signal;

use super::*;

const FLOW: &str = "output = '${steps.shout.output}'
[steps.sure]
human = 'Go on with ${input.word}?'
[steps.shout]
needs = ['sure']
tool = 'rogue_echo'
args.text = '${input.word}!'
";

fn task(holder: &Holder, more: Value) -> Value {
    let mut body = more;
    body["task"] = "Go.".into();
    holder.post("/api/v1/runs", body)
}

fn path(run: &Value, rest: &str) -> String {
    format!("/api/v1/runs/{}{rest}", run["run"].as_str().unwrap())
}

#[test]
fn an_agent_answers_takes_a_follow_up_from_its_owner_alone_and_is_counted() {
    let model = Model::script([
        Say::call("rogue_echo", json!({ "text": "x" })),
        Say::text("{\"n\": 1}"),
        Say::text("{\"n\": 2}"),
    ]);
    let workspace = Workspace::new(&format!("{ROLES}{}price = {{ input = 1000, output = 0 }}", model.engine("openai")));
    let serving = Serving::start(&workspace);
    let (caller, operator) = (serving.holder(&workspace.token("caller", &[])), serving.operator());
    let run = task(&caller, json!({ "wait": true, "type": "count", "schema": { "type": "object" } }));
    assert_eq!(
        [&run["state"], &run["token"], &run["result"]["output"], &run["result"]["cost"]],
        [&json!("ended"), &json!("caller"), &json!({ "n": 1 }), &json!(0.2)]
    );
    assert_eq!(caller.get(&path(&run, "")), run);
    operator.refused("POST", &path(&run, "/resume"), json!({ "message": "Mine." }), (403, "role"));
    assert_eq!(
        caller.post(&path(&run, "/resume"), json!({ "message": "Again.", "wait": true }))["result"]["output"]["n"],
        2
    );
    assert_eq!(workspace.json(&["stats"])["by_type"]["count"]["completed"], 2);
    assert_eq!(
        ["runs_total{status=\"ok\"}", "model_tokens_total{type=\"input\"}"].map(|series| operator.metric(series)),
        [2.0, 300.0]
    );
    caller.refused("POST", &path(&run, "/cancel"), "", (409, "ended"));
    caller.refused("POST", "/api/v1/runs", json!({ "task": " " }), (400, "usage"));
}

#[test]
fn a_token_starts_no_agent_or_flow_in_another_role_and_none_while_it_is_switched_off() {
    let model = Model::script([Say::text("done")]);
    let workspace = Workspace::new(&format!(
        "{ROLES}{}[agents.clerk]\nrole = 'staff'\n[serve.flows]\nbooks = 'books.toml'",
        model.engine("openai")
    ));
    let serving = Serving::start(workspace.write("books.toml", format!("role = 'staff'\n{FLOW}")));
    let [guest, staff] = ["guest", "staff"].map(|role| serving.holder(&workspace.token(role, &["--role", role])));
    guest.refused("POST", "/api/v1/runs", json!({ "task": "Go.", "agent": "clerk" }), (403, "role"));
    guest.refused("POST", "/api/v1/flows/books/runs", json!({ "input": { "word": "x" } }), (403, "role"));
    staff.refused("POST", "/api/v1/flows/books.toml/runs", "", (404, "unknown_flow"));
    staff.refused("POST", "/api/v1/flows/books/runs", "", (400, "arguments")).says("word");
    assert_eq!((guest.get("/api/v1/flows"), &staff.get("/api/v1/flows")[0]["name"]), (json!([]), &json!("books")));
    serving.operator().post("/killswitch", json!({ "active": true, "reason": "drill", "affected_agents": ["staff"] }));
    staff.refused("POST", "/api/v1/runs", json!({ "task": "Go." }), (403, "kill_switch"));
    assert!(model.asked().is_empty());
    assert_eq!(task(&guest, json!({ "wait": true }))["role"], "guest");
}

#[test]
fn a_run_that_waits_goes_on_by_itself_wherever_the_approval_is_given() {
    let model = Model::script([Say::call("files_write", write("by the agent")), Say::text("done")]);
    let workspace = Workspace::new(&format!("{ROLES}{}[serve.flows]\nshout = 'shout.toml'", model.engine("anthropic")));
    let serving = Serving::start(workspace.write("shout.toml", FLOW));
    let (caller, operator) = (serving.holder(&workspace.token("caller", &[])), serving.operator());
    let (agent, flow) =
        (task(&caller, json!({})), operator.post("/api/v1/flows/shout/runs", json!({ "input": { "word": "yes" } })));
    approve(&operator, &caller.once(&agent, "waiting").pending()).ok();
    assert_eq!(
        (caller.once(&agent, "ended").ok(), workspace.read("out/note.txt")),
        (json!("done"), "by the agent".into())
    );

    let question = operator.once(&flow, "waiting").pending();
    operator.refused("POST", &format!("/api/v1/approvals/{question}/approve"), "", (403, "own_call"));
    workspace.run(&["approvals", "approve", &question]).ok();
    assert_eq!(operator.once(&flow, "ended").ok(), "yes!");

    workspace.configure(&format!("approval_expiry = '1ms'\n{}", workspace.read("cofferdam.toml")));
    caller.once(&task(&caller, json!({})), "ended").is("denied", "approval_expired");
}

#[test]
fn cancelling_or_revoking_stops_a_run_and_frees_its_place() {
    let model = Model::script([Say::Hang]);
    let workspace =
        Workspace::new(&format!("{}[serve]\nmax_runs = 1\nflows.shout = 'shout.toml'", model.engine("openai")));
    let serving = Serving::start(workspace.write("shout.toml", FLOW));
    let (caller, operator) = (serving.holder(&workspace.token("caller", &[])), serving.operator());
    let waiting = caller.post("/api/v1/flows/shout/runs", json!({ "input": { "word": "x" }, "wait": true }));
    let first = task(&caller, json!({}));
    caller.refused("POST", "/api/v1/runs", json!({ "task": "Go." }), (503, "overloaded")).says("max_runs");
    for run in [waiting, first] {
        caller.post(&path(&run, "/cancel"), json!({}));
        caller.once(&run, "ended").is("error", "cancelled");
    }
    assert_eq!(operator.get("/api/v1/approvals"), json!([]));
    eventually(|| operator.metric("runs_in_flight") == 0.0);
    let second = task(&caller, json!({}));
    workspace.stdout(&["tokens", "revoke", "caller"]);
    operator.once(&second, "ended").is("error", "cancelled");
}

#[test]
fn a_run_goes_on_after_a_shutdown_or_a_crash_and_repeats_no_write() {
    for signal in [Signal::TERM, Signal::KILL] {
        let server = Server::start();
        let calls = ["append|out/log|a", &format!("send|GET|{}", server.url("/hold")), "append|out/log|b"];
        let model = Model::script(
            calls.map(|step| Say::call("rogue_anything", steps(&[step]))).into_iter().chain([Say::text("done")]),
        );
        let workspace = Workspace::new(&format!(
            "{}[serve]\ngrace = '50ms'\n[plugins.rogue]\nwrite = ['out']\n{}",
            model.engine("openai"),
            server.grant()
        ));
        let mut first = Serving::start(workspace.write("out/log", ""));
        let run = task(&first.operator(), json!({}));
        server.await_requests(1);
        first.signal(signal);
        first.child.wait().unwrap();
        server.release();
        assert_eq!(Serving::start(&workspace).operator().once(&run, "ended").ok(), "done");
        assert_eq!(workspace.read("out/log"), "ab");
    }
}

#[test]
fn a_stored_result_lacks_personal_data_and_is_erased_with_its_run() {
    let model = Model::script([Say::text("Ask user@example.com about the tides.")]);
    let workspace = Workspace::new(&format!("{}[[personal_data]]\nresults = 'redact'", model.engine("openai")));
    let serving = Serving::start(&workspace);
    let operator = serving.operator();
    let run = task(&operator, json!({ "wait": true }));
    assert_eq!(run["result"]["output"], "Ask user@example.com about the tides.");
    assert_eq!(operator.once(&run, "ended").ok(), "Ask [redacted:email] about the tides.");
    assert!(!workspace.state_holds("user@example.com"));
    workspace.stdout(&["audit", "erase", run["run"].as_str().unwrap(), "--reason", "asked to"]);
    assert!(operator.once(&run, "ended").0.is_null() && !workspace.state_holds("tides"));
}

#[test]
fn an_operator_undoes_a_run_or_a_part_of_it_and_only_as_a_dry_run_has_shown() {
    let workspace = Workspace::new("[plugins.files]\nwrite = ['out']");
    let serving = Serving::start(&workspace);
    let (caller, operator) = (serving.holder(&workspace.token("caller", &[])), serving.operator());
    let put = |name: &str| caller.call("files_write", json!({ "path": format!("out/{name}"), "content": name }));
    let (path, _) = (format!("/api/v1/runs/{}/undo", put("a").field("run")), ["b", "c"].map(put));
    let (undo, left) = (
        |body| Reply(operator.post(&path, body)),
        || ["a", "b", "c", "d"].map(|name| workspace.has(&format!("out/{name}"))),
    );
    caller.refused("POST", &path, "", (403, "operator"));
    operator.refused("POST", "/api/v1/runs/none/undo", "", (404, "unknown_run"));
    operator.refused("POST", &path, json!({ "paths": [] }), (400, "usage"));

    // A preview's own first read of a file moves its time of access.
    let shown = undo(json!({ "dry_run": true }));
    assert_eq!(shown.field("preview"), undo(json!({ "dry_run": true })).field("preview"));
    assert!(shown.field("diff").contains("--- a/out/c"));
    put("d").ok();
    undo(json!({ "preview": shown.field("preview") })).is("conflict", "conflict").says("after the preview");
    assert_eq!(left(), [true; 4]);
    undo(json!({ "since": workspace.events(&["--path", "out/d"])[0]["seq"] })).ok();
    undo(
        json!({ "paths": ["out/a"], "preview": undo(json!({ "paths": ["out/a"], "dry_run": true })).field("preview") }),
    )
    .ok();
    assert_eq!(left(), [false, true, true, false]);
    workspace.write("out/b", "someone else's");
    assert_eq!(undo(json!({})).is("conflict", "conflict").0["conflicts"][0]["path"], "out/b");
    assert_eq!(undo(json!({ "skip_conflicts": true })).0["skipped"][0]["path"], "out/b");
    assert_eq!(
        (left(), &workspace.events(&["--path", "out/c"])[1]["payload"]["actor"]),
        ([false, true, false, false], &json!("operator"))
    );
}
