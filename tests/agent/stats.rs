//! Cost, and `stats`.

use super::*;

const PRICE: &str = "price = { input = 1000, output = 2000, cached_input = 100 }\n";

#[test]
fn a_run_costs_its_tokens_at_the_configured_prices_and_is_unknown_without_them() {
    on_each_protocol(&[echo(1), done()], PRICE, |workspace, _| {
        let reply = workspace.run(&["run", "Go."]).0;
        assert_eq!(reply["usage"], json!({ "input": 200, "cached_input": 80, "cache_write": 0, "output": 20 }));
        assert_eq!(reply["cost"], 0.168);
        amend(workspace, PRICE, "");
        assert_eq!(workspace.run(&["run", "Go."]).0["cost"], Value::Null);
        assert!(
            workspace.stdout(&["stats"]).contains("unknown") && workspace.json(&["stats"])["total"]["cost"].is_null()
        );
    });
}

#[test]
fn stats_count_tasks_by_type_agent_and_model() {
    let model = Model::new(|asked| match (asked.users[0].as_str(), asked.turns) {
        ("loop", _) => read("elsewhere"),
        ("fail", 0) => read("docs/none"),
        ("wait", 0) => write("out/x"),
        _ => done(),
    });
    let config = format!(
        "{PRICE}{FILES}[roles.r]\nallow = ['*']\nask = ['files_write']\n[agents.a]\nrole = 'r'\n[agents.b]\nrole = 'r'"
    );
    let workspace = workspace(&model, "anthropic", &config);
    assert_eq!(workspace.json(&["stats"])["total"]["success_rate"], Value::Null);
    for (task, agent, kind) in
        [("answer", "a", "easy"), ("fail", "a", "hard"), ("loop", "b", "hard"), ("wait", "b", "hard")]
    {
        workspace.run(&["run", task, "--agent", agent, "--type", kind, "--run", task]);
    }
    workspace.run(&["run", "again", "--resume", "answer"]).ok();

    let stats = workspace.json(&["stats"]);
    let keys = [
        "tasks",
        "completed",
        "open",
        "success_rate",
        "steps",
        "cost",
        "cost_per_completed_task",
        "tool_errors",
        "denials",
        "loops",
    ];
    let figures = |group: &Value| json!(keys.map(|key| &group[key]));
    assert_eq!(figures(&stats["total"]), json!([5, 3, 1, 0.75, 9, 0.756, 0.252, 1, 3, 1]));
    assert_eq!(figures(&stats["by_type"]["hard"]), json!([3, 1, 1, 0.5, 7, 0.588, 0.588, 1, 3, 1]));
    assert_eq!(figures(&stats["by_agent"]["b"]), json!([2, 0, 1, 0.0, 5, 0.42, null, 0, 3, 1]));
    assert_eq!(stats["by_model"]["anthropic/scripted"], stats["total"]);
    for filter in [["--since", "2999-01-01"], ["--role", "other"]] {
        assert_eq!(workspace.json(&[&["stats"], &filter[..]].concat())["total"]["tasks"], 0);
    }
    workspace.stdout(&["audit", "erase", "answer", "--reason", "asked"]);
    let stats = workspace.json(&["stats"]);
    assert_eq!((&stats["erased"], &stats["total"]["tasks"]), (&json!(2), &json!(3)));
}
