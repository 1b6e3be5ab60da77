//! How children show in the ledger, a replay and a review.

use super::*;

#[test]
fn children_are_recorded_under_their_parent_and_judged_again() {
    let workspace = workspace(PYTHON);
    workspace.py("tools.files_write(path='docs/c.txt', content=tools.files_read(path='docs/a.txt'))").ok();
    let [read, write, parent] = workspace.events(&["r", "--kind", "call"]).try_into().unwrap();
    let link = |index: u8| json!({ "tool": "python_run", "call": parent["payload"]["call"], "index": index });
    assert_eq!([&read["payload"]["parent"], &write["payload"]["parent"]], [&link(0), &link(1)]);
    let changes = |event: &Value| event["payload"]["effects"]["changes"].clone();
    assert_eq!([changes(&write), changes(&parent)], [json!([]), json!([{ "path": "docs/c.txt", "kind": "create" }])]);
    let log = workspace.stdout(&["log", "r", "--kind", "call"]);
    assert!(log.find("call python_run") < log.find("python_run calls files_read"), "{log}");

    assert_eq!(workspace.json(&["replay", "r"])["differences"], json!([]));
    workspace.configure(&PYTHON.replace("['*']", "['files_read']"));
    let found = workspace.run(&["replay", "r"]).0["differences"].take();
    assert_eq!(
        (found.as_array().unwrap().len(), &found[0]["tool"], &found[0]["parent"]),
        (1, &json!("files_write"), &json!("python_run"))
    );
}

#[test]
fn a_review_shows_what_a_script_reaches_and_a_wider_calls_is_wider() {
    let narrow = "[plugins.js]\ncalls = ['files_read']\n[plugins.files]\nwrite = ['docs']";
    let workspace = Workspace::new(narrow);
    assert!(workspace.stdout(&["review"]).contains("may call files_read"));
    workspace.stdout(&["accept", "--reason", "first"]);
    for (wider, says) in [
        ("['files_read', 'files_write']", "call files_write"),
        ("['files_read']\nlimits.calls = 2000", "limits.calls = 2000"),
    ] {
        workspace.configure(&narrow.replace("['files_read']", wider));
        let checked = workspace.run(&["review", "--check"]).0;
        assert!(
            checked["status"] != "ok" && checked.to_string().contains("wider") && checked.to_string().contains(says),
            "{checked}"
        );
    }
}
