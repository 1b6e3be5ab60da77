//! `review` and `accept`.

mod findings;
mod formats;
mod lock;
mod soundness;

use serde_json::{Value, json};

use crate::harness::{Server, Workspace};

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap()
}

#[test]
fn a_review_shows_each_plugin_and_role_with_no_secret_and_leaves_no_state() {
    let workspace = Workspace::new(
        "[plugins.files]\nread = ['docs']\nwrite = ['.']\n\
         [plugins.http]\nhttp = ['* https://api.test/v1/**']\nsecrets.UNSET_TOKEN = { host = 'api.test', header = 'x-key' }\n\
         [roles.clerk]\nallow = ['files_read', 'http_fetch']\nask = ['files_write']\nplugins.files = { write = ['out'] }\n\
         [agents.ada]\nrole = 'clerk'\n[[rules]]\ntools = ['http_*']\nwhen = 'run.calls > 9'\nthen = 'ask'",
    );
    let review = workspace.json(&["review"]);
    let rogue = named(&review["plugins"], "rogue");
    let digest = workspace.program("sha256sum").arg("plugins/rogue.wasm").output().unwrap().stdout;
    assert_eq!(rogue["digest"], format!("sha256:{}", String::from_utf8_lossy(&digest[..64])));
    assert!(rogue["imports"].to_string().contains("wasi:sockets/tcp@0.2"));

    let write = named(&named(&review["plugins"], "files")["tools"], "files_write");
    assert_eq!(write["asks"], json!(["write the path in its argument `path`"]));
    let held = write["effective"].as_array().unwrap().iter().find(|held| held["access"] == "write").unwrap();
    assert_eq!(
        (&held["resource"], &held["except"], &held["argument"]),
        (&json!("."), &json!(["docs", "plugins"]), &json!("path"))
    );

    let clerk = named(&review["roles"], "clerk");
    let facts = ["agents", "read", "change", "reach", "approval"].map(|key| &clerk[key]);
    assert_eq!(
        json!(facts),
        json!([
            ["ada"],
            ["out"],
            ["out"],
            ["GET https://api.test/v1/**"],
            ["files_write", "http_fetch when run.calls > 9"]
        ])
    );
    assert!(!workspace.has(".cofferdam"));
}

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
    assert_eq!(grants(1), json!(["files", ["docs/a.txt::d/a.txt", "other/o.txt"], ["notes/n.txt", "out"], []]));
    assert_eq!(grants(2), json!(["http", [], [], [format!("GET {}", server.url("/page"))]]));

    workspace.configure(&workspace.stdout(&["review", "--suggest"]));
    calls();
    workspace.call("files_read", json!({ "path": "docs/b.txt" })).is("denied", "not_granted");
    workspace.run(&["review", "--suggest", "--format", "html"]).is("invalid", "usage");
}
