//! Wassette policies as grants.

use serde_json::{Value, json};

use super::{add, refused, workspace};
use crate::harness::{Reply, Workspace, text};

const POLICY: &str = include_str!("policy.yaml");
const IMPORT: [&str; 5] = ["plugin", "import", "policy.yaml", "--plugin", "typed"];

fn import(workspace: &Workspace, policy: &str) -> Reply {
    workspace.write("policy.yaml", policy).run(&IMPORT)
}

/// What an entry with only `config` gets from these permissions.
fn translate(config: &str, permissions: Value) -> Value {
    let reply = import(&workspace(config), &json!({ "version": "1.0", "permissions": permissions }).to_string());
    reply.ok();
    reply.0["policy"].clone()
}

fn read(workspace: &Workspace, path: &str) -> Reply {
    workspace.call("typed_read_file", json!({ "path": path }))
}

#[test]
fn a_policy_becomes_grants_and_the_rest_of_it_is_named() {
    let workspace = workspace("");
    workspace.install("typed", "typed").write("policy.yaml", POLICY);
    let shown = workspace.stdout(&IMPORT);
    let gaps = shown.split_once("Not carried over:").unwrap().1;
    for gap in ["10.0.0.0/8", "defaults", "API_KEY", "cpu", "ipc", "plain http to api.example.com:"] {
        assert!(gaps.contains(gap), "{shown}");
    }
    let expected = r#"[plugins.typed]
read = ["docs"]
write = ["out"]
deny = ["./docs/b.txt"]
http = ["* https://api.example.com", "* https://feeds.example.org"]
limits = { memory = "64MiB" }
"#;
    assert_eq!(workspace.read("cofferdam.toml"), expected);
    assert_eq!(read(&workspace, "docs/a.txt").ok(), "alpha");
    assert_eq!(read(&workspace, "docs/b.txt").0["status"], "denied");
    import(&workspace, &format!("\u{feff}{}", POLICY.replace('\n', "\r\n"))).ok();
    assert_eq!(workspace.read("cofferdam.toml"), expected);
}

#[test]
fn an_import_for_a_plugin_that_is_not_there_warns() {
    let workspace = workspace("");
    workspace.install("typed", "typed").write("policy.yaml", POLICY);
    let warnings = |name| text(&workspace.output(&[&IMPORT[..4], &[name]].concat()).stderr);
    assert!(warnings("typo").contains("did you mean `typed`?"));
    assert_eq!(warnings("typed") + &warnings("files"), "");
}

#[test]
fn a_dry_run_shows_the_grants_and_changes_nothing() {
    let workspace = workspace("# Mine\n");
    let shown = workspace.write("policy.yaml", POLICY).json(&[&IMPORT[..], &["--dry-run"]].concat());
    assert_eq!(shown["policy"]["read"], json!(["docs"]));
    assert_eq!(workspace.read("cofferdam.toml"), "# Mine\n");
}

#[test]
fn an_add_takes_its_policy_along_or_fails_whole() {
    let workspace = workspace("");
    let args = ["dist/typed.wasm", "--policy", "policy.yaml"];
    refused(workspace.write("policy.yaml", "version: ["), &args).is("invalid", "policy");
    add(workspace.write("policy.yaml", POLICY), &args).ok();
    assert_eq!(read(&workspace, "docs/a.txt").ok(), "alpha");
}

#[test]
fn an_import_keeps_the_operators_grants_comments_and_lower_limit() {
    let workspace = workspace("[plugins.typed]\nread = [\n  'dist', # Why\n]\nlimits.memory = '32MiB'\n");
    assert!(import(&workspace, POLICY).0["policy"]["left_out"].to_string().contains("lower limit 32MiB"));
    let config = workspace.read("cofferdam.toml");
    assert!(config.contains("read = [\n  'dist', # Why\n  \"docs\",\n]\nlimits.memory = '32MiB'\n"), "{config}");
}

