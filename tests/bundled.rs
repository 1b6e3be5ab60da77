//! The bundled plugins inside the real sandbox. Their own logic is tested beside them.

use serde_json::json;

use crate::harness::{Server, Workspace};

#[test]
fn files_searches_and_finds_with_the_gitignore_of_a_parent_and_without_denied_files() {
    let workspace = Workspace::new("[plugins.files]\nread = ['.']");
    workspace
        .write(".gitignore", "*.log\n")
        .write("docs/x.log", "alpha")
        .write("docs/.env", "alpha")
        .write("docs/sub/c.txt", "1\nalpha\n3\n");
    let found = workspace.run(&["call", "files_search", "pattern=al+pha", "path=docs"]);
    assert_eq!(found.ok().as_str().unwrap().trim_end(), "docs/a.txt:1:alpha\ndocs/sub/c.txt:2:alpha");
    assert_eq!(found.0["effects"]["refused"], json!([]));
    assert_eq!(workspace.stdout(&["call", "files_find", "pattern=c.*"]), "docs/sub/c.txt\n");
    assert!(
        workspace
            .stdout(&["call", "files_read", "path=docs/sub/c.txt", "start_line=2", "end_line=2"])
            .starts_with("alpha\n")
    );
    assert_eq!(workspace.run(&["call", "files_stat", "path=docs/a.txt"]).ok()["size"], 5);
}

#[test]
fn files_searches_every_grant_when_no_path_is_given() {
    let workspace = Workspace::new("");
    let outside = workspace.write("../notes/n.txt", "alpha").root.with_file_name("notes");
    let found = workspace.stdout(&["call", "files_search", "pattern=alpha", "--read", "docs", "--read", "../notes"]);
    let mut paths: Vec<&str> = found.lines().map(|line| line.split(':').next().unwrap()).collect();
    paths.sort_by_key(|path| path.len());
    assert_eq!(paths, ["docs/a.txt", &outside.join("n.txt").to_str().unwrap()[1..]]);
    assert_eq!(
        workspace.run(&["call", "files_read", &format!("path={}", paths[1]), "--read", "../notes"]).ok(),
        "alpha"
    );
}

#[test]
fn files_writes_edits_moves_and_deletes_and_the_run_is_undone() {
    let workspace = Workspace::new("[plugins.files]\nwrite = ['.']");
    let before = workspace
        .write("docs/dos.txt", "one\r\ntwo\r\n")
        .set_mode("docs/dos.txt", 0o750)
        .set_mode("docs", 0o710)
        .tree("docs");
    let call = |args: &[&str]| workspace.run(&[&["call", "--run", "r"], args].concat()).ok();
    call(&["files_write", "path=out/new/n.txt", "content=new"]);
    call(&["files_edit", "path=docs/dos.txt", "old_text=one\ntwo", "new_text=1\n2"]);
    call(&["files_delete", "path=docs/b.txt"]);
    call(&["files_move", "source=docs", "destination=out/deep/moved"]);
    assert_eq!([workspace.read("out/new/n.txt"), workspace.read("out/deep/moved/dos.txt")], ["new", "1\r\n2\r\n"]);
    assert_eq!([workspace.mode("out/deep/moved/dos.txt"), workspace.mode("out/deep/moved")], [0o750, 0o710]);
    call(&["files_delete", "path=out/deep", "recursive=true"]);
    assert!(!workspace.has("docs") && !workspace.has("out/deep"));
    workspace.run(&["undo", "r"]).ok();
    assert_eq!((workspace.tree("docs"), workspace.tree("out").len()), (before, 0));
}

#[test]
fn files_moves_no_part_of_a_directory_that_holds_a_denied_file() {
    let workspace = Workspace::new("[plugins.files]\nwrite = ['.']");
    let before = workspace.write("docs/.env", "").tree("docs");
    workspace
        .run(&["call", "files_move", "source=docs", "destination=moved"])
        .is("error", "tool_error")
        .says("deny rule");
    assert_eq!(workspace.tree("docs"), before);
}

#[test]
fn http_fetches_a_page_as_markdown_and_sends_a_general_request() {
    let server = Server::start();
    let workspace = Workspace::new(&format!("[plugins.http]\n{}", server.grant()));
    let page = workspace.call("http_fetch", json!({ "url": server.url("/page") })).ok();
    assert_eq!(page.as_str().unwrap().trim_end(), format!("# Tides\n\nSee [more]({}).", server.url("/more")));
    let reply =
        workspace.call("http_request", json!({ "url": server.url("/echo"), "method": "put", "body": "é" })).ok();
    assert_eq!(reply["status"], 200);
    assert!(reply["body"].as_str().is_some_and(|body| body.starts_with("PUT /echo") && body.ends_with("é")), "{reply}");
}

#[test]
fn data_totals_a_file_as_a_spreadsheet_saves_it() {
    let workspace = Workspace::new("[plugins.data]\nread = ['docs']");
    workspace.write(
        "docs/sales.csv",
        "\u{feff}Sales report;\r\n;\r\nRegion;Amount\r\nNorth;1.000,10\r\nSouth;0,20\r\nNorth;5,00\r\n",
    );
    let total =
        workspace.run(&["call", "data_query", "path=docs/sales.csv", "sum=amount", "where=region = North"]).ok();
    assert_eq!(total["rows"][0].as_object().unwrap().values().next_back().unwrap(), "1005.10", "{total}");
    workspace.run(&["call", "data_query", "path=cofferdam.toml"]).is("denied", "not_granted");
}
