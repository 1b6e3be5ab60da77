//! `review --suggest`.

use super::*;
use crate::harness::Client;

#[test]
fn suggested_grants_are_smaller_and_allow_the_same_calls() {
    let server = Server::start();
    let workspace = Workspace::new(&format!(
        "[plugins.files]\nwrite = ['.', 'docs::d']\n[plugins.data]\nread = ['.']\n[plugins.http]\n{}",
        server.grant()
    ));
    workspace.write("notes/n.txt", "old").write("other/o.txt", "");
    let calls = || {
        workspace.call("files_read", json!({ "path": "d/a.txt" })).ok();
        workspace.call("files_stat", json!({ "path": "other/o.txt" })).ok();
        workspace.call("files_write", json!({ "path": "out/new/x", "content": "x" })).ok();
        workspace.call("files_write", json!({ "path": "notes/n.txt", "content": fastrand::u64(..).to_string() })).ok();
        workspace.call("http_fetch", json!({ "url": server.url("/page?q=1") })).ok();
    };
    calls();
    workspace.call("files_read", json!({ "path": ".env" })).is("denied", "deny_rule");
    let suggested = workspace.json(&["review", "--suggest"]);
    let grants = |index: usize| json!(["plugin", "read", "write", "http"].map(|key| &suggested[index][key]));
    assert_eq!(grants(0), json!(["data", [], [], []]));
    assert_eq!(
        grants(1),
        json!(["files", ["docs/a.txt", "docs/a.txt::d/a.txt", "other/o.txt"], ["notes/n.txt", "out"], []])
    );
    assert_eq!(grants(2), json!(["http", [], [], [format!("GET {}", server.url("/page"))]]));

    workspace.configure(&workspace.stdout(&["review", "--suggest"]));
    calls();
    workspace.call("files_read", json!({ "path": "docs/b.txt" })).is("denied", "not_granted");
    workspace.run(&["review", "--suggest", "--format", "html"]).is("invalid", "usage");
}

#[test]
fn a_suggestion_is_never_wider_than_the_grant_and_breaks_no_call() {
    let (server, workspace) = (Server::start(), Workspace::new(""));
    let files: Vec<String> = (10..23).map(|number| format!("many/f{number}")).collect();
    files.iter().for_each(|file| _ = workspace.write(file, ""));
    workspace.write("out/x", "same").write("out/keep/open/y", "").link("docs/link", "../many");
    let reads = || files.iter().map(|file| ("files_read", json!({ "path": file }))).collect::<Vec<_>>();
    let fetches =
        || (10..23).map(|n| ("http_fetch", json!({ "url": server.url(&format!("/repos/{n}/issues")) }))).collect();
    let write = |path: &str, content: &str| ("files_write", json!({ "path": path, "content": content }));
    let rule = |path: &str| format!("GET {}", server.url(path));
    for (grant, calls, expected) in [
        (format!("files.read = {}", json!(files)), reads(), json!([files, [], []])),
        ("files.read = ['.']".into(), reads(), json!([["many"], [], []])),
        (format!("http.http = ['{}']", rule("/repos/*/issues")), fetches(), json!([[], [], [rule("/repos/*/issues")]])),
        (format!("http.http = ['{}']", rule("/**")), fetches(), json!([[], [], [rule("/repos/**")]])),
        (
            "files.write = ['.', 'out/keep/open']\nfiles.read = ['out/keep']".into(),
            vec![write("out/new", ""), write("out/keep/open/y", "y")],
            json!([["out/keep"], ["out", "out/keep/open/y"], []]),
        ),
        ("files.write = ['out']".into(), vec![write("out/x", "same")], json!([[], ["out/x"], []])),
        (
            "files.write = ['.', 'out/keep::k']".into(),
            vec![write("out/other", ""), write("k/z", "")],
            json!([[], ["out", "out/keep", "out/keep::k"], []]),
        ),
        (
            "files.read = ['docs']".into(),
            vec![("files_stat", json!({ "path": "docs/link" }))],
            json!([["docs"], [], []]),
        ),
    ] {
        _ = std::fs::remove_dir_all(workspace.path(".cofferdam"));
        let call_all = || {
            let mut client = Client::start(&workspace, &[]);
            calls.iter().for_each(|(tool, arguments)| _ = client.call(tool, arguments.clone()).ok());
        };
        workspace.configure(&format!("[plugins]\n{grant}"));
        call_all();
        let suggested = &workspace.json(&["review", "--suggest"])[0];
        assert_eq!(json!(["read", "write", "http"].map(|key| &suggested[key])), expected, "{grant}");
        workspace.stdout(&["accept"]);
        workspace.configure(&workspace.stdout(&["review", "--suggest"]));
        check(&workspace).ok();
        call_all();
    }
}

#[test]
fn what_the_config_does_not_grant_is_named_apart_and_a_prune_marks_the_rest_incomplete() {
    let workspace = Workspace::new("[plugins.files]\nread = ['out']");
    workspace.run(&["call", "files_read", "path=docs/a.txt", "--read", "docs"]).ok();
    let facts = || {
        json!(["read", "ungranted", "incomplete"].map(|key| workspace.json(&["review", "--suggest"])[0][key].take()))
    };
    assert_eq!(facts(), json!([[], ["read docs/a.txt"], false]));
    workspace.stdout(&["audit", "prune", "--before", "2999-01-01", "--reason", "old"]);
    assert_eq!(facts(), json!([[], [], true]));
}
