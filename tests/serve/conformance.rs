//! The MCP conformance suite's scenarios for tools and for the transport. `docs/mcp.md` lists those that do not apply.

use super::*;
use crate::harness::{guests, repository};

const BOTH: [&str; 6] = [
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-error",
    "json-schema-2020-12",
    "dns-rebinding-protection",
];

/// Runs the scenarios, and returns the ids of the checks that failed.
fn failures(revision: &str, scenarios: &[&str]) -> Vec<String> {
    let workspace =
        Workspace::new("default_role = 'r'\n[roles.r]\nallow = ['*']\nask = ['test_streaming_elicitation']");
    let serving = Serving::start(workspace.install("conformance", "test").install("conformance", "json"));
    let (token, mut failed) = (workspace.token("suite", &[]), Vec::new());
    for scenario in BOTH.iter().chain(scenarios) {
        let mut suite = workspace.program("node");
        suite.arg(repository().join("tests/serve/conformance.mjs"));
        suite.args([
            "server",
            "--spec-version",
            revision,
            "--scenario",
            scenario,
            "--output-dir",
            scenario,
            "--timeout",
            "240000",
        ]);
        suite.env("SUITE", guests().join("clients/node_modules/@modelcontextprotocol/conformance/dist/index.js"));
        let output = suite.env("TARGET", format!("{}/mcp", serving.url)).env("TOKEN", &token).output().unwrap();
        assert!(workspace.has(scenario), "{}{}", text(&output.stdout), text(&output.stderr));
        let (_, (_, checks)) =
            workspace.tree(scenario).into_iter().find(|(path, _)| path.ends_with("checks.json")).unwrap();
        let checks: Vec<Value> = serde_json::from_slice(&checks).unwrap();
        assert!(checks.iter().any(|check| check["status"] == "SUCCESS"), "{scenario}: {checks:?}");
        for check in checks.iter().filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING") {
            eprintln!("{scenario}: {check}");
            failed.push(check["id"].as_str().unwrap().to_owned());
        }
    }
    failed
}

#[test]
fn the_last_revision_with_a_handshake_conforms() {
    assert_eq!(failures("2025-11-25", &["server-initialize", "ping"]), [""; 0]);
}

#[test]
fn the_stateless_revision_conforms() {
    let scenarios = [
        "server-stateless",
        "server-sse-multiple-streams",
        "http-header-validation",
        "http-custom-header-server-validation",
    ];
    // The suite counts as failed what it cannot test. These take a tool that needs a capability of the client.
    let untestable = ["sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"];
    assert_eq!(failures("2026-07-28", &scenarios), untestable);
}
