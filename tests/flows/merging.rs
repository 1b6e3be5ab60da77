//! Fan-in.

use super::*;

/// Four branches: one has data, one has none, one breaks its contract, and one fails in its first step.
fn fan(branches: &str, on_failure: &str) -> String {
    let gives = |name: &str, output: &str| echo(name, "x", &format!("output = {output}"));
    let all = [
        ("full", gives("full", "{ total = '1.50', rows = 2 }")),
        ("empty", gives("empty", "{ rows = 0 }")),
        ("broken", gives("broken", "{ sum = '1.50', rows = 2 }")),
        (
            "failed",
            format!(
                "[steps.first]\ntool = 'files_read'\nargs.path = 'docs/none'\n{}",
                echo("failed", "x", "needs = ['first']")
            ),
        ),
    ];
    let chosen = || all.iter().filter(|(name, _)| branches.contains(name));
    let contract: Vec<String> = chosen().map(|(name, _)| format!("{name} = ['total']")).collect();
    format!(
        "output = '${{steps.all.output}}'\n{}[steps.all]\nmerge = {{ {} }}\nno_data = 'output.rows == 0'\non_failure = '{on_failure}'\n{}",
        chosen().map(|(_, step)| step.as_str()).collect::<String>(),
        contract.join(", "),
        echo("after", "complete: ${steps.all.complete}", "needs = ['all']")
    )
}

#[test]
fn no_data_is_no_failure() {
    let whole = json!({ "complete": true, "results": { "full": { "total": "1.50", "rows": 2 } }, "no_data": ["empty"], "missing": {}, "skipped": [] });
    assert_eq!(run(&Workspace::new(FILES), &fan("full empty", "stop"), &[]).ok(), whole);
}

#[test]
fn by_default_a_failed_branch_or_a_broken_contract_stops_the_flow() {
    let failed = run(&Workspace::new(FILES), &fan("full failed", "stop"), &[]);
    assert_eq!(progress(failed.is("error", "tool_error").says("step `first`")), "full:ok first:error");
    let broken = run(&Workspace::new(FILES), &fan("full broken", "stop"), &[]);
    assert_eq!(
        (
            &broken.is("error", "contract").says("`broken` failed: its output lacks `total`").0["output"],
            progress(&broken).contains("after")
        ),
        (&Value::Null, false)
    );
}

#[test]
fn missing_branches_are_named_and_the_answer_never_passes_as_whole() {
    let workspace = Workspace::new(FILES);
    let reply = run(&workspace, &fan("full empty broken failed", "missing"), &[]);
    let output =
        &reply.is("error", "partial").says("broken (its output lacks `total`); failed (it needs `first`").0["output"];
    assert_eq!(
        json!([output["complete"], output["no_data"], output["missing"]["broken"]["reason"]]),
        json!([false, ["empty"], "contract"])
    );
    assert_eq!(workspace.events(&["--kind", "call"]).pop().unwrap()["payload"]["output"], "complete: false");

    let before = calls(&workspace);
    workspace.write("docs/none", "here now");
    assert_eq!((&resume(&workspace).is("error", "partial").0["output"], calls(&workspace)), (output, before));
}

#[test]
fn a_failed_item_stops_the_rest_or_is_reported_as_missing() {
    let flow = "[steps.a]\neach = ['a.txt', 'none', 'b.txt']\nconcurrency = 1\ntool = 'files_read'\nargs.path = 'docs/${item}'\n";
    let workspace = Workspace::new(FILES);
    run(&workspace, flow, &[]).is("error", "tool_error").says("item 1");
    assert_eq!(calls(&workspace), 2);
    let reply = run(&Workspace::new(FILES), &format!("{flow}on_failure = 'missing'"), &[]);
    assert_eq!(reply.is("error", "partial").says("a[1]").0["output"], json!({ "a": ["alpha", null, "beta"] }));
}

#[test]
fn a_failure_does_not_vanish_with_a_merge_that_is_skipped() {
    let merge = "[steps.all]\nmerge = { bad = [] }\non_failure = 'missing'\nwhen = \"steps.bad.status == 'ok'\"";
    for (bad, reason) in [("tool = 'files_read'\nargs.path = 'docs/none'", "partial"), ("check = '1 == 2'", "check")] {
        run(&Workspace::new(FILES), &format!("[steps.bad]\n{bad}\n{merge}"), &[]).is("error", reason).says("bad");
    }
}
