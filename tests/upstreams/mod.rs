//! Upstreams: the official servers, a nosy one, one on the official SDK, and APIs.

mod commands;
mod confinement;
mod governance;
mod import;
mod network;
mod official;
mod openapi;
mod processes;
mod remote;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::{Client, Model, Reply, Say, Server, Workspace, eventually, guests, repository, text};

fn python() -> PathBuf {
    guests().join("python/bin/python")
}

fn script(name: &str) -> PathBuf {
    repository().join("tests/upstreams").join(name).canonicalize().unwrap()
}

/// The entry of the nosy server, to which a test adds its grant.
fn nosy_entry(name: &str) -> String {
    format!("[upstreams.{name}]\ncommand = {}\nread_only = ['look']\n", json!([python(), script("nosy.py")]))
}

fn nosy(grant: &str) -> Workspace {
    Workspace::new(&format!("{}{grant}", nosy_entry("nosy")))
}

fn code(code: &str) -> Value {
    json!({ "code": code })
}

impl Workspace {
    /// Has the nosy server run Python, in a process that has done nothing else.
    #[track_caller]
    fn python(&self, lines: &str) -> Reply {
        self.call("nosy_run", code(lines))
    }

    #[track_caller]
    fn call_in(&self, run: &str, tool: &str, arguments: Value) -> Reply {
        self.run(&["call", tool, "--run", run, "--args", &arguments.to_string()])
    }

    #[track_caller]
    fn dry_run(&self, tool: &str, arguments: Value) -> Reply {
        self.run(&["call", tool, "--dry-run", "--args", &arguments.to_string()])
    }

    fn tool_names(&self, start: &str) -> Vec<String> {
        names_in(&self.json(&["tools"]), start)
    }
}

fn names_in(tools: &Value, start: &str) -> Vec<String> {
    let names = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    names.filter(|name| name.starts_with(start)).map(Into::into).collect()
}

impl Client {
    /// The reply to a request, whatever notifications come first.
    fn reply_to(&mut self, id: u64) -> Value {
        std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == id).unwrap()
    }

    #[track_caller]
    fn call_through(&mut self, tool: &str, arguments: Value) -> Reply {
        let id = self.begin(tool, arguments);
        Self::outcome(&self.reply_to(id))
    }

    /// Has the nosy server of this client's run do something more.
    #[track_caller]
    fn python(&mut self, lines: &str) -> Reply {
        self.call_through("nosy_run", code(lines))
    }

    fn tool_names(&mut self, start: &str) -> Vec<String> {
        let id = self.ask("tools/list", json!({}));
        names_in(&self.reply_to(id)["result"]["tools"], start)
    }
}

/// A process of `hosted.py`.
struct Hosted {
    child: Child,
    port: u16,
    events: PathBuf,
}

impl Hosted {
    fn start(workspace: &Workspace, flags: &[&str]) -> Self {
        let mut command = workspace.program(python());
        command.arg(script("hosted.py")).args(flags).current_dir(workspace.path("..")).stderr(Stdio::inherit());
        let mut child = command.spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { child, port, events: workspace.path("../events") }
    }

    /// A workspace that has it as `mail`.
    fn with_workspace(flags: &[&str], more: &str) -> (Self, Workspace) {
        let workspace = Workspace::new("");
        let hosted = Self::start(&workspace, flags);
        workspace.configure(&format!("{}{more}", hosted.entry()));
        (hosted, workspace)
    }

    fn entry(&self) -> String {
        format!("[upstreams.mail]\nurl = 'http://127.0.0.1:{}/mcp'\n", self.port)
    }

    /// How many of the things that have happened to it start so.
    fn count(&self, start: &str) -> usize {
        std::fs::read_to_string(&self.events).unwrap_or_default().lines().filter(|line| line.starts_with(start)).count()
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
