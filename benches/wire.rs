//! A client of any MCP server on stdio. It has one thread, so that it takes little from the server that it measures.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Few enough to fit a pipe, so that a write never waits for a read.
pub const IN_FLIGHT: u64 = 64;

/// The parameters of a call, and a text that its result must hold.
pub struct Probe {
    params: String,
    expected: String,
}

impl Probe {
    pub fn new(tool: &str, arguments: Value, expected: impl Into<String>) -> Self {
        Self { params: json!({ "name": tool, "arguments": arguments }).to_string(), expected: expected.into() }
    }

    /// Returns the result's text.
    fn check<'a>(&self, reply: &'a Value) -> &'a str {
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
        assert!(reply["result"]["isError"] != true && text.contains(&self.expected), "{reply}");
        text
    }
}

pub struct Wire {
    pub child: Child,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    next_id: u64,
}

impl Wire {
    /// Starts the server and shakes hands.
    pub fn start(mut command: Command) -> Self {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("{:?} did not start: {error}", command.get_program()));
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut wire =
            Self { child, input: BufWriter::new(input), output: BufReader::with_capacity(1 << 16, output), next_id: 0 };
        let client = json!({ "name": "benchmark", "version": "1" });
        wire.request(
            "initialize",
            &json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }).to_string(),
        );
        writeln!(wire.input, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#).unwrap();
        wire
    }

    fn ask(&mut self, method: &str, params: &str) -> u64 {
        self.next_id += 1;
        writeln!(self.input, r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, self.next_id)
            .unwrap();
        self.next_id
    }

    /// The next reply. What has been asked is sent once no reply is left to read.
    fn receive(&mut self) -> Value {
        if !self.output.buffer().contains(&b'\n') {
            self.input.flush().unwrap();
        }
        let mut line = String::new();
        assert!(self.output.read_line(&mut line).unwrap() > 0, "the server has ended");
        Some(serde_json::from_str::<Value>(&line).unwrap())
            .filter(|message| message.get("method").is_none())
            .unwrap_or_else(|| self.receive())
    }

    fn request(&mut self, method: &str, params: &str) -> Value {
        let (id, reply) = (self.ask(method, params), self.receive());
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    /// How many tools it lists.
    pub fn list(&mut self) -> usize {
        self.request("tools/list", "{}")["result"]["tools"].as_array().unwrap().len()
    }

    /// The text of one call's result, and how long it took.
    pub fn call(&mut self, probe: &Probe) -> (String, Duration) {
        let (start, reply) = (Instant::now(), self.request("tools/call", &probe.params));
        let time = start.elapsed();
        (probe.check(&reply).into(), time)
    }

    /// Makes `count` calls, each with the next of the probes, and keeps [`IN_FLIGHT`] of them in flight.
    pub fn pipeline(&mut self, probes: &[Probe], count: u64) -> Duration {
        let (start, last, mut open) = (Instant::now(), self.next_id + count, HashSet::new());
        let probe = |id: u64| &probes[id as usize % probes.len()];
        for _ in 0..count {
            while self.next_id < last && (open.len() as u64) < IN_FLIGHT {
                open.insert(self.ask("tools/call", &probe(self.next_id + 1).params));
            }
            let reply = self.receive();
            probe(reply["id"].as_u64().filter(|id| open.remove(id)).unwrap()).check(&reply);
        }
        start.elapsed()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
