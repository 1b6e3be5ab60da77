//! What `plugin new` writes and refuses.

use crate::harness::{Workspace, repository, text};

#[test]
fn new_never_overwrites() {
    let workspace = Workspace::new("");
    let before = workspace.link("dangling", "nowhere").tree("docs");
    for name in ["docs", "out", "dangling"] {
        workspace.run(&["plugin", "new", name]).is("invalid", "usage").says("exists already");
    }
    assert_eq!(workspace.tree("docs"), before);
}

#[test]
fn a_name_that_could_not_build_or_load_is_refused_with_the_fix() {
    let workspace = Workspace::new("plugin_dirs = ['plugins', 'more']");
    for (name, language, why) in [
        ("Word_count", "rust", "write `word-count`"),
        ("../up", "rust", "as in `word-count`"),
        ("", "rust", "as in `word-count`"),
        ("sha-256", "js", "start with a letter"),
        (&"a".repeat(41), "js", "at most 40"),
        ("files", "rust", "has that name already"),
        ("rogue", "python", "has that name already"),
        ("more", "rust", "the plugin directory"),
        ("match", "rust", "reserved in Rust"),
        ("list", "js", "reserved in WIT"),
        ("lambda", "python", "reserved in Python"),
        ("delete", "js", "reserved in JavaScript"),
    ] {
        workspace.run(&["plugin", "new", name, "--lang", language]).is("invalid", "usage").says(why);
        assert!(name.is_empty() || !workspace.has(name));
    }
}

#[test]
fn a_rust_project_holds_all_of_the_sdks_real_source() {
    let workspace = Workspace::new("");
    workspace.json(&["plugin", "new", "tide"]);
    for dir in ["sdk/src", "sdk/wit", "sdk-macro/src"] {
        let contents = |dir: &std::path::Path| -> Vec<_> {
            let tree = workspace.tree(dir.to_str().unwrap()).into_iter();
            tree.map(|(path, (_, bytes))| (path.strip_prefix(dir).unwrap().to_owned(), text(&bytes))).collect()
        };
        let (vendored, real) = (workspace.path("tide/vendor").join(dir), repository().join("plugins").join(dir));
        assert!(contents(&vendored) == contents(&real), "new/template.rs must list each file of plugins/{dir}");
    }
}

#[test]
fn the_next_commands_keep_the_config_in_use() {
    let workspace = Workspace::new("");
    workspace.write("my team/cofferdam.toml", "");
    let printed = workspace.stdout(&["plugin", "new", "tide", "--config", "my team/cofferdam.toml"]);
    for command in ["plugin build tide\n", "call tide_top_words text="] {
        assert!(printed.contains(&format!("  cofferdam --config 'my team/cofferdam.toml' {command}")), "{printed}");
    }
}