#[test]
fn a_path_that_a_grant_would_widen_is_left_out() {
    let uris = ["fs://docs/*", "fs://docs/*.txt", "fs://~", "fs://docs::out", "fs://", "docs", "fs://missing"];
    let mut allow = uris.map(|uri| json!({ "uri": uri, "access": ["read"] })).to_vec();
    allow.extend([json!({ "uri": "fs://out", "access": ["write"] }), json!({ "uri": "fs://dist", "access": [] })]);
    let policy = translate("", json!({ "storage": { "allow": allow } }));
    assert_eq!((&policy["read"], &policy["write"]), (&json!([]), &json!([])));
    assert_eq!(policy["left_out"].as_array().unwrap().len(), allow.len());
}

#[test]
fn a_denied_path_is_closed_however_the_policy_spells_it() {
    let workspace = workspace("");
    workspace.install("typed", "typed").write("docs/[1].txt", "one");
    let top = format!("/{}", workspace.root.iter().nth(1).unwrap().display());
    let whole = workspace.path("docs").display().to_string();
    for denied in ["docs", "docs/**", "docs/*", "docs/[1].txt", "**/*.txt", "**", ".", "..", "/", &top, &whole] {
        workspace.configure("");
        let storage = json!({
            "allow": [{ "uri": "fs://docs", "access": ["read"] }],
            "deny": [{ "uri": format!("fs://{denied}"), "access": ["read"] }],
        });
        import(&workspace, &json!({ "version": "1.0", "permissions": { "storage": storage } }).to_string()).ok();
        assert_eq!(read(&workspace, "docs/[1].txt").0["status"], "denied", "{denied}");
    }
}

#[test]
fn a_host_that_a_deny_rule_could_touch_is_left_out() {
    let hosts = ["*", "*.a.example", "b.example", "https://c.example/v1", "10.1.2.3"];
    let granted = |config: &str, deny: Value| {
        let allow = hosts.map(|host| json!({ "host": host }));
        let rules = translate(config, json!({ "network": { "allow": allow, "deny": [deny] } }))["http"].to_string();
        rules.replace("* https://", "").replace(['"', '[', ']'], "")
    };
    assert_eq!(granted("", json!({ "host": "x.a.example" })), "b.example,c.example/v1/**,10.1.2.3");
    assert_eq!(granted("", json!({ "host": "http://B.example.:81" })), "*.a.example,c.example/v1/**,10.1.2.3");
    assert_eq!(granted("", json!({ "host": "*.example" })), "10.1.2.3");
    assert_eq!(granted("", json!({ "cidr": "10.0.0.0/8" })), "*.a.example,b.example,c.example/v1/**");
    assert_eq!(granted("[plugins.typed]\nprivate_network = true", json!({ "cidr": "10.0.0.0/8" })), "");
    for deny in [json!({ "host": "*" }), json!({ "cidr": "0.0.0.0/0" }), json!({ "cidr": "ten" })] {
        assert_eq!(granted("", deny), "");
    }
}

#[test]
fn memory_is_read_as_wassette_reads_it() {
    for (memory, limit) in [(json!(1024), "1GiB"), (json!("1536Ki"), "1536KiB"), (json!("1Ti"), "4GiB")] {
        assert_eq!(translate("", json!({ "resources": { "memory": memory } }))["memory"], limit);
    }
}

#[test]
fn a_policy_that_is_unclear_or_too_large_is_refused() {
    let workspace = workspace("");
    let aliases = format!("a: &a {}\nb: [{}]\n{POLICY}", "x".repeat(10_000), "*a,".repeat(10_000));
    for (policy, cause) in [
        (POLICY.replace("deny:", "denny:"), "line 11"),
        (POLICY.replace("- cidr:", "  methods:"), "unknown field `methods`"),
        (POLICY.replace("deny:", "allow:"), "duplicate"),
        (POLICY.replace("\"1.0\"", "\"2.0\""), "only 1.x"),
        (POLICY.replace("64Mi", "lots"), "512Mi"),
        (format!("{POLICY}---\n{POLICY}"), "more than one document"),
        (String::new(), "version"),
        ("#".repeat(70_000), "64 KiB"),
        (aliases, "aliases expand"),
        ("[".repeat(1_000) + &"]".repeat(1_000), "recursion"),
    ] {
        import(&workspace, &policy).is("invalid", "policy").says(cause);
    }
    assert_eq!(workspace.read("cofferdam.toml"), "");
}
