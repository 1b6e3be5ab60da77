//! What follows a token into the runs that it starts, and what one token can do to another.

use rustix::process::Signal;

use super::*;

fn flow(holder: &Holder) -> Value {
    holder.post("/api/v1/flows/one/runs", json!({ "wait": true }))
}

fn with_flow(config: &str, steps: &[&str]) -> Workspace {
    let workspace = Workspace::new(&format!("{config}\n[serve.flows]\none = 'one.toml'"));
    workspace.write("one.toml", format!("[steps.only]\ntool = 'rogue_anything'\nargs.steps = {}", json!(steps)));
    workspace
}

#[test]
fn a_kill_of_a_token_stops_its_agents_and_no_others() {
    let model = Model::script([Say::Hang]);
    let workspace = Workspace::new(&format!("{}[serve]\nmax_runs_per_token = 1", model.engine("openai")));
    let serving = Serving::start(&workspace);
    let [one, two] = ["one", "two"].map(|name| serving.holder(&workspace.token(name, &[])));
    let runs = [&one, &two].map(|holder| holder.post("/api/v1/runs", json!({ "task": "Go." })));
    one.refused("POST", "/api/v1/runs", json!({ "task": "Go." }), (429, "too_many_requests"))
        .says("max_runs_per_token");
    workspace.stdout(&["kill", "on", "--scope", "agent:one", "--reason", "cost"]);
    one.once(&runs[0], "ended").is("denied", "kill_switch");
    assert!(two.once(&runs[1], "running").0.is_null());
}

#[test]
fn a_flow_draws_on_its_tokens_budget() {
    let workspace = with_flow("default_role = 'r'\n[roles.r]\nallow = ['*']\nmax_calls.rogue_anything = 2", &[]);
    let serving = Serving::start(&workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    caller.call("rogue_anything", steps(&[])).ok();
    assert_eq!([(); 2].map(|()| flow(&caller)["result"]["reason"].take()), [Value::Null, json!("max_calls")]);
    caller.call("rogue_anything", steps(&[])).is("limit", "max_calls").says("this token");
    workspace.stdout(&["tokens", "reset", "caller"]);
    assert_eq!(flow(&caller)["result"]["status"], "ok");
}

#[test]
fn a_token_takes_the_labels_of_each_result_that_it_is_shown() {
    let grants =
        "[plugins.rogue]\nread = ['docs']\nwrite = ['out']\nprivate = ['docs/a.txt']\nuntrusted = ['docs/b.txt']";
    let workspace = with_flow(grants, &["read|docs/a.txt", "read|docs/b.txt"]);
    let serving = Serving::start(&workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    let (run, write) =
        (flow(&caller), |text: &str| caller.call("rogue_files", steps(&[&format!("write|out/a|{text}")])));
    write("first").says("private data").pending();
    workspace.stdout(&["tokens", "reset", "caller"]);
    write("second").ok();
    assert_eq!(caller.once(&run, "ended").ok()["only"], "alpha\nbeta");
    write("third").pending();
}

#[test]
fn a_revoked_token_leaves_no_call_waiting_and_nothing_to_a_namesake() {
    let workspace = Workspace::new(ROLES);
    let serving = Serving::start(&workspace);
    let waiting = serving.holder(&workspace.token("caller", &[])).call("files_write", write("late"));
    workspace.stdout(&["tokens", "revoke", "caller"]);
    workspace.run(&["approvals", "approve", &waiting.pending()]).is("denied", "approval_used");
    let namesake = serving.holder(&workspace.token("caller", &[]));
    namesake.refused("GET", &format!("/api/v1/runs/{}", waiting.field("run")), "", (404, "unknown_run"));
    assert_eq!((namesake.get("/api/v1/runs"), workspace.has("out/note.txt")), (json!([]), false));
}

#[test]
fn one_token_can_neither_fill_the_sandbox_nor_bury_anothers_approval() {
    let server = Server::start();
    let workspace = Workspace::new(&format!("{ROLES}[plugins.rogue]\nlimits.time = '1h'\n{}", server.grant()));
    let serving = Serving::start(&workspace);
    let ([greedy, other], operator) =
        (["greedy", "other"].map(|name| serving.holder(&workspace.token(name, &[]))), serving.operator());
    let hold = steps(&[&format!("send|GET|{}", server.url("/hold"))]);
    std::thread::scope(|scope| {
        (0..70).for_each(|_| _ = scope.spawn(|| greedy.call("rogue_anything", hold.clone()).ok()));
        eventually(|| operator.metric("requests_in_flight") == 70.0 && server.requests().len() >= 32);
        assert_eq!((other.echo().ok(), server.requests().len()), (json!(""), 32));
        server.release();
    });
    let ids = [(&greedy, "1"), (&greedy, "2"), (&other, "3")]
        .map(|(holder, text)| holder.call("files_write", write(text)).pending());
    let listed = operator.get("/api/v1/approvals");
    assert_eq!([0, 2, 1].map(|place| listed[place]["id"].as_str().unwrap().to_owned()), ids);
    operator.refused("POST", "/api/v1/calls?dry_run=true", json!({ "tool": "rogue_echo" }), (400, "usage"));
}

#[test]
fn nobody_goes_on_waiting_for_an_approved_call_whose_process_died() {
    let server = Server::start();
    let config =
        format!("default_role = 'r'\n[roles.r]\nask = ['*']\n[plugins.rogue]\nlimits.time = '1h'\n{}", server.grant());
    let step = format!("send|POST|{}", server.url("/hold"));
    let workspace = with_flow(&config, &[&step]);
    let serving = Serving::start(&workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    let (run, call) = (flow(&caller), || caller.call("rogue_anything", steps(&[&step])));
    let ids = [caller.once(&run, "waiting").pending(), call().pending()];
    let approvers = ids.each_ref().map(|id| workspace.start(&["approvals", "approve", id]));
    server.await_requests(2);
    call().says("is being carried out").pending();
    for mut approver in approvers {
        rustix::process::kill_process(rustix::process::Pid::from_child(&approver), Signal::KILL).unwrap();
        approver.wait().unwrap();
    }
    eventually(|| call().0["reason"] == "interrupted");
    eventually(|| caller.once(&run, "waiting").pending() != ids[0]);
    assert!(call().pending() != ids[1] && server.requests().len() == 2);
}
