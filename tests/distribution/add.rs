//! What an add does to the workspace, whatever its source.

use serde_json::json;

use super::{WRONG, add, code, refused, sha256, workspace};

const FILE: &str = "dist/typed.wasm";

fn pin() -> String {
    format!("digest = \"{}\"  # from {FILE}", sha256(&code("typed")))
}

#[test]
fn an_added_plugin_is_pinned_shows_its_asks_and_holds_nothing() {
    let workspace = workspace("");
    let shown = workspace.stdout(&["plugin", "add", FILE]);
    for part in ["typed_read_file", "asks to write every granted path", "Nothing is granted"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(!shown.contains("cofferdam accept"));
    assert_eq!(workspace.read("cofferdam.toml"), format!("[plugins.typed]\n{}\n", pin()));
    assert_eq!(workspace.call("typed_echo", json!({ "text": "hi" })).ok(), "hi");
    assert_eq!(workspace.call("typed_read_file", json!({ "path": "docs/a.txt" })).0["status"], "denied");
}

#[test]
fn code_that_changes_after_it_was_pinned_is_neither_run_nor_pushed() {
    let workspace = workspace("");
    add(&workspace, &[FILE]).ok();
    workspace.install("rogue", "typed");
    workspace.call("typed_echo", json!({ "text": "hi" })).is("denied", "digest");
    let server = crate::harness::Server::start();
    workspace.run(&["plugin", "push", "typed", &format!("127.0.0.1:{}/a", server.port)]).is("denied", "digest");
    assert_eq!(server.connections(), 0);
}

#[test]
fn only_the_code_with_the_given_digest_is_added() {
    let (workspace, digest) = (workspace(""), sha256(&code("typed")));
    refused(&workspace, &[FILE, "--digest", WRONG, "--force"]).is("denied", "digest").says(&digest);
    refused(&workspace, &[FILE, "--digest", "sha256:12"]).is("invalid", "usage");
    assert_eq!(add(&workspace, &[FILE, "--digest", &digest.to_uppercase()]).field("digest"), digest);
}

#[test]
fn what_cannot_be_a_plugin_is_not_added() {
    let workspace = workspace("");
    workspace.write("page.wasm", "<html>");
    refused(&workspace, &["page.wasm"]).is("invalid", "plugin").says("not WebAssembly");
    refused(&workspace, &["dist.d/missing.wasm"]).is("invalid", "usage").says("cannot be read");
    refused(&workspace, &["acme/tool"]).is("invalid", "usage").says("starts with its registry");
    refused(&workspace, &[FILE, "--name", "../up"]).is("invalid", "usage");
    refused(&workspace, &[FILE, "--name", "files", "--force"]).says("bundled");
    std::fs::File::create(workspace.path("huge.wasm")).unwrap().set_len((256 << 20) + 1).unwrap();
    refused(&workspace, &["huge.wasm"]).is("limit", "size");
}

#[test]
fn a_config_is_created_where_there_is_none() {
    let workspace = workspace("");
    std::fs::remove_file(workspace.path("cofferdam.toml")).unwrap();
    std::fs::remove_dir_all(workspace.path("plugins")).unwrap();
    assert_eq!(add(&workspace, &[FILE, "--name", "mine"]).field("file"), "plugins/mine.wasm");
    assert_eq!(workspace.read("cofferdam.toml"), format!("[plugins.mine]\n{}\n", pin()));
}

#[test]
fn the_rest_of_the_config_stays_byte_for_byte() {
    let (workspace, pin) = (workspace(""), pin());
    let windows = "\u{feff}# Ours\r\n[plugins.rogue]   # why\r\nread = [ 'docs' ]\n# write = ['out']\r\n";
    let bare = pin.split("  #").next().unwrap();
    for (before, after) in [
        (windows.to_owned(), format!("{windows}\r\n[plugins.typed]\r\n{pin}\r\n")),
        ("# No end".into(), format!("# No end\n\n[plugins.typed]\n{pin}\n")),
        (
            format!("[plugins.typed]\n# Above\ndigest = '{WRONG}' # from old # by Ann\n\n[plugins.rogue]\n"),
            format!("[plugins.typed]\n# Above\n{pin}  # by Ann\n\n[plugins.rogue]\n"),
        ),
        ("[plugins]\ntyped.deny = ['a']\n".into(), format!("[plugins]\ntyped.deny = ['a']\ntyped.{pin}\n")),
        ("[plugins.typed.limits]\n".into(), format!("[plugins.typed]\n{pin}\n[plugins.typed.limits]\n")),
        ("plugins = {} # None\n".into(), format!("plugins = {{ typed = {{ {bare} }} }} # None\n")),
    ] {
        workspace.configure(&before);
        add(&workspace, &[FILE, "--force"]).ok();
        assert_eq!(workspace.read("cofferdam.toml"), after);
    }
}

#[test]
fn a_linked_config_stays_a_link_and_keeps_its_mode() {
    let workspace = workspace("");
    std::fs::rename(workspace.path("cofferdam.toml"), workspace.path("real.toml")).unwrap();
    workspace.link("cofferdam.toml", "real.toml").set_mode("real.toml", 0o640);
    add(&workspace, &[FILE]).ok();
    assert!(workspace.path("cofferdam.toml").is_symlink() && workspace.read("real.toml").contains(&pin()));
    assert_eq!(workspace.mode("real.toml"), 0o640);
}

#[test]
fn new_code_inherits_grants_only_with_force() {
    let workspace = workspace("[plugins.typed]\nread = ['docs']\nhttp = []\n");
    refused(&workspace, &[FILE]).is("invalid", "exists").says("inherit the grants under [plugins.typed]: read.");
    assert!(workspace.stdout(&["plugin", "add", FILE, "--force"]).contains("grants already: read."));
    assert_eq!(workspace.call("typed_read_file", json!({ "path": "docs/a.txt" })).ok(), "alpha");
}

#[test]
fn the_pinned_code_comes_back_without_force_and_no_other_does() {
    let workspace = workspace(&format!("[plugins.typed]\n{}\nread = ['docs']\n", pin()));
    refused(&workspace, &["plugins/rogue.wasm", "--name", "typed"]).is("invalid", "exists").says("is pinned to");
    for _ in 0..2 {
        assert_eq!(add(&workspace, &[FILE]).0["inherited"], json!(["read"]));
    }
}

#[test]
fn other_code_of_the_name_is_replaced_only_with_force_and_never_doubled() {
    let workspace = workspace("plugin_dirs = ['plugins', 'dist']\n");
    workspace.install("rogue", "my_tool");
    refused(&workspace, &[FILE, "--name", "my-tool"]).is("invalid", "exists").says("plugins/my_tool.wasm");
    assert_eq!(add(&workspace, &[FILE, "--name", "my-tool", "--force"]).field("file"), "plugins/my_tool.wasm");
    workspace.call("my-tool_divide", json!({ "a": 4, "b": 2 })).ok();
    refused(&workspace, &[FILE, "--force"]).says("dist/typed.wasm is the plugin `typed` already");
}

#[test]
fn a_sidecar_comes_along_and_decides_the_asks_that_are_shown() {
    let workspace = workspace("");
    workspace.write("dist/typed.toml", "[tools.missing]");
    refused(&workspace, &[FILE]).is("invalid", "plugin").says("no tool `missing`");
    let sidecar = "[tools.read-file]\ndescription = \"Reads\\u001b[2J\"\nread = ['${path}']";
    let shown = workspace.write("dist/typed.toml", sidecar).stdout(&["plugin", "add", FILE, "--name", "docs"]);
    assert!(shown.contains("Reads\\u001b[2J\n    asks to read the path in its argument `path`\n  docs_"), "{shown}");
    assert_eq!(workspace.read("plugins/docs.toml"), sidecar);
    workspace.write("dist/typed.toml", "");
    refused(&workspace, &[FILE, "--name", "docs"]).is("invalid", "exists").says("another sidecar");
}

#[test]
fn installed_code_gets_a_new_sidecar_only_with_force() {
    let workspace = workspace("");
    add(&workspace, &[FILE]).ok();
    workspace.write("dist/typed.toml", "[tools.echo]\ndescription = 'Other words.'");
    refused(&workspace, &[FILE]).is("invalid", "exists").says("a new sidecar");
    add(&workspace, &[FILE, "--force"]).ok();
    add(&workspace, &[FILE]).ok();
}

#[test]
fn the_config_is_restored_when_the_plugin_cannot_be_written() {
    let workspace = workspace("plugin_dirs = ['docs/a.txt'] # A file\n");
    refused(&workspace, &[FILE]).is("error", "storage");
}

#[test]
fn an_edit_that_would_break_the_config_changes_nothing() {
    let workspace = workspace(&format!("#{}\n", " ".repeat((4 << 20) - 20)));
    refused(&workspace, &[FILE]).is("invalid", "config").says("nothing was changed");
}

#[test]
fn adds_at_the_same_time_all_keep_their_pins() {
    let workspace = workspace("");
    add(&workspace, &[FILE]).ok();
    for child in ["a", "b", "c", "d"].map(|name| workspace.start(&["plugin", "add", FILE, "--name", name])) {
        crate::harness::Reply::of(child).ok();
    }
    assert_eq!(workspace.read("cofferdam.toml").matches(&pin()).count(), 5);
}

#[test]
fn with_a_lock_the_add_says_that_the_plugin_has_to_be_accepted() {
    let workspace = workspace("");
    workspace.write("cofferdam.lock", "");
    assert!(workspace.stdout(&["plugin", "add", FILE]).contains("`cofferdam review` and `cofferdam accept`"));
    assert_eq!(add(&workspace, &[FILE]).0["needs_accept"], true);
}
