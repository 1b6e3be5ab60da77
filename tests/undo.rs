//! Taking a run back.

use std::time::Duration;

use crate::harness::{Reply, Workspace};

fn workspace() -> Workspace {
    Workspace::new("[plugins.rogue]\nwrite = ['docs']")
}

fn in_run(workspace: &Workspace, run: &str, step: &str) {
    workspace.run(&["call", "rogue_files", "--run", run, &format!("steps={step}")]).ok();
}

fn undo(workspace: &Workspace, run: &str) -> Reply {
    workspace.run(&["undo", run, "--actor", "operator"])
}

#[test]
fn undo_restores_every_call_of_a_run_is_in_the_ledger_and_can_be_undone() {
    let workspace = workspace();
    workspace
        .write("docs/old/deep", "deep")
        .set_mode("docs/old", 0o700)
        .set_mode("docs/a.txt", 0o640)
        .link("docs/link", "a.txt");
    let (first, modified) =
        (workspace.tree("docs"), workspace.path("docs/a.txt").metadata().unwrap().modified().unwrap());
    for step in [
        "append|docs/a.txt|1",
        "append|docs/a.txt|2",
        "remove-all|docs/old",
        "write|docs/old|now a file",
        "remove|docs/link",
        "mkdir|docs/x/y",
    ] {
        in_run(&workspace, "r", step);
    }
    let last = workspace.tree("docs");
    assert!(workspace.run(&["undo", "r", "--dry-run"]).field("diff").contains("-alpha12"));
    assert_eq!(workspace.tree("docs"), last);

    let undone = undo(&workspace, "r");
    undone.ok();
    assert_eq!(workspace.tree("docs"), first);
    assert_eq!(workspace.path("docs/a.txt").metadata().unwrap().modified().unwrap(), modified);
    let event = &workspace.events(&["r", "--kind", "undo"])[0];
    assert_eq!([&event["status"], &event["payload"]["actor"]], ["ok", "operator"]);

    undo(&workspace, undone.field("run")).ok();
    assert_eq!(workspace.tree("docs"), last);
}

#[test]
fn undo_refuses_when_a_file_has_changed_since_and_restores_nothing() {
    let workspace = workspace();
    in_run(&workspace, "r", "write|docs/a.txt|one");
    in_run(&workspace, "r", "write|docs/b.txt|two");
    let edited = workspace.write("docs/b.txt", "owt").tree("docs");
    undo(&workspace, "r").is("conflict", "conflict").says("docs/b.txt");
    assert_eq!(workspace.tree("docs"), edited);
}

#[test]
fn undo_refuses_to_lose_an_edit_made_between_two_calls_of_the_run() {
    let workspace = workspace();
    in_run(&workspace, "r", "append|docs/a.txt|1");
    workspace.write("docs/a.txt", "by hand");
    in_run(&workspace, "r", "append|docs/a.txt|2");
    undo(&workspace, "r").is("conflict", "conflict");
}

#[test]
fn runs_can_be_undone_in_reverse_order_and_a_shared_directory_stays() {
    let workspace = workspace();
    for (run, step) in [
        ("one", "mkdir|docs/new"),
        ("one", "append|docs/a.txt|1"),
        ("two", "append|docs/a.txt|2"),
        ("three", "write|docs/new/x|x"),
    ] {
        in_run(&workspace, run, step);
    }
    undo(&workspace, "one").is("conflict", "conflict");
    for run in ["two", "one"] {
        undo(&workspace, run).ok();
    }
    assert_eq!([workspace.read("docs/a.txt"), workspace.read("docs/new/x")], ["alpha", "x"]);
    undo(&workspace, "one").is("invalid", "nothing_to_undo");
}

#[test]
fn undo_data_is_removed_after_its_retention_and_altered_data_is_never_restored() {
    let workspace = workspace();
    in_run(&workspace, "r", "write|docs/a.txt|new");
    let kept = workspace.tree(".cofferdam/undo").into_iter().find(|(_, (_, bytes))| bytes == b"alpha").unwrap().0;
    std::fs::write(kept, "forged").unwrap();
    undo(&workspace, "r").is("error", "storage").says("altered");

    workspace.configure("undo_retention = '50ms'");
    std::thread::sleep(Duration::from_millis(100));
    undo(&workspace, "r").is("invalid", "nothing_to_undo").says("50ms");
    assert!(workspace.tree(".cofferdam/undo").is_empty());
    undo(&workspace, "../..").is("invalid", "nothing_to_undo");
}
