//! What the gate adds to a server that people already use.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Workspace, guests, repository, text};
use crate::peers::{node_server, reads};
use crate::wire::{Probe, Wire};
use crate::{median, report};

const ROUNDS: usize = 10;
/// Longer than a local server waits for its next call before it is frozen.
const PAUSE: Duration = Duration::from_millis(25);

/// The median of each side. They take turns in rounds of `calls`, of which the first warms them up.
pub fn medians<const SIDES: usize>(
    calls: usize,
    mut sides: [&mut dyn FnMut(usize) -> Duration; SIDES],
) -> [Duration; SIDES] {
    let mut times = [const { Vec::new() }; SIDES];
    for _ in 0..=ROUNDS {
        sides.iter_mut().zip(&mut times).for_each(|(side, times)| times.extend((0..calls).map(side)));
    }
    times.map(|times| median(times[calls..].into()))
}

fn paused<T>(call: impl FnOnce() -> T) -> T {
    std::thread::sleep(PAUSE);
    call()
}

pub fn confined_beside_bare() {
    let workspace = Workspace::new("");
    let (script, docs) = (node_server(), workspace.path("docs"));
    let command = json!(["node", script, docs]);
    workspace.configure(&format!("[upstreams.fs]\ncommand = {command}\nread = ['docs']\nread_only = ['read_*']"));
    let (of_bare, of_confined) = (reads(&workspace, "read_text_file"), reads(&workspace, "fs_read_text_file"));
    let start_bare = || {
        let mut node = workspace.program("node");
        node.args([&script, &docs]);
        Wire::start(node)
    };
    let start_confined = || Wire::start(workspace.command(&["mcp"]));
    let first_result = |start: &dyn Fn() -> Wire, probe| {
        let began = Instant::now();
        start().call(probe);
        began.elapsed()
    };
    let starts = medians(
        1,
        [&mut |_| first_result(&start_bare, &of_bare[0]), &mut |_| first_result(&start_confined, &of_confined[0])],
    );
    println!("  start to first result: bare {:.0?}, confined {:.0?}", starts[0], starts[1]);

    let (mut bare, mut confined) = (start_bare(), start_confined());
    let mut read_bare = |index: usize| bare.call(&of_bare[index]).1;
    let mut read_confined = |index: usize| confined.call(&of_confined[index]).1;
    let in_a_row = medians(of_bare.len(), [&mut read_bare, &mut read_confined]);
    let apart = medians(20, [&mut |index| paused(|| read_bare(index)), &mut |index| paused(|| read_confined(index))]);
    for (how, [bare, confined]) in [("one after another", in_a_row), ("25 ms apart", apart)] {
        println!("  reads {how}: bare {} µs, confined {} µs", bare.as_micros(), confined.as_micros());
        report("  confined over bare", confined.div_duration_f64(bare), "×", 1.5);
    }
}

/// One call on an open connection, with no client library.
fn call_directly(connection: &mut BufReader<TcpStream>, request: &str) -> Duration {
    let (start, mut head) = (Instant::now(), String::new());
    connection.get_mut().write_all(request.as_bytes()).unwrap();
    while connection.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    connection.read_exact(&mut body).unwrap();
    let time = start.elapsed();
    assert!(text(&body).contains("get_note in"), "{head}{}", text(&body));
    time
}

pub fn remote_beside_direct() {
    let workspace = Workspace::new("");
    let mut python = workspace.program(guests().join("python/bin/python"));
    let mut server = python.arg(repository().join("tests/upstreams/hosted.py")).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = format!("127.0.0.1:{port}");
    workspace.configure(&format!("[upstreams.mail]\nurl = 'http://{address}/mcp'\nread_only = ['get_*']"));

    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let params = json!({ "name": "get_note", "arguments": {}, "_meta": meta });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\n\
         mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: get_note\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut wire, probe) =
        (Wire::start(workspace.command(&["mcp"])), Probe::new("mail_get_note", json!({}), "get_note in"));
    wire.call(&probe);
    let mut connection = BufReader::new(TcpStream::connect(&address).unwrap());
    let [direct, gated] =
        medians(300, [&mut |_| call_directly(&mut connection, &request), &mut |_| wire.call(&probe).1]);
    server.kill().and_then(|()| server.wait()).unwrap();
    println!("  direct {} µs, through the gate {} µs", direct.as_micros(), gated.as_micros());
    report("added to a call", gated.saturating_sub(direct).as_secs_f64() * 1e3, " ms", 0.3);
}
