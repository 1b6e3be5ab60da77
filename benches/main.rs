//! Measures Cofferdam against its targets, with every reply checked. `cargo bench -- NAME…` runs only those parts.
//! Memory is read from `/proc`, so this runs on Linux.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a wrong reply ends the benchmark")]

mod agent;
mod bare;
mod call;
mod flow;
mod footprint;
#[path = "../tests/harness/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the benchmark needs only part of the tests' harness")]
mod harness;
mod load;

use std::time::Duration;

fn main() {
    let parts: [(&str, fn()); 9] = [
        ("call", call::beside_bare_wasmtime),
        ("idle", footprint::idle_server),
        ("tree", footprint::write_in_a_large_tree),
        ("stage", footprint::stage_a_large_file),
        ("kill", footprint::kill_switch),
        ("verify", footprint::verify_a_large_ledger),
        ("load", load::many_clients_while_two_plugins_spin),
        ("agent", agent::harness_overhead),
        ("flow", flow::beside_direct_calls),
    ];
    let chosen: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    assert!(
        chosen.iter().all(|name| parts.iter().any(|part| part.0 == name)),
        "the parts are {:?}",
        parts.map(|part| part.0)
    );
    for (name, measure) in
        parts.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|other| other == name))
    {
        println!("\n{name}");
        measure();
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// Prints a figure beside the most that it may be.
fn report(what: &str, figure: f64, unit: &str, target: f64) {
    let verdict = if figure <= target { "met" } else { "MISSED" };
    println!("  {what}: {figure:.2}{unit} (target: at most {target}{unit}, {verdict})");
}
