//! Reading 1 KB over MCP, beside servers that have no sandbox.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::guards::{self, FILES};
use crate::harness::{Workspace, guests, memory_of};
use crate::wire::{IN_FLIGHT, Probe, Wire};
use crate::{Options, median, percentile, report, report_at_least};

/// The servers take turns in rounds, so that changes in the machine's load affect them all alike.
const ROUNDS: usize = 10;
const ROUND_TRIPS: usize = FILES;
const PIPELINED: u64 = 3 * FILES as u64;
const STARTS: usize = 11;
const MANY_PLUGINS: usize = 500;
pub const GRANT: &str = "[plugins.files]\nread = ['docs']";

struct Peer<'a> {
    name: String,
    command: Box<dyn Fn() -> Command + 'a>,
    probes: Vec<Probe>,
}

struct Figures {
    p50: Duration,
    p99: Duration,
    per_second: f64,
    start: Duration,
    peak_kib: u64,
}

/// Writes files of 1 KB that differ, so that a crossed reply shows, and gives a read of each.
pub fn reads(workspace: &Workspace, tool: &str) -> Vec<Probe> {
    let read = |number: usize| {
        let (name, contents) = (format!("docs/{number}.txt"), format!("file {number:>10} ").repeat(64));
        Probe::new(tool, json!({ "path": workspace.write(&name, &contents).path(&name) }), contents)
    };
    (0..FILES).map(read).collect()
}

