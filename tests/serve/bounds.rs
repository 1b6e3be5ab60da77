//! Bodies, queues, load and shutdown.

use std::io::Write;
use std::net::TcpStream;

use rustix::process::Signal;

use super::*;
use crate::harness::OPERATOR_TOKEN;

fn hold(server: &Server) -> Value {
    steps(&[&format!("send|GET|{}", server.url("/hold"))])
}

/// Begins a request, and leaves it to the test to go on or to hang up.
fn begin(serving: &Serving, path: &str, headers: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&serving.url[7..]).unwrap();
    let head =
        format!("POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {OPERATOR_TOKEN}\r\n{headers}");
    write!(stream, "{head}\r\nconnection: close\r\n\r\n{body}").unwrap();
    stream
}

#[test]
fn a_body_that_is_too_large_or_not_understood_is_refused_with_the_cause() {
    let workspace = Workspace::new("[serve]\nmax_body = '1KiB'");
    let serving = Serving::start(&workspace);
    let (operator, large) =
        (serving.operator(), json!({ "tool": "rogue_echo", "arguments": { "text": "x".repeat(1024) } }));
    operator.refused("POST", "/api/v1/calls", large, (413, "body")).says("raise max_body");
    // Neither request is ever finished, so each is refused before its end.
    let chunk = format!("800\r\n{}\r\n", "x".repeat(0x800));
    for (headers, body) in [("content-length: 9999999999", ""), ("transfer-encoding: chunked", &chunk)] {
        let reply = std::io::read_to_string(begin(&serving, "/mcp", headers, body)).unwrap();
        assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
    }
    let deep = format!("{{\"tool\":\"x\",\"arguments\":{{\"a\":{}", "[".repeat(500));
    for (body, cause) in [
        ("", "missing field `tool`"),
        ("[]", "start with `{`"),
        ("{\"tool\":1}", "tool: invalid type"),
        (&deep, "recursion"),
    ] {
        operator.refused("POST", "/api/v1/calls", body, (400, "usage")).says(cause);
    }
    operator.refused("GET", "/api/v1/runs/%ff", "", (400, "usage")).says("UTF-8");
    operator.refused("GET", "/api/v1/runs?befor=1", "", (400, "usage")).says("befor");
    let saved = "\u{feff}{\"tool\": \"files_write\", \"dry_run\": true,\r\n\"arguments\": {\"path\": \"out/x\", \"content\": \"é\"}}\r\n";
    workspace.configure("[plugins.files]\nwrite = ['out']");
    assert!(
        operator.send("POST", "/api/v1/calls", saved).1["diff"].as_str().unwrap().contains("+é")
            && !workspace.has("out/x")
    );
}

#[test]
fn a_full_queue_refuses_at_once_and_the_switch_still_answers() {
    let server = Server::start();
    let workspace = Workspace::new(&format!(
        "[serve]\nmax_requests = 3\nmax_requests_per_token = 2\n[plugins.rogue]\nlimits.time = '1h'\n{}",
        server.grant()
    ));
    let serving = Serving::start(&workspace);
    let ([one, two], operator) =
        (["one", "two"].map(|name| serving.holder(&workspace.token(name, &[]))), serving.operator());
    std::thread::scope(|scope| {
        let mut held = Vec::from([(); 2].map(|()| scope.spawn(|| one.mcp_call("rogue_anything", hold(&server)))));
        server.await_requests(2);
        one.refused("GET", "/api/v1/tools", "", (429, "too_many_requests")).says("max_requests_per_token");
        held.push(scope.spawn(|| two.call("rogue_anything", hold(&server))));
        server.await_requests(3);
        two.refused("GET", "/api/v1/tools", "", (503, "overloaded"));
        assert_eq!(two.request("POST", "/mcp").send().unwrap().headers()["retry-after"], "1");
        assert_eq!((operator.metric("requests_in_flight"), &operator.get("/healthz")["status"]), (3.0, &json!("ok")));
        operator.post("/killswitch", json!({ "active": true, "reason": "drill" }));
        held.into_iter().for_each(|call| _ = call.join().unwrap().is("denied", "kill_switch"));
    });
    one.get("/api/v1/tools");
    assert_eq!(operator.metric("calls_total{tool=\"rogue_anything\",status=\"denied\"}"), 3.0);
    assert_eq!(operator.metric("http_requests_total{route=\"/api/v1/tools\",code=\"429\"}"), 1.0);
    one.call("made_up\"} 1\n", json!({}));
    assert_eq!(operator.metric("calls_total{tool=\"\",status=\"denied\"}"), 1.0);
}

