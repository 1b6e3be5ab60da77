//! Each step of the gate refuses alike by the command line, MCP, HTTP and the library.

use cofferdam::{Caller, Host};
use serde_json::{Value, json};

use crate::harness::{Client, Reply, Server, Serving, Workspace};

/// Makes the calls of one run.
type Door<'a> = Box<dyn FnMut(&str, Value) -> Reply + 'a>;

fn command_line(workspace: &Workspace) -> Door<'_> {
    Box::new(|tool, arguments| {
        workspace.run(&["call", tool, "--role", "r", "--run", "one", "--args", &arguments.to_string()])
    })
}

fn mcp(workspace: &Workspace) -> Door<'_> {
    let mut client = Client::start(workspace, &["--role", "r"]);
    Box::new(move |tool, arguments| client.call(tool, arguments))
}

fn http(workspace: &Workspace) -> Door<'_> {
    let (token, serving) = (workspace.token("caller", &["--role", "r"]), Serving::start(workspace));
    Box::new(move |tool, arguments| serving.holder(&token).call(tool, arguments))
}

fn library(workspace: &Workspace) -> Door<'_> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let run = Host::open(workspace.path("cofferdam.toml")).unwrap().run(Caller::new().role("r")).unwrap();
    Box::new(move |tool, arguments| Reply(runtime.block_on(run.call(tool, arguments)).to_json()))
}

