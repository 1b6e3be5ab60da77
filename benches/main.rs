//! Measures Cofferdam against its targets, with every reply checked. Memory is read from `/proc`, so this runs on Linux.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a wrong reply ends the benchmark")]

mod agent;
mod bare;
mod call;
mod compile;
mod console;
mod flow;
mod footprint;
mod growth;
mod guards;
#[path = "../tests/harness/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the benchmark needs only part of the tests' harness")]
mod harness;
mod history;
mod ledger;
mod load;
mod peers;
mod scripts;
mod search;
mod upstreams;
mod wire;
mod writes;

use std::time::Duration;

use clap::Parser;

type Part = (&'static str, fn(&Options));

const PARTS: &[Part] = &[
    ("call", |_| call::beside_bare_wasmtime()),
    ("mcp", peers::beside_other_servers),
    ("writes", |_| writes::beside_node_and_rm()),
    ("plugins", |_| peers::start_with_many_plugins()),
    ("confined", |_| upstreams::confined_beside_bare()),
    ("remote", |_| upstreams::remote_beside_direct()),
    ("scripts", scripts::beside_peers),
    ("search", |_| search::beside_ripgrep()),
    ("ledger", |_| ledger::with_a_million_events()),
    ("history", |_| history::large_ledger_beside_a_server()),
    ("console", |_| console::pages_with_a_million_events()),
    ("postgres", |_| history::postgres_over_sqlite()),
    ("compile", |_| compile::first_load_of_a_python_plugin()),
    ("compile-limit", |_| compile::a_plugin_that_is_slow_to_compile()),
    ("memory", |_| footprint::memory_under_load()),
    ("idle", |_| footprint::idle_server()),
    ("tree", |_| footprint::write_in_a_large_tree()),
    ("stage", |_| footprint::stage_a_large_file()),
    ("kill", |_| footprint::kill_switch()),
    ("load", |_| load::many_clients_while_two_plugins_spin()),
    ("cores", |_| load::more_work_than_cores()),
    ("switch", |_| load::switch_under_pressure()),
    ("agent", |_| agent::harness_overhead()),
    ("flow", |_| flow::beside_direct_calls()),
    ("expressions", |_| growth::expressions()),
    ("resume", |_| growth::long_runs()),
    ("review", |_| growth::reviews()),
];

#[derive(Parser)]
struct Options {
    /// The parts to run [default: all]
    #[arg(value_parser = Vec::from_iter(PARTS.iter().map(|(name, _)| *name)))]
    parts: Vec<String>,
    /// Another MCP server for the part `mcp`. TOOL reads the file in its argument `path`, and {dir} in COMMAND is the
    /// directory of the files
    #[arg(long = "peer", value_name = "TOOL=COMMAND", value_parser = peer)]
    peers: Vec<(String, Vec<String>)>,
    /// The Python that the part `scripts` compares with. pyeryx has to have a wheel for it
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn peer(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let parts = text.split_once('=').filter(|(_, command)| !command.trim().is_empty());
    let (tool, command) = parts.ok_or("write it as in 'read_file=my-server --root {dir}'")?;
    Ok((tool.into(), command.split_whitespace().map(Into::into).collect()))
}

fn main() {
    let options = Options::parse();
    let is_chosen = |name: &str| options.parts.is_empty() || options.parts.iter().any(|part| part == name);
    assert!(options.peers.is_empty() || is_chosen("mcp"), "--peer is for the part `mcp`");
    for (name, measure) in PARTS.iter().filter(|(name, _)| is_chosen(name)) {
        println!("\n{name}");
        // What the last part has written must not be flushed during this one.
        rustix::fs::sync();
        measure(&options);
    }
}

fn median(times: Vec<Duration>) -> Duration {
    percentile(times, 50)
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}

/// Prints a figure beside the most that it may be.
fn report(what: &str, figure: f64, unit: &str, target: f64) {
    print_beside(what, figure, unit, &format!("at most {target}"), figure <= target);
}

fn report_at_least(what: &str, figure: f64, unit: &str, target: f64) {
    print_beside(what, figure, unit, &format!("at least {target}"), figure >= target);
}

fn print_beside(what: &str, figure: f64, unit: &str, target: &str, is_met: bool) {
    println!("  {what}: {figure:.2}{unit} (target: {target}{unit}, {})", if is_met { "met" } else { "MISSED" });
}