/// The script of the Node server.
pub fn node_server() -> PathBuf {
    guests().join("upstreams/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
}

impl<'a> Peer<'a> {
    fn cofferdam(workspace: &'a Workspace) -> Self {
        Self {
            name: "Cofferdam".into(),
            command: Box::new(|| workspace.command(&["mcp"])),
            probes: reads(workspace, "files_read"),
        }
    }

    fn other(workspace: &'a Workspace, name: &str, tool: &str, words: Vec<String>) -> Self {
        let command = move || {
            let mut command = workspace.program(&words[0]);
            command.args(words[1..].iter().map(|word| word.replace("{dir}", workspace.path("docs").to_str().unwrap())));
            command
        };
        Self { name: name.into(), command: Box::new(command), probes: reads(workspace, tool) }
    }

    fn node(workspace: &'a Workspace) -> Self {
        let script = node_server();
        Self::other(
            workspace,
            "Node",
            "read_text_file",
            ["node", script.to_str().unwrap(), "{dir}"].map(Into::into).into(),
        )
    }

    /// From starting the process, through the handshake and the list of tools, to the first result.
    fn start(&self) -> (Wire, Duration, usize) {
        let (command, start) = ((self.command)(), Instant::now());
        let mut wire = Wire::start(command);
        let tools = wire.list();
        wire.call(&self.probes[0]);
        (wire, start.elapsed(), tools)
    }
}

/// The first start of each warms its caches, and is not counted.
fn starts(peers: &[Peer<'_>]) -> Vec<Duration> {
    let rounds = Vec::from_iter((0..=STARTS).map(|_| Vec::from_iter(peers.iter().map(|peer| peer.start().1))));
    (0..peers.len()).map(|index| median(rounds[1..].iter().map(|round| round[index]).collect())).collect()
}

fn measure(peers: &[Peer<'_>]) -> Vec<Figures> {
    let starts = starts(peers);
    let mut sides = Vec::from_iter(peers.iter().map(|peer| (peer.start().0, Vec::new(), Vec::new())));
    // One round more, which lets a JIT compiler warm up and is not counted.
    for _ in 0..=ROUNDS {
        for (Peer { probes, .. }, (wire, trips, batches)) in peers.iter().zip(&mut sides) {
            trips.extend(probes.iter().cycle().take(ROUND_TRIPS).map(|probe| wire.call(probe).1));
            batches.push(wire.pipeline(probes, PIPELINED));
        }
    }
    let figures = |((wire, trips, batches), start): ((Wire, Vec<Duration>, Vec<Duration>), _)| Figures {
        p50: median(trips[ROUND_TRIPS..].into()),
        p99: percentile(trips[ROUND_TRIPS..].into(), 99),
        per_second: PIPELINED as f64 / median(batches[1..].into()).as_secs_f64(),
        peak_kib: memory_of(wire.child.id(), "VmHWM"),
        start,
    };
    sides.into_iter().zip(starts).map(figures).collect()
}

fn bundled_only() -> Workspace {
    let workspace = Workspace::new(GRANT);
    std::fs::remove_file(workspace.path("plugins/rogue.wasm")).unwrap();
    workspace
}

pub fn beside_other_servers(options: &Options) {
    let (workspace, guarded) = (bundled_only(), bundled_only());
    guards::turn_on(&guarded);
    let with_guards = Peer { name: "Cofferdam with every guard".into(), ..Peer::cofferdam(&guarded) };
    let mut peers = vec![Peer::node(&workspace), Peer::cofferdam(&workspace), with_guards];
    peers.extend(options.peers.iter().map(|(tool, words)| Peer::other(&workspace, &words[0], tool, words.clone())));
    let figures = measure(&peers);
    for (Peer { name, .. }, Figures { p50, p99, per_second, start, peak_kib }) in peers.iter().zip(&figures) {
        println!(
            "  {name}: p50 {} µs, p99 {} µs, {per_second:.0} calls/s with {IN_FLIGHT} in flight, first result after {start:.1?}, peak {:.1} MiB",
            p50.as_micros(),
            p99.as_micros(),
            *peak_kib as f64 / 1024.0
        );
    }
    let ratios = |ours: &Figures, theirs: &Figures| {
        let [p50, p99, start] = [(ours.p50, theirs.p50), (ours.p99, theirs.p99), (ours.start, theirs.start)]
            .map(|(a, b)| a.div_duration_f64(b));
        [p50, p99, ours.per_second / theirs.per_second, start, ours.peak_kib as f64 / theirs.peak_kib as f64]
    };
    for ((Peer { name, .. }, ours), (p50_target, rate_target)) in
        peers.iter().zip(&figures).skip(1).zip([(0.4, 2.5), (0.5, 2.0)])
    {
        let [p50, p99, per_second, start, peak] = ratios(ours, &figures[0]);
        println!("  {name}, over Node");
        report("  round trip at p50", p50, "×", p50_target);
        report("  round trip at p99", p99, "×", 0.5);
        report_at_least("  calls per second", per_second, "×", rate_target);
        report("  start to first result", start, "×", 0.1);
        report("  peak memory", peak, "×", 0.4);
    }
    for (Peer { name, .. }, theirs) in peers.iter().zip(&figures).skip(3) {
        println!("  the same five of Cofferdam over {name}: {:.2?}", ratios(&figures[1], theirs));
    }
    let calls = 1 + STARTS + 1 + (ROUNDS + 1) * (ROUND_TRIPS + PIPELINED as usize);
    assert_eq!(workspace.json(&["audit", "verify"])["events"], calls);
}

/// Each plugin has a digest of its own, and so its own entry in the cache.
pub fn start_with_many_plugins() {
    let (workspace, wasm) = (bundled_only(), std::fs::read(guests().join("typed.wasm")).unwrap());
    let few = Peer::cofferdam(&workspace).start().2;
    for number in 0..MANY_PLUGINS {
        let custom_section = [&[0, 4, 3][..], format!("{number:03}").as_bytes()].concat();
        workspace.write(&format!("plugins/p{number}.wasm"), [&wasm[..], &custom_section].concat());
    }
    workspace.stdout(&["tools"]);
    let echo = Probe::new("p250_echo", json!({ "text": "hello" }), "hello");
    let peers = [Peer { probes: vec![echo], ..Peer::cofferdam(&workspace) }, Peer::node(&workspace)];
    let (tools, times) = (peers[0].start().2, starts(&peers));
    assert!(tools >= few + MANY_PLUGINS);
    println!(
        "  {MANY_PLUGINS} plugins of {} KiB, with {tools} tools: {:.1?}; Node {:.1?}",
        wasm.len() / 1024,
        times[0],
        times[1]
    );
    report("start to first result, over Node", times[0].div_duration_f64(times[1]), "×", 1.0);
}
