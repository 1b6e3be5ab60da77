//! Each test sets a workspace up, and the scenario of its name drives Chromium through the console, on a desk and on a phone.

use super::*;
use crate::harness::{guests, repository};

const WIDTHS: [u32; 2] = [1280, 360];
const MARKUP: &str = "</pre><img src=x onerror=alert(1)><script>alert(2)</script><h1 id=injected>\u{202e}";

#[track_caller]
fn browse(workspace: &Workspace, serving: &Serving, scenario: &str, width: u32, mut given: Value) {
    (given["url"], given["token"], given["width"]) = (json!(serving.url), json!(OPERATOR_TOKEN), json!(width));
    (given["markup"], given["shown"]) = (json!(MARKUP), json!(MARKUP.replace('\u{202e}', "\\u202e")));
    let mut browser = workspace.program("node");
    browser
        .arg(repository().join("tests/serve/console/browser.cjs"))
        .env("NODE_PATH", guests().join("clients/node_modules"));
    let output = browser.args([scenario, &given.to_string()]).output().unwrap();
    assert!(output.status.success(), "at a width of {width}: {}", text(&output.stderr));
}

#[test]
fn the_switch_stops_what_was_picked_and_no_stale_page_expired_login_or_broken_config_misleads() {
    for width in WIDTHS {
        let workspace = Workspace::new(&format!("{ROLES}read = ['docs']"));
        browse(&workspace, &Serving::start(&workspace), "switch", width, json!({}));
    }
}

#[test]
fn each_approval_has_a_page_that_an_alert_links_to_and_that_says_who_has_decided() {
    for width in WIDTHS {
        let webhook = Server::start();
        let asks = ROLES.replace("['files_write']", "['files_write', 'files_delete']");
        let workspace = Workspace::new(&format!("{asks}[serve]\nwebhook = '{}'", webhook.url("/")));
        for file in 0..30 {
            workspace.write(
                &format!("out/tree/{file:02}.txt"),
                format!("{}the end of {file}\n", "some line\n".repeat(1000)),
            );
        }
        let serving = Serving::start(&workspace);
        let caller = serving.holder(&workspace.token("caller", &[]));
        let first = caller.call("files_write", write(MARKUP)).pending();
        let long = String::from_iter((0..1500).map(|line| format!("line {line}\n")));
        caller.call("files_write", json!({ "path": "out/long.txt", "content": long })).pending();
        caller.call("files_delete", json!({ "path": "out/tree", "recursive": true })).pending();
        for file in 3..30 {
            caller.call("files_write", json!({ "path": format!("out/{file}.txt"), "content": "x" })).pending();
        }
        webhook.await_requests(20);
        let alerts = super::super::alarms::alerts(&webhook);
        let link = format!("{}/console/approvals/{first}", serving.url);
        assert_eq!([&alerts[0]["alert"], &alerts[0]["url"]], ["approval", &link]);
        assert_eq!(alerts[0]["text"], format!("Cofferdam: A call waits for approval: {link}"));
        assert!(alerts[19]["text"].as_str().unwrap().contains("get no alert"));

        let given = json!({ "link": link, "colleague": workspace.token("colleague", &["--operator"]) });
        browse(&workspace, &serving, "approvals", width, given);
        assert_eq!((workspace.read("out/note.txt"), workspace.has("out/long.txt")), (MARKUP.into(), false));
        let decisions =
            workspace.events(&["--kind", "approval"]).into_iter().filter(|event| event["reason"] != "requested");
        assert_eq!(Vec::from_iter(decisions.map(|event| event["reason"].clone())), ["approved", "denied", "approved"]);
    }
}

/// The run `writes`, with a write of each fate.
fn write_in_every_way(workspace: &Workspace) {
    let write = |name: &str, flags: &[&str]| {
        let arguments = json!({ "path": format!("out/{name}.txt"), "content": MARKUP }).to_string();
        workspace.run(&[&["call", "files_write", "--run", "writes", "--args", &arguments], flags].concat())
    };
    write("dry", &["--dry-run", "--role", "free"]).ok();
    workspace.stdout(&["approvals", "deny", &write("denied", &[]).pending()]);
    workspace.run(&["approvals", "approve", &write("approved", &[]).pending()]).ok();
    write("undone", &["--role", "free"]).ok();
    workspace.run(&["undo", "writes", "out/undone.txt"]).ok();
    write("waiting", &[]).pending();
}

/// 76 calls of one tool that fail in three ways, and one of a tool that does not exist.
fn fail_in_every_way(workspace: &Workspace, caller: &Holder) {
    let calc = |count, arguments: Value, status, reason| {
        (0..count).for_each(|_| _ = caller.call("data_calc", arguments.clone()).is(status, reason))
    };
    calc(38, json!({ "expression": "1 +" }), "error", "tool_error");
    calc(20, json!({}), "invalid", "arguments");
    workspace.stdout(&["kill", "on", "--scope", "tool:data_calc", "--reason", "drill"]);
    calc(18, json!({ "expression": "1" }), "denied", "kill_switch");
    workspace.stdout(&["kill", "off"]);
    caller.call(MARKUP, json!({})).is("invalid", "unknown_tool");
}

