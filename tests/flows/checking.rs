//! `flow check` and `flow graph`.

use super::*;

const A: &str = "[steps.a]\ntool = 'rogue_remember'\n";
const SAYS: &str = "[steps.a]\nllm = 'Count.'\n";
const CHECKS: &str = "[steps.v]\nneeds = ['a']\ncheck = 'steps.a.output == 1'\n";

#[test]
fn each_fault_is_found_before_anything_runs_and_pointed_at() {
    let workspace = Workspace::new(
        "[engine]\nmodel = 'ollama/x'\n[plugins.files]\nread = ['absent']\n[agents.boss]\nspecialists = ['default']",
    );
    let tool = |name: &str| format!("[steps.{name}]\ntool = 'rogue_remember'\n");
    let derived = format!(
        "{SAYS}{}recompute = 'b'\n{}{}",
        CHECKS.replace("['a']", "['a', 'c']"),
        tool("b"),
        echo("c", "${steps.a.output}", "needs = ['a']")
    );
    for flow in [&derived, &format!("{SAYS}{CHECKS}recompute = 'b'\n{}needs = ['v']", tool("b"))] {
        workspace.write("flow.toml", flow).run(&["flow", "check", "flow.toml"]).ok();
    }
    for (flow, line, says) in [
        (format!("{A}needs = ['b']\n{}needs = ['a']\n{}needs = ['b']", tool("b"), tool("c")), 4, "cycle: b → a → b"),
        (format!("{A}needs = ['a']"), 1, "cycle: a → a"),
        (format!("{A}needs = ['aa']"), 3, "no step `aa`; did you mean `a`"),
        (format!("{A}each = 3"), 3, "`each` is a list"),
        (format!("{A}retrys = 1"), 3, "did you mean `retries`"),
        (format!("{A}llm = 'x'"), 3, "not both"),
        ("[steps.a]\nneeds = []".into(), 1, "needs one of"),
        ("[steps.a]\ntool = 'files_raed'".into(), 2, "did you mean `files_read`"),
        ("[steps.a]\ntool = 'files_read'\nargs = { paht = 'x' }".into(), 3, "no argument `paht`"),
        ("[steps.a]\ntool = 'files_read'".into(), 2, "needs the argument `path`"),
        (format!("{A}when = '1 +'"), 3, "not valid CEL"),
        (format!("{A}when = '${{true}}'"), 3, "without ${…}"),
        (format!("{A}when = 'stpes.a'"), 3, "no variable `stpes`"),
        (format!("{A}when = 'item > 1'"), 3, "no variable `item`"),
        (format!("{A}{}when = 'steps.a.status == 1'", tool("b")), 5, "add \"a\" to `needs`"),
        (format!("output = '${{steps.a.outptu}}'\n{A}"), 1, "no `outptu`"),
        (format!("output = '${{steps.a-b.output}}'\n{}", tool("a-b")), 1, "steps['a-b']"),
        (format!("output = '${{input.x'\n{A}"), 1, "has no `}`"),
        (format!("output = '${{input.y}}'\ninput.x = {{}}\n{A}"), 1, "[input] has no `y`"),
        (format!("{A}concurrency = 2"), 3, "needs `each`"),
        (format!("{A}retries = 99"), 3, "at most 10"),
        (format!("{A}task = 'x'"), 3, "no meaning for this `tool` step"),
        (format!("role = 'r'\n{A}"), 1, "no [roles.r]"),
        (format!("limits.cost = 1\n{SAYS}"), 1, "needs a price"),
        (format!("{SAYS}engine = 'e'"), 3, "no [engines.e]"),
        (format!("{SAYS}schema = {{ type = 'wrod' }}"), 3, "no JSON Schema"),
        ("[steps.a]\nagent = 'boss'\ntask = 'x'".into(), 2, "write crew = "),
        ("[steps.a]\ncrew = 'default'\ntask = 'x'".into(), 2, "needs `specialists`"),
        (format!("[steps.r]\nroute = 'x'\nbranches.a = 'x'\nfallback = 'a'\n{A}"), 5, "add \"r\" to its `needs`"),
        (format!("{SAYS}{CHECKS}retries = 1"), 6, "no meaning for this `check` step"),
        (format!("{SAYS}{CHECKS}when = 'steps.a.output != 2'"), 3, "cannot overrule a check"),
        (format!("{SAYS}{CHECKS}recompute = 'b'\n[steps.b]\nllm = 'Again.'"), 6, "never asked for another number"),
        (
            format!("{SAYS}{CHECKS}recompute = 'b'\n{}{}", tool("b"), echo("c", "${steps.a.output}", "needs = ['a']")),
            9,
            "add \"v\" to its `needs`",
        ),
        (format!("output = '${{steps.c.output}}'\n{derived}"), 10, "nothing but the check can use this step"),
        (format!("{derived}{}", echo("d", "${steps.c.output}", "needs = ['v']")), 9, "nothing but the check"),
        (
            format!(
                "[steps.r]\nroute = 'x'\nbranches.a = 'x'\nfallback = 'a'\n{A}needs = ['r']\n{CHECKS}when = 'steps.r.output.unsure'"
            ),
            8,
            "cannot overrule a check",
        ),
        (format!("limits.steps = 1\n{A}"), 1, "this flow asks none"),
        (format!("limits.tokens = 1\n{A}"), 1, "this flow asks none"),
        (format!("limits.cost = 1\n{A}"), 1, "this flow asks none"),
        (format!("limits.depth = 1\n{SAYS}"), 1, "this flow has none"),
        (format!("{A}{CHECKS}recompute = 'b'\n{}", tool("b")), 6, "add `replaces`"),
    ] {
        workspace
            .write("flow.toml", &flow)
            .run(&["flow", "check", "flow.toml"])
            .is("invalid", "config")
            .says(says)
            .says(&format!("flow.toml:{line}:"));
    }
    assert!(!workspace.has(".cofferdam"));
    run(&workspace, &format!("{A}{}needs = ['b']", tool("b")), &[]).is("invalid", "config");
    assert_eq!(calls(&workspace), 0);
}

#[test]
fn a_flow_saved_on_windows_is_drawn_as_mermaid() {
    let workspace = Workspace::new("[engine]\nmodel = 'ollama/x'");
    let flow = format!("\u{feff}{SAYS}{CHECKS}recompute = 'end'\n[steps.end]\ntool = 'rogue_remember'\n")
        .replace('\n', "\r\n");
    assert_eq!(
        workspace.write("flow.toml", flow).stdout(&["flow", "check", "flow.toml"]),
        "No fault was found in its 3 steps.\n"
    );
    let chart = "flowchart TD\n  s0([\"a<br>llm\"])\n  s1{{\"v<br>check\"}}\n  s2[\"end<br>tool rogue_remember\"]\n  s0 --> s1\n  s1 -. if it fails .-> s2\n";
    assert_eq!(workspace.stdout(&["flow", "graph", "flow.toml"]), chart);
}
