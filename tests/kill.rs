//! The kill switch.

use serde_json::json;

use crate::harness::{Client, Reply, Server, Serving, eventually};

#[test]
fn it_stops_calls_in_flight_in_every_process_and_discards_their_stages() {
    let server = Server::start();
    let workspace =
        super::workspace(&format!("[plugins.rogue]\nwrite = ['out']\nlimits.time = '1h'\n{}", server.grant()));
    let steps = |path, last| json!({ "steps": ["write|out/x|x", format!("send|GET|{}", server.url(path)), last] });
    let sleeping = workspace.start(&["call", "rogue_anything", "--args", &steps("/", "sleep|3600000").to_string()]);
    let mut client = Client::start(&workspace, &[]);
    client.begin("rogue_spin", json!({}));
    client.begin("rogue_anything", steps("/hold", "sleep|0"));
    server.await_requests(2);

    workspace.stdout(&["kill", "on", "--reason", "drill", "--actor", "operator"]);
    for reply in [Reply::of(sleeping), Client::outcome(&client.receive()), Client::outcome(&client.receive())] {
        reply.is("denied", "kill_switch").says("set by operator: drill");
    }
    assert!(!workspace.has("out/x") && workspace.tree(".cofferdam/stages").is_empty());
    workspace.stdout(&["kill", "off", "--reason", "over"]);
    client.call("rogue_echo", json!({ "text": "" })).ok();
    let switched = workspace.events(&["--kind", "kill"]);
    assert_eq!(
        [&switched[0]["reason"], &switched[0]["payload"]["actor"], &switched[1]["payload"]["note"]],
        ["on", "operator", "over"]
    );
}

#[test]
fn it_is_checked_again_before_a_commit() {
    let workspace = super::workspace("[plugins.rogue]\nwrite = ['out']");
    workspace.script(&["write|out/first|x"]).ok();
    // Holding the commit lock keeps the call between its sandbox and its commit.
    let lock = std::fs::File::open(workspace.path(".cofferdam/journal")).unwrap();
    lock.lock().unwrap();
    let call = workspace.start(&["call", "rogue_files", "steps=write|out/x|x"]);
    eventually(|| workspace.path(".cofferdam/stages").read_dir().unwrap().next().is_some());
    workspace.stdout(&["kill", "on", "--reason", "drill"]);
    drop(lock);
    Reply::of(call).is("denied", "kill_switch");
    assert!(!workspace.has("out/x"));
}

#[test]
fn a_scope_stops_only_its_role_plugin_tool_or_agent() {
    let workspace = super::workspace("default_role = 'a'\n[roles.a]\nallow = ['*']\n[roles.b]\nallow = ['*']");
    let calls: [&[&str]; 3] = [
        &["rogue_echo", "text="],
        &["data_calc", "expression=1", "--role", "b"],
        &["rogue_echo", "text=", "--role", "b", "--agent", "scout"],
    ];
    let stopped = || calls.map(|call| workspace.run(&[&["call"], call].concat()).0["reason"] == "kill_switch");
    for (scope, expected) in [
        ("role:a", [true, false, false]),
        ("plugin:data", [false, true, false]),
        ("tool:rogue_echo", [true, false, true]),
        ("agent:scout", [false, false, true]),
    ] {
        workspace.stdout(&["kill", "on", "--reason", "drill", "--scope", scope]);
        workspace.stdout(&["kill", "off", "--scope", "all"]);
        assert_eq!(
            (stopped(), &workspace.json(&["kill", "status"])["switches"][0]["scope"]),
            (expected, &json!(scope))
        );
        workspace.stdout(&["kill", "off"]);
    }
}

