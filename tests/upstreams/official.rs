//! The official filesystem, git and fetch servers, as their makers publish them.

use super::*;

fn filesystem(grant: &str) -> String {
    let program = guests().join("upstreams/node_modules/.bin/mcp-server-filesystem");
    format!("[upstreams.fs]\ncommand = {}\nread_only = ['read_*', 'list_*']\n{grant}\n", json!([program, "."]))
}

#[test]
fn a_write_of_the_filesystem_server_is_a_diff_in_a_dry_run_waits_under_ask_and_is_undone() {
    let roles = "default_role = 'r'\n[roles.r]\nallow = ['fs_*']\nask = ['fs_write_file']\n";
    let workspace = Workspace::new(&filesystem("read = ['.']\nwrite = ['docs']"));
    let (before, write) = (workspace.tree("docs"), json!({ "path": "docs/a.txt", "content": "gamma\n" }));
    let dry = workspace.dry_run("fs_write_file", write.clone());
    assert!(dry.field("diff").contains("-alpha") && dry.field("diff").contains("+gamma"), "{dry:?}");

    workspace.configure(&format!("{roles}{}", workspace.read("cofferdam.toml")));
    let approval = workspace.call_in("r", "fs_write_file", write).pending();
    assert!(workspace.stdout(&["approvals", "list"]).contains("+gamma"));
    assert_eq!(workspace.tree("docs"), before);
    workspace.run(&["approvals", "approve", &approval]).ok();
    assert_eq!(workspace.read("docs/a.txt"), "gamma\n");

    let mut client = Client::start(&workspace, &["--run", "r"]);
    client.call_through("fs_create_directory", json!({ "path": "docs/old/deep" })).ok();
    client.call_through("fs_move_file", json!({ "source": "docs/b.txt", "destination": "docs/old/deep/b.txt" })).ok();
    let edit = json!({ "path": "docs/old/deep/b.txt", "edits": [{ "oldText": "beta", "newText": "delta" }] });
    client.call_through("fs_edit_file", edit).ok();
    let read = client.call_through("fs_read_text_file", json!({ "path": "docs/old/deep/b.txt" }));
    assert_eq!((read.ok(), workspace.has("docs/b.txt")), (json!({ "content": "delta" }), false));
    let outside = client.call_through("fs_create_directory", json!({ "path": "out/new" }));
    assert!(outside.0["status"] != "ok" && !workspace.has("out/new"), "{outside:?}");

    workspace.run(&["undo", "r"]).ok();
    assert_eq!(workspace.tree("docs"), before);
    let read = client.call_through("fs_read_text_file", json!({ "path": "docs/a.txt" }));
    assert_eq!(read.ok()["content"], "alpha");
}

#[test]
fn the_git_server_reads_a_repository_and_its_commit_is_undone() {
    let program = guests().join("python/bin/mcp-server-git");
    let entry = format!("[upstreams.git]\ncommand = {}\nread_only = ['git_log', 'git_status']\n", json!([program]));
    let workspace = Workspace::new(&format!("{entry}write = ['docs', 'docs/.git']\ndeny = ['!.git']"));
    let git = |words: &str| {
        text(&workspace.program("git").args(["-C", "docs"]).args(words.split(' ')).output().unwrap().stdout)
    };
    for words in ["init", "config user.name Test", "config user.email test@example.com", "add a.txt", "commit -m first"]
    {
        git(words);
    }
    let mut client = Client::start(&workspace, &["--run", "r", "--no-elicitation"]);
    assert!(client.call_through("git_git_log", json!({ "repo_path": "docs" })).ok().to_string().contains("first"));
    assert!(client.call_through("git_git_status", json!({ "repo_path": "docs" })).ok().to_string().contains("b.txt"));
    client.call_through("git_git_add", json!({ "repo_path": "docs", "files": ["b.txt"] })).ok();
    client.call_through("git_git_commit", json!({ "repo_path": "docs", "message": "second" })).ok();
    assert_eq!([git("log --format=%s"), git("status --short"), git("fsck")], ["second\nfirst\n", "", ""]);
    workspace.run(&["undo", "r"]).ok();
    assert_eq!([git("log --format=%s"), git("status --short")], ["first\n", "?? b.txt\n"]);

    workspace.write("docs/test.pem", "tracked, and hidden");
    git("add test.pem");
    let all = json!({ "repo_path": "docs", "files": ["."] });
    client.call_through("git_git_add", all).is("denied", "bad_request").says("docs/test.pem as deleted");
    client.call_through("git_git_add", json!({ "repo_path": "docs", "files": ["b.txt"] })).ok();
}

#[test]
fn the_fetch_server_reaches_its_listed_host_and_no_other() {
    let (listed, other, program) = (Server::start(), Server::start(), guests().join("python/bin/mcp-server-fetch"));
    let entry =
        format!("[upstreams.web]\ncommand = {}\nread_only = ['fetch']\n", json!([program, "--allow-private-ips"]));
    let workspace = Workspace::new(&format!("{entry}http = ['GET {}']", listed.url("/**")));
    let mut client = Client::start(&workspace, &[]);
    let page = client.call_through("web_fetch", json!({ "url": listed.url("/page") }));
    assert!(page.ok().to_string().contains("more"), "{page:?}");
    client.call_through("web_fetch", json!({ "url": other.url("/page") })).is("denied", "not_granted");
    assert_eq!(other.connections(), 0);
    let effects = &workspace.events(&["--kind", "call"])[0]["payload"]["effects"];
    assert!(
        effects["requests"].to_string().contains(&listed.url("/page")) && effects["untrusted"].is_string(),
        "{effects}"
    );
}
