//! A remote server on the official SDK.

use super::*;

const TOKEN: &str = "secrets.MAIL_TOKEN = { host = '127.0.0.1', header = 'Authorization', value = 'Bearer {}' }\n";

#[test]
fn every_revision_has_paged_lists_progress_cancellation_and_list_changes() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let flags = if revision == "2026-07-28" { &[][..] } else { &["--revision", revision] };
        let (hosted, workspace) = Hosted::with_workspace(flags, "trusted = true");
        let mut client = Client::start(&workspace, &[]);
        assert_eq!(client.call_through("mail_get_note", json!({})).ok(), format!("get_note in {revision}"));
        assert_eq!(client.tool_names("mail_").len(), 10);
        assert_eq!(client.call_through("mail_ask", json!({})).ok(), "decline decline", "{revision}");

        let id = client.ask("tools/call", json!({ "name": "mail_slow", "_meta": { "progressToken": 1 } }));
        while client.receive()["method"] != "notifications/progress" {}
        client.cancel(id);
        eventually(|| hosted.count("cancelled") == 1);

        client.call_through("mail_grow", json!({})).ok();
        eventually(|| client.tool_names("mail_").contains(&"mail_grown".into()));
    }
}

#[test]
fn every_kind_of_content_comes_through_and_each_failure_has_its_own_status() {
    let (hosted, workspace) =
        Hosted::with_workspace(&[], "trusted = true\nlimits = { transfer = '1MiB', time = '5s' }");
    let mut client = Client::start(&workspace, &[]);
    let id = client.begin("mail_everything", json!({}));
    let result = client.reply_to(id)["result"].take();
    let blocks = json!([
        { "type": "text", "text": "words" },
        { "type": "image", "data": "AQID", "mimeType": "image/png" },
        { "type": "audio", "data": "BAUG", "mimeType": "audio/wav" },
        { "type": "resource_link", "uri": "note://1", "name": "first" },
        { "type": "resource", "resource": { "uri": "note://2", "text": "second" } },
        { "type": "resource", "resource": { "uri": "note://3", "blob": "BwgJ" } },
    ]);
    assert_eq!((&result["content"], &result["structuredContent"]), (&blocks, &json!({ "count": 6 })));
    assert_eq!(workspace.call("mail_everything", json!({})).ok()["content"], blocks);

    client.call_through("mail_fail", json!({})).is("error", "tool_error").says("fail in");
    client.call_through("mail_flood", json!({})).is("limit", "transfer");
    client.call_through("mail_slow", json!({})).is("limit", "time");
    client.call_through("mail_send", json!({ "to": 7 })).is("invalid", "arguments");
    client.call_through("mail_get_note", json!({})).ok();
    drop(hosted);
    client.call_through("mail_get_note", json!({})).is("error", "upstream").says("cannot be reached");
}

#[test]
fn a_bearer_token_and_fixed_headers_are_added_and_the_token_is_masked() {
    let (_hosted, workspace) = Hosted::with_workspace(&["--bearer", "tide-7f3a9c"], "");
    workspace.call("mail_headers", json!({})).is("invalid", "login").says("upstream login mail");
    workspace.run(&["upstream", "login", "mail"]).is("error", "login");
    workspace.configure(&format!("{}{TOKEN}headers.X-Toolsets = 'notes'", workspace.read("cofferdam.toml")));
    workspace.call("mail_headers", json!({})).says("set the environment variable MAIL_TOKEN");
    let workspace = workspace.with_env("MAIL_TOKEN", "tide-7f3a9c");
    let headers: Value =
        serde_json::from_str(workspace.call("mail_headers", json!({})).ok().as_str().unwrap()).unwrap();
    assert_eq!([&headers["authorization"], &headers["x-toolsets"]], ["Bearer [secret:MAIL_TOKEN]", "notes"]);
    assert!(!workspace.state_holds("tide-7f3a9c"));
}

#[test]
fn a_login_is_kept_private_refreshed_and_sent_to_no_other_url() {
    let (hosted, workspace) = Hosted::with_workspace(&["--oauth", "4"], "[plugins.files]\nread = ['..']");
    workspace.call("mail_headers", json!({})).is("invalid", "login");
    let mut login = workspace.start(&["upstream", "login", "mail", "--scope", "notes"]);
    let printed = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = printed.into_iter().find(|line| line.starts_with("http")).unwrap();
    let browser = workspace.program("curl").args(["--silent", "--location", &url]).output().unwrap();
    assert!(text(&browser.stdout).contains("logged in"), "{browser:?}");
    assert_eq!((&Reply::of(login).0["asked"][0]["tools"], hosted.count("authorize ['notes']")), (&json!(10), 1));

    let headers = workspace.call("mail_headers", json!({})).ok().to_string();
    assert!(headers.contains("Bearer [secret:") && !headers.contains("access-"), "{headers}");
    let (file, (mode, _)) = workspace
        .tree("../state/cofferdam/logins")
        .into_iter()
        .find(|(_, (_, bytes))| text(bytes).contains("refresh-"))
        .unwrap();
    assert_eq!((mode & 0o777, workspace.state_holds("access-")), (0o600, false));
    assert_eq!(workspace.call("files_read", json!({ "path": file })).0["status"], "denied");

    // Two processes share refresh tokens that work only once.
    let mut client = Client::start(&workspace, &[]);
    eventually(|| {
        workspace.call("mail_get_note", json!({})).ok();
        client.call_through("mail_headers", json!({}));
        hosted.count("refreshed") >= 2
    });
    workspace.configure(&hosted.entry().replace("/mcp", "/mcp?other"));
    workspace.call("mail_headers", json!({})).is("invalid", "login");
}

#[test]
fn after_a_restart_of_the_server_the_next_call_works_and_is_sent_once() {
    let flags = ["--revision", "2025-06-18"];
    let (hosted, workspace) = Hosted::with_workspace(&flags, "trusted = true");
    let (mut client, port) = (Client::start(&workspace, &[]), hosted.port.to_string());
    client.call_through("mail_send", json!({})).ok();
    drop(hosted);
    let hosted = Hosted::start(&workspace, &[&flags[..], &["--port", &port]].concat());
    client.call_through("mail_send", json!({})).ok();
    assert_eq!(hosted.count("send"), 2);
}

#[test]
fn a_redirect_is_not_followed_and_a_proxy_gets_every_request() {
    let (first, second) = (Server::start(), Server::start());
    let url = first.url(&format!("/redirect?{}", second.url("/mcp")));
    let workspace = Workspace::new(&format!("[upstreams.mail]\nurl = '{url}'"));
    workspace.call("mail_send", json!({})).is("invalid", "upstream");
    assert!(!first.requests().is_empty() && second.connections() == 0);

    let before = first.connections();
    workspace
        .configure(&format!("[upstreams.mail]\nurl = '{url}'\nproxy = '{}'\nprivate_network = true", second.url("")));
    workspace.call("mail_send", json!({})).is("invalid", "upstream");
    assert!(first.connections() == before && second.requests()[0].starts_with(&format!("POST {}", first.url("/"))));
}
