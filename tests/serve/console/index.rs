//! The index behind searches and figures, as `stats` and the list of runs show it.

use super::*;

fn busy(model: &Model, workspace: Workspace) -> Workspace {
    workspace.configure(&format!(
        "{ROLES}read = ['docs']\n{}price = {{ input = 7, output = 3 }}",
        model.engine("openai-chat")
    ));
    workspace.run(&["run", "Find zebrafish", "--run", "first"]).ok();
    workspace.run(&["call", "files_read", "path=docs/quokka.txt", "--run", "second"]).is("error", "tool_error");
    workspace.stdout(&[
        "approvals",
        "deny",
        &workspace.run(&["call", "files_write", "path=out/x", "content=x", "--run", "second"]).pending(),
    ]);
    workspace
}

fn model() -> Model {
    Model::script([Say::call("files_read", json!({ "path": "elsewhere" })), Say::text("Done.")])
}

/// The figures, which have to be those of an index that is made from nothing.
#[track_caller]
fn stats(workspace: &Workspace) -> Value {
    let kept = workspace.json(&["stats"]);
    assert_eq!(kept, workspace.json(&["stats", "--since", "2001-01-01T00:00:01Z"]), "the sums differ from their rows");
    std::fs::rename(workspace.path(".cofferdam/index"), workspace.path("../index")).unwrap();
    assert_eq!(kept, workspace.json(&["stats"]));
    std::fs::remove_dir_all(workspace.path(".cofferdam/index")).unwrap();
    std::fs::rename(workspace.path("../index"), workspace.path(".cofferdam/index")).unwrap();
    kept
}

#[test]
fn it_follows_erasures_and_prunings_at_once_and_keeps_none_of_their_text() {
    for workspace in [Workspace::new(""), Workspace::shared("", "30s")] {
        let model = model();
        let workspace = busy(&model, workspace);
        let calls = stats(&workspace)["calls"].take();
        assert_eq!(calls["total"], json!({ "calls": 3, "failed": 3, "errors": 1, "denials": 2 }));
        assert_eq!(calls["by_reason"], json!({ "approval_denied": 1, "not_granted": 1, "tool_error": 1 }));
        assert!(workspace.stdout(&["stats"]).contains("tool files_read"));
        let holds =
            |word: &str| workspace.tree(".cofferdam/index").values().any(|(_, bytes)| text(bytes).contains(word));
        assert!(holds("zebrafish") && holds("quokka"));

        workspace.stdout(&["audit", "erase", "first", "--reason", "asked"]);
        assert_eq!((holds("zebrafish"), holds("quokka")), (false, true));
        assert_eq!(stats(&workspace)["erased"], 1);
        workspace.run(&["call", "files_read", "path=docs/quokka.txt", "--run", "kept"]);
        workspace.stdout(&["audit", "erase", "second", "--reason", "asked"]);
        assert_eq!(stats(&workspace)["calls"]["by_reason"]["approval_denied"], 1);
        let now = jiff::Timestamp::now().to_string();
        workspace.run(&["run", "Find wombats", "--run", "third"]).ok();
        workspace.run(&["run", "And again", "--resume", "third"]).ok();
        assert_eq!(stats(&workspace)["total"]["tasks"], 2);
        workspace.stdout(&["audit", "prune", "--before", &now, "--reason", "old"]);
        assert_eq!((holds("quokka"), holds("wombats")), (false, true));
        assert_eq!(stats(&workspace)["calls"]["total"]["calls"], 1);
    }
}

#[test]
fn one_that_is_damaged_or_of_another_ledger_is_made_anew() {
    let model = model();
    let workspace = busy(&model, Workspace::new(""));
    let whole = workspace.json(&["stats"]);
    workspace.write(".cofferdam/index/local/index.db", "not a database, ".repeat(100));
    assert_eq!(workspace.json(&["stats"]), whole);
    std::fs::remove_file(workspace.path(".cofferdam/ledger.db")).unwrap();
    (0..20).for_each(|_| _ = workspace.stdout(&["kill", "on", "--reason", "more events than before"]));
    assert_eq!(workspace.json(&["stats"])["calls"]["total"]["calls"], 0);
    assert!(!workspace.state_holds("zebrafish"));
}

#[test]
fn a_server_finds_no_erased_run_and_goes_on_when_its_index_is_removed() {
    let model = model();
    let workspace = busy(&model, Workspace::new(""));
    let serving = Serving::start(&workspace);
    let console = serving.console();
    let page = |path: &str| console.page(path);
    eventually(|| page("/console/runs?text=zebra").contains("Find zebrafish"));
    workspace.stdout(&["audit", "erase", "first", "--reason", "asked"]);
    assert!(page("/console/runs?text=zebra").contains("There are none") && !workspace.state_holds("zebrafish"));
    assert!(page("/console/runs/first").contains("Its beginning was erased"));
    std::fs::remove_dir_all(workspace.path(".cofferdam/index")).unwrap();
    eventually(|| workspace.has(".cofferdam/index"));
    eventually(|| page("/console/runs?text=quokka").contains("2 failed"));
}
