//! What a script costs, over MCP, with a fresh instance and the ledger on.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Workspace, repository, text};
use crate::upstreams::medians;
use crate::wire::{Probe, Wire};
use crate::{Options, report};

const SUM: &str = "import csv\nwith open('docs/rows.csv') as file: total = sum(int(row['amount']) for row in csv.DictReader(file))\ntotal";
const ROWS: u64 = 100_000;
const CHILDREN: u32 = 200;

/// The median time that `peers.py` takes for `code`, in `way`.
fn of_peer(workspace: &Workspace, way: &str, code: &str) -> Duration {
    let mut python = workspace.program(workspace.path("../peer/bin/python"));
    let output = python.arg(repository().join("benches/peers.py")).args([way, code]).output().unwrap();
    Duration::from_secs_f64(text(&output.stdout).trim().parse().unwrap_or_else(|_| panic!("{output:?}")))
}

fn compare(what: &str, [ours, theirs]: [Duration; 2], target: f64) {
    println!("  {what}: {ours:.2?} and {theirs:.2?}");
    report("  ratio", ours.div_duration_f64(theirs), "×", target);
}

pub fn beside_peers(options: &Options) {
    let workspace = Workspace::new(
        "[plugins.python]\nread = ['docs']\ncalls = ['files_*']\n[plugins.js]\n[plugins.files]\nread = ['docs']",
    );
    let rows = String::from_iter((0..ROWS).map(|row| format!("{row},name {row},{row}\n")));
    workspace.write("docs/rows.csv", format!("id,name,amount\n{rows}"));
    let peer = workspace.path("../peer");
    assert!(Command::new(&options.python).args(["-m", "venv"]).arg(&peer).status().unwrap().success());
    let pip = Command::new(peer.join("bin/pip"))
        .args(["install", "--quiet", "--only-binary=:all:", "pyeryx==0.11.0"])
        .status();
    assert!(pip.unwrap().success(), "pyeryx has no wheel for this Python; name a newer one with --python");
    let wire = std::cell::RefCell::new(Wire::start(workspace.command(&["mcp"])));
    let timed = |tool: &str, arguments, expected: &str| {
        let (probe, wire) = (Probe::new(tool, arguments, expected), &wire);
        move |_| wire.borrow_mut().call(&probe).1
    };
    let script =
        |tool: &str, code: &str, value: u64| timed(tool, json!({ "code": code }), &format!("\"value\":{value}"));

    let [ours] = medians(50, [&mut script("python_run", "1+1", 2)]);
    compare("Python's 1+1, and a new pyeryx sandbox", [ours, of_peer(&workspace, "eryx", "1+1")], 0.5);
    let [ours] = medians(1, [&mut script("python_run", SUM, ROWS * (ROWS - 1) / 2)]);
    compare("the sum of a CSV, and native CPython", [ours, of_peer(&workspace, "native", SUM)], 2.3);
    let mut calc = timed("data_calc", json!({ "expression": "1+1" }), "2");
    compare("JavaScript's 1+1, and data_calc", medians(100, [&mut script("js_run", "1+1", 2), &mut calc]), 2.0);
    let reads = format!("sum(len(tools.files_read(path='docs/a.txt')) for _ in range({CHILDREN}))");
    let [all] = medians(1, [&mut script("python_run", &reads, u64::from(CHILDREN) * 5)]);
    let [direct] = medians(200, [&mut timed("files_read", json!({ "path": "docs/a.txt" }), "alpha")]);
    compare("a child call, and the same over MCP", [all / CHILDREN, direct], 0.7);
}