#[test]
fn a_scope_that_names_nothing_is_refused_by_the_command_and_over_http() {
    let workspace = super::workspace("default_role = 'analyst'\n[roles.analyst]\nallow = ['*']");
    workspace.token("reports", &[]);
    let _started = Client::start(&workspace, &["--agent", "scout-1"]);
    let serving = Serving::start(&workspace);
    let switch_on = |scope: &str| workspace.run(&["kill", "on", "--reason", "drill", "--scope", scope]);
    for (scope, meant) in [
        ("plugin:rouge", "rogue"),
        ("plugin:files_write", "files"),
        ("role:analist", "analyst"),
        ("agent:reprots", "reports"),
        ("agent:scuot-1", "scout-1"),
    ] {
        switch_on(scope).is("invalid", "usage").says(meant);
        let order = json!({ "active": true, "reason": "drill", "scopes": [scope] });
        serving.operator().refused("POST", "/killswitch", order, (400, "usage")).says(meant);
    }
    assert_eq!(workspace.json(&["kill", "status"])["active"], false);

    let _alike = Client::start(&workspace, &["--agent", "scout-2"]);
    for scope in ["agent:scout-2", "agent:not-started-yet"] {
        switch_on(scope).ok();
    }
}

#[test]
fn it_stops_the_workspace_from_any_directory_in_it() {
    let workspace = super::workspace("");
    let switch_on = || {
        let mut command = workspace.command(&["kill", "on", "--reason", "drill", "--json"]);
        Reply::of(command.current_dir(workspace.path("docs")).spawn().unwrap())
    };
    switch_on().ok();
    workspace.call("rogue_echo", json!({ "text": "" })).is("denied", "kill_switch");

    std::fs::rename(workspace.path("cofferdam.toml"), workspace.path("production.toml")).unwrap();
    switch_on().is("invalid", "usage").says("--config");
}

#[test]
fn it_can_expire_and_works_while_the_config_is_broken() {
    let workspace = super::workspace("not toml");
    assert_eq!(workspace.json(&["kill", "on", "--reason", "drill", "--for", "1h"])["active"], true);
    workspace.configure("");
    workspace.call("rogue_echo", json!({ "text": "" })).is("denied", "kill_switch");
    workspace.stdout(&["kill", "on", "--reason", "drill", "--for", "100ms"]);
    eventually(|| workspace.json(&["kill", "status"])["active"] == false);
    workspace.call("rogue_echo", json!({ "text": "" })).ok();
}

#[test]
fn one_tool_is_stopped_on_every_front_door_and_in_flight_and_a_name_that_is_no_tool_is_refused() {
    let server = Server::start();
    let config = format!("[plugins.js]\ncalls = ['rogue_*']\n[plugins.rogue]\nlimits.time = '1h'\n{}", server.grant());
    let workspace = super::workspace(&config);
    let on = |scope: &str| workspace.run(&["kill", "on", "--reason", "drill", "--scope", scope]);
    on("tool:rogue_anythnig").is("invalid", "usage").says("rogue_anything");
    on("tool:rogue_zzzzzzzzzzzzzzzzzzzz").is("invalid", "usage").says("plugin:rogue stops all");
    on("plugin:files_write").is("invalid", "usage").says("tool:files_write");
    let sleep = json!({ "steps": [format!("send|GET|{}", server.url("/")), "sleep|3600000"] });
    let sleeping = workspace.start(&["call", "rogue_anything", "--args", &sleep.to_string()]);
    server.await_requests(1);
    on("tool:rogue_anything").ok();
    Reply::of(sleeping).is("denied", "kill_switch");

    let serving = Serving::start(&workspace);
    let (operator, mut client) = (serving.operator(), Client::start(&workspace, &[]));
    let stop = |scope: &str| json!({ "active": true, "reason": "drill", "scopes": [scope] });
    operator.refused("POST", "/killswitch", stop("tool:rogue_ecko"), (400, "usage"));
    operator.post("/killswitch", stop("tool:rogue_echo"));
    let echo = || json!({ "text": "" });
    for reply in [client.call("rogue_echo", echo()), operator.echo(), operator.mcp_call("rogue_echo", echo())] {
        reply.is("denied", "kill_switch").says("tool:rogue_echo");
    }
    workspace.call("js_run", json!({ "code": "await tools.rogue_echo({text: ''})" })).says("tool:rogue_echo");
    client.call("rogue_reader", json!({ "steps": [] })).ok();
}