#[test]
fn a_caller_that_hangs_up_cancels_its_call_which_is_still_recorded() {
    let server = Server::start();
    let workspace = Workspace::new(&format!("[plugins.rogue]\nlimits.time = '1h'\n{}", server.grant()));
    let serving = Serving::start(&workspace);
    let params = json!({ "name": "rogue_anything", "arguments": hold(&server) });
    let requests = [
        ("/api/v1/calls", json!({ "tool": "rogue_anything", "arguments": hold(&server) })),
        ("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })),
    ];
    for ((path, body), count) in requests.into_iter().zip(1..) {
        let headers = "accept: application/json, text/event-stream\r\ncontent-type: application/json";
        let stream = begin(
            &serving,
            path,
            &format!("{headers}\r\ncontent-length: {}", body.to_string().len()),
            &body.to_string(),
        );
        server.await_requests(count);
        drop(stream);
        eventually(|| {
            workspace.events(&["--kind", "call"]).iter().filter(|call| call["reason"] == "cancelled").count() == count
        });
    }
}

#[test]
fn a_shutdown_takes_no_more_work_and_waits_for_calls_as_long_as_its_grace() {
    for (grace, expected) in [("1h", Value::Null), ("100ms", json!("cancelled"))] {
        let server = Server::start();
        let workspace = Workspace::new(&format!(
            "[serve]\ngrace = '{grace}'\n[plugins.rogue]\nlimits.time = '1h'\n{}",
            server.grant()
        ));
        let mut serving = Serving::start(&workspace);
        std::thread::scope(|scope| {
            let call = scope.spawn(|| serving.operator().call("rogue_anything", hold(&server)));
            server.await_requests(1);
            serving.signal(Signal::TERM);
            eventually(|| serving.operator().request("GET", "/healthz").send().is_err());
            expected.is_null().then(|| server.release());
            assert_eq!(call.join().unwrap().0["reason"], expected);
        });
        assert!(serving.child.wait().unwrap().success());
        assert_eq!(workspace.events(&["--kind", "call"])[0]["reason"], expected);
    }
}

/// `cargo bench -- load` does the same for 100,000 calls, and measures the memory.
#[test]
fn two_hundred_clients_each_get_their_own_replies_while_two_plugins_spin() {
    let workspace = Workspace::new("[plugins.rogue]\nlimits.time = '1h'\n[plugins.other]\nlimits.time = '1h'");
    let serving = Serving::start(workspace.install("rogue", "other"));
    let (operator, caller) = (serving.operator(), serving.holder(&workspace.token("crowd", &[])));
    std::thread::scope(|scope| {
        let spinning = ["rogue_spin", "other_spin"].map(|tool| scope.spawn(|| operator.call(tool, json!({}))));
        eventually(|| operator.metric("requests_in_flight") == 2.0);
        let (caller, start) = (&caller, std::sync::Arc::new(std::sync::Barrier::new(200)));
        let client = |(client, start): (u64, std::sync::Arc<std::sync::Barrier>)| {
            scope.spawn(move || {
                start.wait();
                (client * 5..(client + 1) * 5).for_each(|id| caller.echo_id(id));
            })
        };
        let ended: Vec<_> = Vec::from_iter((0..200).map(|number| (number, start.clone())).map(client))
            .into_iter()
            .map(|client| client.join())
            .collect();
        operator.post("/killswitch", json!({ "active": true, "reason": "enough" }));
        assert!(ended.iter().all(Result::is_ok));
        spinning.into_iter().for_each(|call| _ = call.join().unwrap().is("denied", "kill_switch"));
    });
    assert_eq!(workspace.json(&["audit", "verify"])["events"], 1 + 1000 + 1 + 2);
}