#[test]
fn failures_lead_to_their_runs_and_a_run_shows_what_became_of_each_thing_that_it_did() {
    let server = Server::start();
    let model = Model::new(|asked| match (asked.system.as_str(), asked.turns) {
        ("boss", 0) => Say::call("delegate", json!({ "agent": "nobody", "task": "Look." })),
        ("boss", 1) => Say::call("delegate", json!({ "agent": "clerk", "task": "Look." })),
        ("clerk", 0) => Say::call("rogue_echo", json!({ "text": "a specialist's" })),
        _ => Say::text("Done."),
    });
    let crew = "[agents.clerk]\nrole = 'guest'\ninstructions = 'clerk'\n[agents.boss]\ninstructions = 'boss'\nspecialists = ['clerk']\n";
    let config = format!(
        "{ROLES}read = ['docs']\n[roles.free]\nallow = ['*']\nask = ['data_calc']\n[plugins.js]\ncalls = ['*']\n{}{crew}\
         [serve.auto_kill]\non_errors = false\n[plugins.http]\n{}\nprivate = ['docs/a.txt']\n",
        model.engine("openai-chat"),
        server.grant(),
    );
    let workspace = Workspace::new(&config);
    let (call, long) =
        (|run: &str, words: &[&str]| workspace.run(&[&["call", "--run", run], words].concat()).ok(), "x".repeat(64));
    let serving = Serving::start(&workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    call("filler-0", &["rogue_echo", "text="]);
    for _ in 0..50 {
        caller.post("/api/v1/runs", json!({ "task": "Fill the list.", "wait": true }));
    }
    fail_in_every_way(&workspace, &caller);
    write_in_every_way(&workspace);
    workspace.run(&["run", "Check the quarterly invoices", "--agent", "boss", "--run", "crew"]).ok();
    workspace.run(&["run", "Forget this", "--run", "forgotten"]).ok();
    workspace.stdout(&["audit", "erase", "forgotten", "--reason", "asked"]);
    let script =
        "code=await tools.files_write({path: 'out/copy.txt', content: await tools.files_read({path: 'docs/b.txt'})})";
    call("script", &["js_run", script, "--role", "free"]);
    std::fs::remove_file(workspace.path("out/copy.txt")).unwrap();
    let script =
        "code=await tools.files_write({path: 'out/never.txt', content: ''}); await tools.data_calc({expression: '1'})";
    workspace.stdout(&[
        "approvals",
        "deny",
        &workspace.run(&["call", "js_run", script, "--run", "script", "--role", "free"]).pending(),
    ]);
    call(&long, &["http_fetch", &format!("url={}", server.url(&format!("/{long}{long}")))]);
    call(&long, &["files_read", "path=docs/a.txt"]);
    let suite = "k = 1\n[[tasks]]\nid = 'a'\ntask = 'Pass this'\nchecks = ['true']\n[[tasks]]\nid = 'b'\ntask = 'Fail this'\nchecks = ['false']";
    workspace.write("suite.toml", suite).run(&["eval", "run", "suite.toml"]);
    // Nothing is sent to this proxy or this API, which are there to be reviewed.
    let shop = "[upstreams.shop]\nopenapi = 'shop.json'\nurl = 'http://127.0.0.1:9/v1'";
    let paths = json!({ "/orders": { "get": { "operationId": "orders", "responses": {} } } });
    workspace.write(
        "shop.json",
        json!({ "openapi": "3.1.0", "info": { "title": "", "version": "1" }, "paths": paths }).to_string(),
    );
    workspace.configure(&format!("{config}private_network = true\nproxy = 'http://127.0.0.1:9'\n{shop}"));
    for width in WIDTHS {
        browse(&workspace, &serving, "history", width, json!({ "long": long }));
    }
}

#[test]
fn a_run_is_undone_in_parts_and_only_as_its_preview_showed_and_can_be_cancelled() {
    for width in WIDTHS {
        let model = Model::script([Say::call("files_write", write("x"))]);
        let config = ROLES.replace("'staff'", "'free'\n[roles.free]\nallow = ['*']");
        let workspace = Workspace::new(&format!("{config}{}", model.engine("openai")));
        (0..120).for_each(|file| _ = workspace.write(&format!("out/old/{file}.txt"), file.to_string()));
        let tidy = |words: &[&str]| workspace.run(&[&["call", "--run", "tidy"], words].concat()).ok();
        tidy(&["files_move", "source=out/old", "destination=out/new"]);
        for name in ["a", "b", "c", "d"] {
            tidy(&["files_write", &format!("path=out/{name}.txt"), &format!("content={name}")]);
        }
        let serving = Serving::start(&workspace);
        let caller = serving.holder(&workspace.token("caller", &["--role", "staff"]));
        let agent = caller.post("/api/v1/runs", json!({ "task": "Go.", "wait": true }));
        browse(&workspace, &serving, "undo", width, json!({ "agent": agent["run"] }));
        caller.once(&agent, "ended").is("error", "cancelled");
    }
}

#[test]
fn two_replicas_behind_an_https_proxy_are_one_console() {
    let workspace = Workspace::shared(ROLES, "30s");
    make_certificate(&workspace, "..");
    let replicas = [(); 2].map(|()| Serving::with(&workspace, Some(OPERATOR_TOKEN), &["--behind-proxy"]));
    let approval = replicas[0].holder(&workspace.token("caller", &[])).call("files_write", write("x")).pending();
    let given = json!({ "replicas": [replicas[0].url, replicas[1].url], "approval": approval });
    browse(&workspace, &replicas[0], "proxy", WIDTHS[0], given);
    assert_eq!((workspace.has("out/note.txt"), workspace.events(&["--kind", "kill"]).len()), (false, 2));
}
