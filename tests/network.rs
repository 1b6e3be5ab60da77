//! What a call can send.

use serde_json::json;

use crate::harness::{Reply, Server, Workspace};

fn granting(entry: &str) -> Workspace {
    Workspace::new(&format!("[plugins.rogue]\n{entry}\n[plugins.http]\n{entry}"))
}

fn send(workspace: &Workspace, method: &str, url: &str) -> Reply {
    workspace.call("rogue_anything", json!({ "steps": [format!("send|{method}|{url}")] }))
}

#[test]
fn a_request_needs_a_rule_for_its_method_scheme_port_and_path() {
    let server = Server::start();
    let near_misses = [
        "".into(),
        "'https://127.0.0.1'".into(),
        "'http://127.0.0.1'".into(),
        format!("'https://127.0.0.1:{}'", server.port),
    ];
    for rules in
        near_misses.into_iter().chain([format!("'POST {}'", server.url("/a")), format!("'{}'", server.url("/b/**"))])
    {
        let fix = format!("http = [\"GET {}\"]", server.url("/a"));
        send(&granting(&format!("http = [{rules}]")), "GET", &server.url("/b/../a?x"))
            .is("denied", "not_granted")
            .says(&fix);
    }
    assert_eq!(server.connections(), 0);
    let reply = send(&granting(&format!("http = ['GET {}']", server.url("/a"))), "GET", &server.url("/a?x"));
    assert_eq!(reply.ok(), "fine");
    assert_eq!(reply.0["effects"]["requests"], json!([{ "method": "GET", "url": server.url("/a?x"), "status": 200 }]));
}

#[test]
fn a_redirect_elsewhere_is_refused_before_any_connection() {
    let (server, elsewhere) = (Server::start(), Server::start());
    let workspace = granting(&server.grant());
    let fetch = |to: &str| workspace.call("http_fetch", json!({ "url": server.url(&format!("/redirect?{to}")) }));
    assert_eq!(fetch("/next").ok(), "fine");
    fetch(&elsewhere.url("/")).is("denied", "not_granted");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_granted_name_that_resolves_to_a_private_address_is_refused_unless_the_grant_says_so() {
    let server = Server::start();
    let (any_host, url) =
        (format!("http = ['http://*:{}']", server.port), format!("http://localhost:{}/", server.port));
    for url in [&url, &server.url("/")] {
        let reply = send(&granting(&any_host), "GET", url);
        assert_eq!(
            reply.is("denied", "private_address").says("private_network = true").0["effects"]["requests"],
            json!([])
        );
    }
    assert_eq!(server.connections(), 0);
    send(&granting(&format!("{any_host}\nprivate_network = true")), "GET", &url).ok();
    send(&granting(&format!("http = ['{url}']")), "GET", &url).ok();
}

#[test]
fn a_reply_without_end_is_cut_off_while_it_streams() {
    let server = Server::start();
    send(&granting(&server.grant()), "GET", &server.url("/endless")).is("limit", "transfer").says("16.0 MiB");
}

#[test]
fn the_number_of_requests_and_the_bytes_sent_are_bounded() {
    let server = Server::start();
    let workspace =
        granting(&format!("{}\nread = ['docs']\nlimits = {{ requests = 2, transfer = '1KiB' }}", server.grant()));
    workspace
        .call("rogue_anything", json!({ "steps": vec![format!("?send|GET|{}", server.url("/")); 5] }))
        .is("limit", "requests");
    workspace.write("docs/large", [b'x'; 2000]);
    workspace
        .call("rogue_anything", json!({ "steps": [format!("upload|docs/large|{}", server.url("/"))] }))
        .is("limit", "transfer");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_bound_url_holds_that_url_and_method_and_nothing_else() {
    let server = Server::start();
    let workspace = granting(&server.grant());
    let call = |method: &str, path: &str| {
        workspace.call(
            "rogue_bound_get",
            json!({ "url": server.url("/a#top"), "steps": [format!("send|{method}|{}", server.url(path))] }),
        )
    };
    call("GET", "/a").ok();
    call("GET", "/b").is("denied", "not_named");
    call("GET", "/a?leak").is("denied", "not_named");
    call("POST", "/a").is("denied", "not_asked");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn requests_that_a_server_could_read_differently_and_raw_sockets_are_refused() {
    let server = Server::start();
    let workspace = granting(&server.grant());
    send(&workspace, "GET", &server.url("/a%2f..%2fb")).is("denied", "bad_request");
    workspace
        .call("http_fetch", json!({ "url": server.url("/").replace("//", "//user@") }))
        .is("denied", "bad_request");
    workspace.call("http_fetch", json!({ "url": "no-scheme" })).is("invalid", "arguments");
    let overridden = json!({ "url": server.url("/"), "headers": { "X-HTTP-Method-Override": "DELETE" } });
    workspace.call("http_request", overridden).is("denied", "bad_request");
    workspace.call("rogue_connect", json!({ "port": server.port })).is("denied", "raw_socket");
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_proxy_is_used_only_when_the_config_names_it() {
    let (server, proxy) = (Server::start(), Server::start());
    let ambient =
        granting(&server.grant()).with_env("http_proxy", &proxy.url("")).with_env("ALL_PROXY", &proxy.url(""));
    send(&ambient.with_env("no_proxy", "").with_env("NO_PROXY", ""), "GET", &server.url("/")).ok();
    assert_eq!((server.connections(), proxy.connections()), (1, 0));
    let named = granting(&format!("{}\nproxy = '{}'\nprivate_network = true", server.grant(), proxy.url("")));
    send(&named, "GET", &server.url("/")).ok();
    assert_eq!((server.connections(), proxy.connections()), (1, 1));
}

#[test]
fn a_dry_run_sends_only_get_and_head() {
    let server = Server::start();
    let workspace = granting(&server.grant());
    let dry = |method: &str| {
        workspace.run(&[
            "call",
            "http_request",
            "--dry-run",
            &format!("url={}", server.url("/")),
            &format!("method={method}"),
        ])
    };
    dry("GET").ok();
    dry("HEAD").ok();
    dry("POST").is("denied", "dry_run");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn the_intent_is_in_the_ledger_before_a_request_arrives() {
    let server = Server::start();
    let workspace = granting(&server.grant());
    let mut child = workspace.start(&[
        "call",
        "http_request",
        "method=POST",
        "body=order",
        &format!("url={}", server.url("/hold")),
    ]);
    server.await_requests(1);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(server.requests()[0].ends_with("\r\n\r\norder"));
    assert_eq!(
        workspace.events(&[])[0]["payload"],
        json!({ "request": { "method": "POST", "url": server.url("/hold") } })
    );
}
