//! The list of runs, and what a run changed.

use super::*;

#[test]
fn runs_are_listed_newest_first_with_their_changes_even_once_the_undo_data_is_gone() {
    let workspace = workspace();
    assert_eq!(workspace.json(&["runs"]), json!([]));
    for (run, step) in [
        ("one", "write|docs/a.txt|new"),
        ("two", "read|docs/a.txt"),
        ("one", "write|docs/passing|x"),
        ("one", "remove|docs/passing"),
        ("three", "remove|docs/b.txt"),
    ] {
        in_run(&workspace, run, step);
    }
    let listed = |more: &[&str]| {
        let runs = workspace.json(&[&["runs"], more].concat());
        Vec::from_iter(runs.as_array().unwrap().iter().map(|run| json!([run["run"], run["changes"]])))
    };
    let expected = [
        json!(["three", [{ "path": "docs/b.txt", "kind": "delete" }]]),
        json!(["one", [{ "path": "docs/a.txt", "kind": "modify" }]]),
        json!(["two", []]),
    ];
    assert_eq!(listed(&[]), expected);
    assert_eq!(listed(&["-n", "2"]), expected[..2]);
    assert!(workspace.stdout(&["runs"]).contains("3 calls, changed 1 path\n       modify docs/a.txt"));

    std::fs::remove_dir_all(workspace.path(".cofferdam/undo")).unwrap();
    assert_eq!(listed(&[]), expected);
    assert_eq!(workspace.json(&["runs"])[0]["has_undo_data"], false);
}

#[test]
fn the_list_says_how_much_of_a_run_is_undone() {
    let workspace = workspace();
    in_run(&workspace, "r", "write|docs/a.txt|new");
    in_run(&workspace, "r", "write|docs/b.txt|new");
    let state = || {
        let runs = workspace.json(&["runs"]);
        let run = runs.as_array().unwrap().iter().find(|run| run["run"] == "r").unwrap();
        [run["undone"] == true, run["partly_undone"] == true]
    };
    assert_eq!(state(), [false, false]);
    let first = workspace.run(&["undo", "r", "docs/a.txt"]);
    assert_eq!((state(), &workspace.json(&["runs"])[0]["undoes"]), ([false, true], &json!("r")));
    let second = undo(&workspace, "r");
    assert_eq!(state(), [true, false]);
    undo(&workspace, first.field("run")).ok();
    assert_eq!(state(), [false, true]);
    undo(&workspace, second.field("run")).ok();
    assert_eq!(state(), [false, false]);
    undo(&workspace, "r").ok();
    workspace.write("docs/a.txt", "by hand");
    assert_eq!(state(), [true, false]);
    in_run(&workspace, "r", "write|docs/c.txt|new");
    assert_eq!(state(), [false, true]);
}

#[test]
fn a_diff_shows_what_the_run_did_whatever_has_become_of_the_files() {
    let workspace = workspace();
    for step in ["append|docs/a.txt|1", "append|docs/a.txt|2", "remove|docs/b.txt", "write|docs/c.txt|made"] {
        in_run(&workspace, "r", step);
    }
    let diff = workspace.stdout(&["diff", "r"]);
    let lines = Vec::from_iter(diff.lines().filter(|line| line.starts_with(['+', '-']) && !line.contains('/')));
    assert_eq!(lines, ["-alpha", "+alpha12", "-beta", "+made"]);
    workspace.write("docs/a.txt", "by hand");
    std::fs::remove_file(workspace.path("docs/c.txt")).unwrap();
    let undone = workspace.run(&["undo", "r", "--skip-conflicts"]);
    assert_eq!(workspace.run(&["diff", "r"]).field("diff"), diff);
    assert!(workspace.stdout(&["diff", undone.field("run")]).contains("+beta"));
    assert!(workspace.stdout(&["diff", "r", "docs/c.txt"]).starts_with("--- /dev/null\n+++ b/docs/c.txt\n"));
    workspace.run(&["diff", "other"]).is("invalid", "nothing_to_undo");

    // A person's edit between two calls is not shown as the run's.
    in_run(&workspace, "r", "append|docs/a.txt|3");
    let diff = workspace.stdout(&["diff", "r", "docs/a.txt"]);
    assert!(diff.contains("+alpha12\n") && diff.contains("-by hand\n") && diff.contains("+by hand3\n"), "{diff}");
}

