//! Scripts in Python and JavaScript, and the calls that they make.

mod children;
mod holds;
mod javascript;
mod python;
mod records;

use std::sync::Once;

use serde_json::{Value, json};

use crate::harness::{Client, Model, Reply, Say, Server, Workspace, guests, repository};

/// Python that holds `out` and may call every tool, of which `files` holds all.
const PYTHON: &str = "[plugins.python]\nwrite = ['out']\ncalls = ['*']\n[plugins.files]\nwrite = ['.']\n";

fn workspace(config: &str) -> Workspace {
    // Tests that each compiled Python would take many times as long.
    static COMPILED: Once = Once::new();
    COMPILED.call_once(|| _ = Workspace::new("[plugins.python]").py("1").ok());
    Workspace::new(config)
}

fn with_http(server: &Server, more: &str) -> Workspace {
    workspace(&format!("{PYTHON}[plugins.http]\n{}\n{more}", server.grant()))
}

fn code(code: &str) -> Value {
    json!({ "code": code })
}

impl Workspace {
    /// Runs Python in the run `r`.
    #[track_caller]
    fn py(&self, script: &str) -> Reply {
        self.run(&["call", "python_run", "--run", "r", "--args", &code(script).to_string()])
    }

    #[track_caller]
    fn js(&self, script: &str) -> Reply {
        self.call("js_run", code(script))
    }

    #[track_caller]
    fn approve_script(&self, waiting: &Reply) -> Reply {
        self.run(&["approvals", "approve", &waiting.pending()])
    }
}

impl Reply {
    #[track_caller]
    fn value(&self) -> Value {
        self.ok()["value"].take()
    }
}
