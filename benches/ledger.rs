//! What a large ledger costs.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Reply, Workspace, memory_of};
use crate::peers::{GRANT, reads};
use crate::wire::{Probe, Wire};
use crate::{median, report};

fn peak_of_verify(workspace: &Workspace, events: u64) -> f64 {
    let (start, mut verify, mut peak) = (Instant::now(), workspace.start(&["audit", "verify"]), 0);
    while verify.try_wait().unwrap().is_none() {
        peak = peak.max(memory_of(verify.id(), "VmHWM"));
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(Reply::of(verify).0["events"], events);
    println!("  verifying {events} events: {:.1?}, peak {:.1} MiB", start.elapsed(), peak as f64 / 1024.0);
    peak as f64
}

pub fn with_a_million_events() {
    let workspaces = [(); 2].map(|()| Workspace::new(GRANT));
    let (mut events, echo) = (0, [Probe::new("rogue_echo", json!({ "text": "hello" }), "hello")]);
    let peaks = [100_000, 1_000_000].map(|size| {
        // In runs of 10,000 calls, since the ledger has an index by run.
        while events < size {
            Wire::start(workspaces[1].command(&["mcp"])).pipeline(&echo, 10_000);
            events += 10_000;
        }
        peak_of_verify(&workspaces[1], size)
    });
    report("its peak memory at ten times the events", peaks[1] / peaks[0], "×", 1.1);

    rustix::fs::sync();
    let side = |workspace: &Workspace| {
        (Wire::start(workspace.command(&["mcp"])), reads(workspace, "files_read"), [vec![], vec![]])
    };
    let mut sides = workspaces.each_ref().map(side);
    for _ in 0..30 {
        for ((wire, probes, [trips, commands]), workspace) in sides.iter_mut().zip(&workspaces) {
            trips.extend(probes.iter().cycle().take(100).map(|probe| wire.call(probe).1));
            let start = Instant::now();
            assert_eq!(workspace.call("files_read", json!({ "path": "docs/a.txt" })).ok(), "alpha");
            commands.push(start.elapsed());
        }
    }
    let [empty, full] = sides.map(|(_, _, times)| times.map(median));
    for (index, what) in ["a call over MCP", "`cofferdam call`"].into_iter().enumerate() {
        println!("  {what}: {:.1?} in a new ledger, {:.1?} with a million events", empty[index], full[index]);
        report("with a million over with none", full[index].div_duration_f64(empty[index]), "×", 1.2);
    }
}
