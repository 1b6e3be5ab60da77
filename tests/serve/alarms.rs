//! `/killswitch`, the automatic switch and the webhook.

use super::*;

pub(super) fn alerts(webhook: &Server) -> Vec<Value> {
    webhook
        .requests()
        .iter()
        .map(|request| serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap())
        .collect()
}

fn fail(holder: &Holder, count: usize) {
    (0..count).for_each(|_| _ = holder.call("data_calc", json!({ "expression": "1 +" })).is("error", "tool_error"));
}

/// The switch, after the server has judged all that has happened so far. It judges twice a second.
fn judged(operator: &Holder) -> Value {
    std::thread::sleep(std::time::Duration::from_millis(1500));
    operator.get("/killswitch")
}

#[test]
fn the_switch_stops_the_agents_that_are_named_and_can_expire() {
    let workspace = Workspace::new("");
    let serving = Serving::start(&workspace);
    let ([one, two], operator) =
        (["one", "two"].map(|name| serving.holder(&workspace.token(name, &[]))), serving.operator());
    let stopped = || [&one, &two].map(|holder| holder.echo().0["reason"] == "kill_switch");
    let order =
        json!({ "active": true, "reason": "drill", "affected_agents": ["one"], "expires_at": "2999-01-01T00:00:00Z" });
    let state = operator.post("/killswitch", order.clone());
    assert!(
        order.as_object().unwrap().iter().all(|(field, value)| state[field] == *value)
            && two.get("/killswitch") == state
    );
    assert_eq!(
        (stopped(), &workspace.json(&["kill", "status"])["switches"][0]["actor"]),
        ([true, false], &json!("operator"))
    );
    operator.post("/killswitch", json!({ "active": true, "reason": "more", "scopes": ["plugin:rogue"] }));
    operator.post("/killswitch", json!({ "active": false, "affected_agents": ["one"] }));
    assert_eq!((stopped(), operator.metric("kill_switches_on")), ([true, true], 1.0));
    assert_eq!(
        (&operator.post("/killswitch", json!({ "active": false }))["active"], stopped()),
        (&json!(false), [false, false])
    );

    for (order, cause) in [
        (json!({ "active": true }), "reason"),
        (json!({ "active": true, "reason": "x", "expires_at": "2001-01-01T00:00:00Z" }), "has passed"),
        (json!({ "active": true, "reason": "x", "expires_at": "tomorrow" }), "expires_at"),
        (json!({ "active": true, "reason": "x", "affected_agents": ["role:staff"] }), "scopes"),
        (json!({ "active": true, "reason": "x", "agents": [] }), "affected_agents"),
    ] {
        operator.refused("POST", "/killswitch", order, (400, "usage")).says(cause);
    }
    let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(3);
    operator
        .post("/killswitch", json!({ "active": true, "reason": "brief", "affected_agents": [], "expires_at": soon }));
    eventually(|| stopped() == [false, false] && operator.get("/killswitch")["active"] == false);
}

#[test]
fn errors_switch_it_on_only_past_the_rate_and_the_sample_and_not_again_once_it_is_off() {
    let webhook = Server::start();
    let workspace = Workspace::new("[serve]\nwebhook = { env = 'HOOK' }\nauto_kill.min_calls = 10")
        .with_env("HOOK", &webhook.url("/"));
    let serving = Serving::start(&workspace);
    let operator = serving.operator();
    fail(&operator, 3);
    assert_eq!(judged(&operator)["active"], false, "3 of 3 is too small a sample");
    (0..7).for_each(|_| _ = operator.echo().ok());
    assert_eq!(judged(&operator)["active"], false, "3 of 10 is not above 30%");
    fail(&operator, 1);
    webhook.await_requests(1);
    operator.echo().is("denied", "kill_switch").says("4 of the 11 calls in the last 5m failed");
    assert_eq!(
        ["alert", "actor", "scope"].map(|field| alerts(&webhook)[0][field].clone()),
        ["kill_switch_on", "auto_kill", "all"]
    );
    operator.post("/killswitch", json!({ "active": false }));
    assert_eq!(judged(&operator)["active"], false);
    drop(serving);
    assert_eq!(judged(&Serving::start(&workspace).operator())["active"], false);
}

#[test]
fn one_failing_role_stops_only_itself_and_each_setting_bites() {
    let roles = "[roles.a]\nallow = ['*']\n[roles.b]\nallow = ['*']\n[serve.auto_kill]\nmin_calls = 5\n";
    let workspace = Workspace::new(&format!("{roles}on_errors = false"));
    let serving = Serving::start(&workspace);
    let [a, b] = ["a", "b"].map(|role| serving.holder(&workspace.token(role, &["--role", role])));
    _ = (fail(&a, 5), b.echo().ok());
    for setting in ["on_errors = false", "error_rate = 0.9", "window = '1s'"] {
        workspace.configure(&format!("{roles}{setting}"));
        assert_eq!(judged(&a)["active"], false, "{setting}");
    }
    workspace.configure(roles);
    eventually(|| a.get("/killswitch")["active"] == true);
    _ = (a.echo().is("denied", "kill_switch").says("role:a"), judged(&b), b.echo().ok());
}

