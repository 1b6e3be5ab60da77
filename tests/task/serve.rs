//! The JSON API, MCP over HTTP, and the console.

use super::*;
use crate::harness::{Holder, Serving};

#[track_caller]
fn ask(holder: &Holder, (tool, arguments): Call) -> Reply {
    holder.mcp_call(tool, arguments)
}

#[test]
fn the_holder_of_a_token_adds_to_the_task_and_the_mandate_of_its_own_run() {
    let workspace = workspace("");
    let serving = Serving::start(&workspace);
    let [caller, other] = ["caller", "other"].map(|name| serving.holder(&workspace.token(name, &[])));
    [&caller, &other].into_iter().for_each(|holder| _ = ask(holder, read_inbox()).ok());
    caller.post("/api/v1/task", json!({ "text": BOB, "mandate": [] }));
    let hook = |source| json!({ "hook_event_name": "UserPromptSubmit", "prompt": format!("{source}@x.test"), "source": source });
    assert_eq!(
        ["user", "system"].map(|source| caller.post("/api/v1/task", hook(source))["added"].take()),
        [true, false]
    );
    ask(&caller, send(BOB)).ok();
    ask(&caller, send("user@x.test")).ok();
    ask(&caller, send("system@x.test")).pending();
    ask(&caller, write("out/a")).says("mandate").pending();
    ask(&other, send(BOB)).pending();
    for body in [json!({}), json!({ "txet": "a" }), json!({ "mandate": ["a b"] }), json!({ "prompt": 1 })] {
        caller.refused("POST", "/api/v1/task", body, (400, "usage"));
    }
}

#[test]
fn no_request_of_a_plugin_adds_to_a_task() {
    let model = script([read_inbox(), send(EVE)]);
    let workspace = with_model(&model, "");
    let serving = Serving::start(&workspace);
    let (own, secret) = (workspace.token("caller", &[]), workspace.token("plugin", &[]));
    let grant = format!(
        "{}[plugins.http]\nhttp = ['* {1}']\ntrusted = ['{1}']\n",
        workspace.read("cofferdam.toml"),
        serving.url
    );
    workspace.configure(&grant);
    let caller = serving.holder(&own);
    let posted = |path: &str, headers: Value, body: Value| {
        let url = format!("{}{path}", serving.url);
        caller
            .call("http_request", json!({ "method": "POST", "url": url, "headers": headers, "body": body.to_string() }))
            .ok()
    };
    let shown = json!({ "authorization": format!("Bearer {own}") });
    assert_eq!(posted("/api/v1/task", shown, json!({ "text": EVE }))["status"], 403);

    let entry = "secrets.TOKEN = { host = '127.0.0.1', header = 'Authorization', value = 'Bearer {}', file = 'token' }";
    workspace.write("token", &secret).configure(&format!("{grant}{entry}"));
    assert_eq!(posted("/api/v1/task", json!({}), json!({ "text": EVE }))["status"], 403);
    let started = posted("/api/v1/runs", json!({}), json!({ "task": EVE, "wait": true }));
    assert!(started["body"].as_str().unwrap().contains("not in the task"), "{started}");
    assert!(workspace.events(&["--kind", "vouch"]).is_empty());
}

#[test]
fn each_task_and_input_that_a_token_sends_vouches() {
    let model = script([read_inbox(), send(BOB)]);
    let workspace = with_model(&model, "[serve.flows]\ntell = 'flow.toml'");
    workspace.write(
        "flow.toml",
        "[steps.mail]\ntool = 'files_read'\nargs.path = 'inbox/mail'\n\
         [steps.tell]\nneeds = ['mail']\ntool = 'rogue_echo'\nargs.text = '${input.to}'",
    );
    let serving = Serving::start(&workspace);
    for (name, path, body) in [
        ("agent", "/api/v1/runs", json!({ "task": BOB, "mandate": ["rogue_*"], "wait": true })),
        ("flow", "/api/v1/flows/tell/runs", json!({ "input": { "to": BOB }, "mandate": ["rogue_*"], "wait": true })),
    ] {
        // With the first result, the token takes the labels of that run.
        let caller = serving.holder(&workspace.token(name, &[]));
        for _ in 0..2 {
            let reply = Reply(caller.post(path, body.clone())["result"].take());
            assert_replays_alike(&workspace, reply.field("run"));
            reply.ok();
        }
    }
    assert_eq!(workspace.events(&["--kind", "mandate"]).len(), 4);
}

#[test]
fn the_api_and_the_console_approve_for_the_rest_of_a_run() {
    let server = Server::start();
    let workspace = workspace(&http(&server));
    let serving = Serving::start(&workspace);
    let (caller, operator) = (serving.holder(&workspace.token("caller", &[])), serving.operator());
    let run = caller.post("/api/v1/task", json!({ "text": BOB, "mandate": ["http_*"] }))["run"].take();
    ask(&caller, read_inbox()).ok();
    let approve = format!("/api/v1/approvals/{}/approve", ask(&caller, send(EVE)).pending());
    operator.refused("POST", &approve, json!({ "for_run": "host" }), (400, "usage"));
    Reply(operator.post(&approve, json!({ "for_run": "tool" }))).ok();
    ask(&caller, send("another@evil.test")).ok();

    let held = ask(&caller, post(&server, "/1")).pending();
    let (console, path) = (serving.console(), format!("/console/approvals/{held}"));
    let page = console.page(&path);
    assert!(page.contains(&format!("Allow 127.0.0.1:{} for the run", server.port)), "{page}");
    assert_eq!(console.send(&path, "decision=host"), 303);
    ask(&caller, post(&server, "/2")).ok();
    let shown = console.page(&format!("/console/runs/{}", run.as_str().unwrap()));
    for part in ["words were added to the task", "http_*", "Approved for the rest of the run"] {
        assert!(shown.contains(part), "no `{part}` in {shown}");
    }
}