#[test]
fn a_diff_masks_secrets_and_sends_no_escape_to_a_terminal() {
    let secret = "secrets.KEY = { host = 'example.com', header = 'Authorization', value = 'Bearer {}' }";
    let config = format!("[plugins.rogue]\nwrite = ['docs']\nhttp = ['https://example.com']\n{secret}");
    let workspace = Workspace::new(&config).with_env("KEY", "tide-7f3a9c1e55");
    workspace.write("docs/a.txt", "key = tide-7f3a9c1e55\n");
    in_run(&workspace, "r", "write|docs/a.txt|\x1b]0;title\x07");
    in_run(&workspace, "r", "write|docs/\x1b]0;name|x");
    for command in [&["diff", "r"][..], &["undo", "r", "--dry-run"], &["runs"]] {
        let (code, screen) = workspace.on_terminal(command, "never asked", "");
        assert!(code == 0 && screen.contains("]0;name") && !screen.contains("\x1b]0;"), "{screen}");
        assert!(!screen.contains("tide-") && (command == ["runs"] || screen.contains("[secret:KEY]")), "{screen}");
    }
}

#[test]
fn log_with_a_path_shows_who_has_really_changed_it() {
    let workspace = super::super::workspace(
        "[plugins.files]\nwrite = ['out']\n[roles.free]\nallow = ['*']\n[roles.held]\nask = ['*']",
    );
    let write = |run: &str, path: &str, flags: &[&str]| {
        let role = if flags.contains(&"held") { &[][..] } else { &["--role", "free"] };
        workspace.run(
            &[&["call", "files_write", &format!("path={path}"), &format!("content={run}"), "--run", run], role, flags]
                .concat(),
        )
    };
    write("first", "out/sub/a.txt", &["--agent", "scout"]).ok();
    write("dry", "out/sub/a.txt", &["--dry-run"]).ok();
    write("beside", "out/sub/a.txt.bak", &[]).ok();
    workspace.run(&["approvals", "approve", &write("second", "out/sub/a.txt", &["--role", "held"]).pending()]).ok();
    // This only fetches the outcome.
    write("second", "out/sub/a.txt", &["--role", "held"]).ok();
    workspace.run(&["undo", "second"]).ok();
    (0..400).for_each(|file| _ = workspace.write(&format!("out/many/{file}.txt"), "x"));
    workspace
        .run(&["call", "files_delete", "path=out/many", "recursive=true", "--run", "large", "--role", "free"])
        .ok();

    let changers = |flags: &[&str]| {
        let events = workspace.events(&[&["--path"], flags].concat());
        Vec::from_iter(events.iter().map(|event| format!("{} {}", event["run"], event["kind"]).replace('"', "")))
            .join(", ")
    };
    assert_eq!(changers(&["out/sub/a.txt"]), "first call, second call, second undo");
    assert_eq!(
        changers(&[workspace.path("out/sub/").to_str().unwrap(), "-n", "3"]),
        "beside call, second call, second undo"
    );
    assert_eq!(changers(&["./out/many/399.txt"]), "large call");
    let below =
        workspace.command(&["log", "--path", "many/99.txt"]).current_dir(workspace.path("out")).output().unwrap();
    assert!(String::from_utf8_lossy(&below.stdout).contains("delete out/many/99.txt"));
    assert!(workspace.stdout(&["log", "--path", "out/sub/a.txt"]).contains("as free by scout"));
}