#[test]
fn an_hour_that_costs_over_twice_the_mean_switches_it_on_once_there_is_a_mean() {
    let model = Model::script([Say::text("done")]);
    let config = format!("{}price = {{ input = 10000, output = 0 }}\n[serve.auto_kill]\n", model.engine("openai"));
    let workspace = Workspace::new(&config);
    // Each task costs 1. Three of them are moved to earlier hours of their own.
    for hours in [9, 6, 3] {
        let run = workspace.run(&["run", "Go."]);
        workspace
            .sql(&format!("UPDATE events SET time = time - {hours} * 3600000000 WHERE run = '{}'", run.field("run")));
    }
    let serving = Serving::start(&workspace);
    let operator = serving.operator();
    let spend = || Reply(operator.post("/api/v1/runs", json!({ "task": "Go.", "wait": true }))["result"].take()).ok();
    workspace.configure(&format!("{config}min_hours = 3"));
    _ = (spend(), spend());
    assert_eq!(judged(&operator)["active"], false, "twice the mean is not above it");
    for setting in ["min_hours = 4", "min_hours = 3\ncost_ratio = 4", "min_hours = 3\non_cost = false"] {
        workspace.configure(&format!("{config}{setting}"));
        (setting == "min_hours = 4").then(spend);
        assert_eq!(judged(&operator)["active"], false, "{setting}");
    }
    workspace.configure(&format!("{config}min_hours = 3"));
    eventually(|| operator.get("/killswitch")["active"] == true);
    operator.echo().says("the last hour cost 3.0000, over 2 times the mean of 1.0000");
    operator.post("/killswitch", json!({ "active": false }));
    assert_eq!(judged(&operator)["active"], false);
}

#[test]
fn alerts_wait_for_a_webhook_that_fails_and_hold_none_of_a_callers_words() {
    let webhook = Server::start();
    let config = |path| {
        let guards = "[roles.r]\nallow = ['*']\nloops.repeats = 3\n[[personal_data]]\narguments = 'block'";
        format!("default_role = 'r'\n{guards}\n[serve]\nwebhook = '{}'", webhook.url(path))
    };
    let workspace = Workspace::new(&config("/redirect?/"));
    let serving = Serving::start(&workspace);
    let operator = serving.operator();
    operator.call("rogue_echo", json!({ "text": "user@example.com" })).is("denied", "personal_data");
    eventually(|| operator.echo().0["reason"] == "loop");
    operator.echo().is("limit", "loop");
    workspace.stdout(&["kill", "on", "--reason", "<!channel>"]);
    eventually(|| workspace.read("../serve.log").contains("the webhook answered 302"));
    drop(serving);

    let failed = webhook.requests().len();
    workspace.configure(&config("/"));
    let _serving = Serving::start(&workspace);
    webhook.await_requests(failed + 3);
    let sent = alerts(&webhook).split_off(failed);
    assert_eq!(Vec::from_iter(sent.iter().map(|alert| &alert["alert"])), ["personal_data", "loop", "kill_switch_on"]);
    assert_eq!([&sent[2]["text"], &sent[2]["reason"]], ["Cofferdam: The kill switch is on.", "<!channel>"]);
    assert!(!json!(sent).to_string().contains("example.com"));
}

#[test]
fn alerts_go_through_the_proxy_with_its_login() {
    let (webhook, proxy) = (Server::start(), Server::start());
    let config = format!("[serve]\nwebhook = '{}'\nwebhook_proxy = {{ env = 'PROXY' }}", webhook.url("/hook"));
    let workspace = Workspace::new(&config).with_env("PROXY", &proxy.url("").replace("//", "//ann:p%40ss@"));
    let serving = Serving::start(&workspace);
    serving.operator().post("/killswitch", json!({ "active": true, "reason": "drill" }));
    proxy.await_requests(1);
    let request = &proxy.requests()[0];
    assert!(request.starts_with(&format!("POST {} ", webhook.url("/hook"))), "{request}");
    // In Base64, `ann:p@ss`.
    assert!(request.contains("proxy-authorization: Basic YW5uOnBAc3M="), "{request}");
    assert_eq!((&alerts(&proxy)[0]["alert"], webhook.connections()), (&json!("kill_switch_on"), 0));
}

#[test]
fn the_login_of_the_proxy_is_in_no_message_or_log() {
    let server = Server::start();
    let config = |proxy: &str| {
        let webhook = server.url("/busy/embeddings").replace("http:", "https:");
        format!("[plugins.files]\nread = ['.']\n[serve]\nwebhook = '{webhook}'\nwebhook_proxy = '{proxy}'\n")
    };
    // This stand-in opens no tunnel, so each alert fails.
    let proxy = server.url("").replace("//", "//ann:hunter2@");
    let workspace = Workspace::new(&config(&proxy));
    assert_eq!(workspace.call("files_read", json!({ "path": "cofferdam.toml" })).0["output"], Value::Null);
    let serving = Serving::start(&workspace);
    serving.operator().post("/killswitch", json!({ "active": true, "reason": "drill" }));
    eventually(|| workspace.read("../serve.log").contains("or its proxy"));
    assert!(server.requests()[0].starts_with("CONNECT ") && !workspace.read("../serve.log").contains("hunter2"));
    for (config, cause) in [
        (config(&proxy.replace("http:", "ftp:")), "serve.webhook_proxy cannot be used"),
        (format!("[serve]\nwebhook_proxy = '{proxy}'"), "no effect without a webhook"),
        (config(&proxy) + "hots = []", "unknown key"),
    ] {
        workspace.configure(&config);
        let refused = workspace.run(&["tools"]);
        assert!(!refused.is("invalid", "config").says(cause).field("message").contains("hunter2"), "{refused:?}");
    }
}
