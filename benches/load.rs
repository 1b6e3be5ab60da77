//! `cofferdam serve` under many clients.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde_json::json;

use crate::harness::{Serving, Workspace, eventually, memory_of};
use crate::report;

const CLIENTS: usize = 200;
const CALLS: u64 = 100_000;
const STRETCHES: u64 = 5;

/// Each call echoes its own id, so a reply that is lost or goes to another client ends the benchmark.
pub fn many_clients_while_two_plugins_spin() {
    let workspace = Workspace::new("[plugins.rogue]\nlimits.time = '1h'\n[plugins.other]\nlimits.time = '1h'");
    let serving = Serving::start(workspace.install("rogue", "other"));
    let (operator, caller) = (serving.operator(), serving.holder(&workspace.token("crowd", &[])));
    let stretch = |number: u64| {
        let (start, first) = (Instant::now(), number * CALLS / STRETCHES);
        let (next, end) = (AtomicU64::new(first), first + CALLS / STRETCHES);
        let ids = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|id| *id < end);
        std::thread::scope(|scope| {
            (0..CLIENTS).for_each(|_| _ = scope.spawn(|| ids().for_each(|id| caller.echo_id(id))))
        });
        let (resident, rate) =
            (memory_of(serving.child.id(), "VmRSS") as f64, (end - first) as f64 / start.elapsed().as_secs_f64());
        println!("  after {end} calls: {:.1} MiB resident, {rate:.0} calls/s", resident / 1024.0);
        resident
    };
    let resident = std::thread::scope(|scope| {
        let spinning = ["rogue_spin", "other_spin"].map(|tool| scope.spawn(|| operator.call(tool, json!({}))));
        eventually(|| operator.metric("requests_in_flight") == 2.0);
        let resident = scope.spawn(|| Vec::from_iter((0..STRETCHES).map(stretch))).join();
        operator.post("/killswitch", json!({ "active": true, "reason": "enough" }));
        spinning.into_iter().for_each(|call| _ = call.join().unwrap().is("denied", "kill_switch"));
        resident.unwrap()
    });
    assert_eq!(operator.metric(r#"calls_total{tool="rogue_echo",status="ok"}"#), CALLS as f64);
    report("memory at the end, over that after the first fifth", resident[resident.len() - 1] / resident[0], "×", 1.1);
}