struct Row {
    /// Added to the role.
    config: &'static str,
    /// Spoils the workspace once the door is open.
    spoil: fn(&Workspace),
    /// The last is refused, and those before it succeed.
    calls: Vec<(&'static str, Value)>,
    refusal: (&'static str, &'static str),
}

fn rows(server: &Server) -> Vec<Row> {
    let row =
        |config, calls: &[(&'static str, Value)], refusal| Row { config, spoil: |_| {}, calls: calls.into(), refusal };
    let steps = |steps: &[&str]| ("rogue_anything", json!({ "steps": steps }));
    let echo = |text: &str| ("rogue_echo", json!({ "text": text }));
    let (write, get) =
        (("rogue_files", json!({ "steps": ["write|out/x|x"] })), format!("send|GET|{}", server.url("/")));
    let read = |path: &str| ("rogue_bound_read", json!({ "path": path, "steps": [format!("read|{path}")] }));
    vec![
        Row {
            spoil: |workspace| _ = workspace.stdout(&["kill", "on", "--reason", "drill"]),
            ..row("", &[echo("")], ("denied", "kill_switch"))
        },
        row("", &[("files_list", json!({}))], ("denied", "role")),
        row("", &[("rogue_pay", json!({ "amount": "much" }))], ("invalid", "arguments")),
        row(
            "[[personal_data]]\narguments = 'block'",
            &[echo("none"), echo("user@example.com")],
            ("denied", "personal_data"),
        ),
        row("[[rules]]\nwhen = 'args.text == \"no\"'\nthen = 'deny'", &[echo("yes"), echo("no")], ("denied", "rule")),
        row("[[rules]]\nwhen = 'args.absent'\nthen = 'ask'", &[echo("")], ("denied", "rule_error")),
        row("loops.repeats = 2", &[echo(""), echo(""), echo("")], ("limit", "loop")),
        row("max_calls = { 'rogue_*' = 1 }", &[echo("1"), echo("2")], ("limit", "max_calls")),
        row("rate = { calls = 1, per = '1h' }", &[echo("1"), echo("2")], ("limit", "rate")),
        row("plugins.rogue.read = ['docs/a.txt']", &[read("docs/a.txt"), read("docs/b.txt")], ("denied", "narrowed")),
        row("", &[read("cofferdam.toml")], ("denied", "not_granted")),
        row("", &[steps(&[&get]), read("docs/b.txt"), write.clone()], ("pending", "approval")),
        row("ask = ['rogue_echo']", &[echo("")], ("pending", "approval")),
        row("", &[steps(&["write|out/x|x", "read|/etc/passwd"])], ("denied", "not_granted")),
        row("", &[steps(&["read|docs/b.txt", &get])], ("denied", "private_data")),
        row("", &[("rogue_flood", json!({ "kibibytes": 2000 }))], ("limit", "output")),
        row("", &[("rogue_break_schema", json!({}))], ("error", "output_schema")),
        row(
            "[[personal_data]]\nresults = 'block'",
            &[steps(&["write|out/x|user@example.com", "read|out/x"])],
            ("denied", "personal_data"),
        ),
        row("ask = ['rogue_files']", std::slice::from_ref(&write), ("pending", "approval")),
        Row {
            spoil: |workspace| _ = workspace.write(".cofferdam/undo", ""),
            ..row("", std::slice::from_ref(&write), ("error", "storage"))
        },
        Row {
            spoil: |workspace| {
                workspace.sql("CREATE TRIGGER t BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'full'); END")
            },
            ..row("", &[write], ("error", "ledger"))
        },
    ]
}

fn refuses_at_each_step(open: fn(&Workspace) -> Door<'_>) {
    let server = Server::start();
    for Row { config, spoil, mut calls, refusal: (status, reason) } in rows(&server) {
        let grant =
            format!("[plugins.rogue]\nread = ['docs']\nwrite = ['out']\nprivate = ['docs/b.txt']\n{}", server.grant());
        let workspace = Workspace::new(&format!("{grant}\n[roles.r]\nallow = ['rogue_*']\n{config}"));
        let mut call = open(&workspace);
        workspace.stdout(&["log"]);
        spoil(&workspace);
        let (tool, arguments) = calls.pop().unwrap();
        calls.into_iter().for_each(|(tool, arguments)| _ = call(tool, arguments).ok());
        assert_eq!(call(tool, arguments).is(status, reason).0["output"], Value::Null);
        assert!(!workspace.has("out/x"), "{reason}");
        if reason != "ledger" {
            let event = workspace.events(&["--last", "1"]).remove(0);
            assert_eq!(
                [&event["tool"], &event["role"], &event["status"], &event["reason"]],
                [tool, "r", status, reason]
            );
        }
    }
}

#[test]
fn each_step_refuses_on_the_command_line() {
    refuses_at_each_step(command_line);
}

#[test]
fn each_step_refuses_over_mcp() {
    refuses_at_each_step(mcp);
}

#[test]
fn each_step_refuses_over_http() {
    refuses_at_each_step(http);
}

#[test]
fn each_step_refuses_through_the_library() {
    refuses_at_each_step(library);
}

#[tokio::test]
async fn the_library_lists_approves_denies_undoes_and_cancels_by_dropping() {
    let workspace =
        Workspace::new("[plugins.rogue]\nwrite = ['out']\n[roles.r]\nallow = ['rogue_sleep']\nask = ['rogue_files']");
    let host = Host::open(workspace.path("cofferdam.toml")).unwrap();
    assert!(host.run(Caller::new()).unwrap().tools().await.is_err());
    let run = host.run(Caller::new().role("r").agent("embedded").run("mine")).unwrap();
    assert_eq!(
        run.tools().await.unwrap().iter().map(cofferdam::Tool::name).collect::<Vec<_>>(),
        ["rogue_files", "rogue_sleep"]
    );

    let write = || run.call("rogue_files", json!({ "steps": ["write|out/x|x"] }));
    assert_eq!(host.deny(write().await.approval().unwrap(), "operator", None).await.reason(), Some("approval_denied"));
    let id = write().await.approval().unwrap().to_owned();
    assert!(host.approval_prompt(&id).unwrap().contains("+++ b/out/x"));
    assert_eq!(host.approve(&id, "operator", Some("fine")).await.status(), cofferdam::Status::Ok);
    assert!(workspace.has("out/x"));
    assert_eq!(host.undo(run.id(), "operator").await.status(), cofferdam::Status::Ok);
    assert!(!workspace.has("out/x"));

    let brief = std::time::Duration::from_millis(50);
    assert!(tokio::time::timeout(brief, run.call("rogue_sleep", json!({}))).await.is_err());
    while workspace.events(&["mine", "--tool", "rogue_sleep"]).is_empty() {
        tokio::time::sleep(brief).await;
    }
    let event = workspace.events(&["--last", "1"]).remove(0);
    assert_eq!([&event["reason"], &event["payload"]["agent"]], ["cancelled", "embedded"]);
}

#[test]
fn a_local_state_that_cannot_be_read_counts_as_on() {
    let spoilers: [fn(&Workspace); 2] = [
        |workspace| workspace.sql("DROP TABLE switches"),
        |workspace| {
            std::fs::remove_dir_all(workspace.path(".cofferdam")).unwrap();
            workspace.write(".cofferdam/ledger.db", [7; 4096]);
        },
    ];
    for spoil in spoilers {
        let workspace = Workspace::new("");
        let mut client = Client::start(&workspace, &[]);
        client.call("rogue_echo", json!({ "text": "" })).ok();
        spoil(&workspace);
        client.call("rogue_echo", json!({ "text": "" })).is("denied", "kill_switch").says("counts as on");
        workspace.call("rogue_echo", json!({ "text": "" })).is("denied", "kill_switch").says("counts as on");
    }
}
