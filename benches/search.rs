//! `files_search` beside ripgrep.

use std::time::Instant;

use serde_json::json;

use crate::harness::{Workspace, text};
use crate::peers::GRANT;
use crate::wire::{Probe, Wire};
use crate::{median, report};

const FILES: usize = 10_000;
const ROUNDS: usize = 21;
const WORDS: [&str; 12] = ["let", "value", "=", "match", "self", "result", "{", "}", "return", "error", "42", "needs"];

/// Ripgrep's time includes its start, and ours the round trip to a server that is running.
pub fn beside_ripgrep() {
    let (workspace, mut random) = (Workspace::new(GRANT), fastrand::Rng::with_seed(10));
    for file in 0..FILES {
        let mut line = || Vec::from_iter((0..8).map(|_| random.choice(WORDS).unwrap())).join(" ") + "\n";
        let mut lines = Vec::from_iter((0..100).map(|_| line()));
        (file % 100 == 7).then(|| lines.insert(50, format!("fn needle_{file}()\n")));
        workspace.write(&format!("docs/{}/{}/{file}.rs", file / 1000, file / 50), lines.concat());
    }
    let mut wire = Wire::start(workspace.command(&["mcp"]));
    let sorted = |text: &str| Vec::from_iter(std::collections::BTreeSet::from_iter(text.lines().map(str::to_owned)));
    for pattern in ["needle", r"fn \w+_\d+\("] {
        let probe = Probe::new("files_search", json!({ "pattern": pattern, "path": "docs" }), "needle_7()");
        let round = |_| {
            let ((found, ours), start) = (wire.call(&probe), Instant::now());
            let theirs =
                workspace.program("rg").args(["--no-config", "--threads=1", "--line-number", pattern, "docs"]).output();
            let (theirs, time) = (theirs.unwrap_or_else(|_| panic!("this part needs ripgrep")), start.elapsed());
            assert_eq!((sorted(&found), found.lines().count()), (sorted(&text(&theirs.stdout)), FILES / 100));
            (ours, time)
        };
        let (ours, theirs) = (0..ROUNDS).map(round).unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        println!("  `{pattern}` in {FILES} files of 4 KB: {ours:.1?}; ripgrep {theirs:.1?}");
        report("over ripgrep on one thread", ours.div_duration_f64(theirs), "×", 3.0);
    }
}
