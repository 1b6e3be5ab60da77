//! One call of one component: in bare wasmtime, in the sandbox, and through the whole gate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_internal_gate::{Caller, Gate, Options, Request, Run};
use cofferdam_internal_grant::{Authority, Deny, Files, Grant, Output, PathGrant, Protected};
use cofferdam_internal_sandbox::{Call, Clients, Sandbox, Wasm};
use cofferdam_internal_stage::Journal;
use serde_json::json;

use crate::bare::Bare;
use crate::guards::{self, FILES};
use crate::harness::{Workspace, guests};
use crate::{median, report};

/// The contenders take turns in batches, so that changes in the machine's load affect them all alike.
const ROUNDS: usize = 30;
const BATCH: usize = 200;

async fn batch(
    times: &mut Vec<Duration>,
    expected: impl Fn(&str) -> String,
    call: impl AsyncFn(&str) -> Option<Output>,
) {
    for _ in 0..BATCH {
        let (path, start) = (format!("docs/{}.txt", times.len() % FILES), Instant::now());
        let output = call(&path).await;
        times.push(start.elapsed());
        assert_eq!(output, Some(Output::Text(expected(&path))));
    }
}

fn contents(path: &str) -> String {
    format!("{path:>15}\n").repeat(64)
}

fn workspace() -> Workspace {
    let workspace = Workspace::new("[plugins.typed]\nread = ['docs']");
    (0..FILES).map(|file| format!("docs/{file}.txt")).for_each(|path| _ = workspace.write(&path, contents(&path)));
    workspace.install("typed", "typed");
    workspace
}

fn gate(workspace: &Workspace) -> (Gate, Arc<Run>) {
    let found = cofferdam_internal_config::Workspace::find(Some(&workspace.path("cofferdam.toml"))).unwrap();
    let gate = Gate::open(found, Options::default()).unwrap();
    let run = gate.run(Caller::default()).unwrap();
    (gate, run)
}

#[tokio::main(flavor = "current_thread")]
pub async fn beside_bare_wasmtime() {
    let (workspace, guarded) = (workspace(), workspace());
    guards::turn_on(&guarded);
    let (root, wasm) = (&workspace.root, std::fs::read(guests().join("typed.wasm")).unwrap());
    let (bare, gates) = (Bare::new(&wasm, &workspace.path("docs")), [&workspace, &guarded].map(gate));

    let sandbox = Sandbox::new(&guests().join("cache/cofferdam"), None).unwrap();
    let plugin = sandbox.load(Wasm::new(wasm), None, || ()).await.unwrap();
    let mut protected = Protected::default();
    [".cofferdam", "../state", "../cache"].iter().for_each(|dir| protected.hide(&workspace.path(dir)));
    let paths = [PathGrant::new(root, "docs", false).unwrap()];
    let files = Files::new(root, &paths, Deny::new(root, &[]).unwrap(), protected.into()).unwrap();
    let (grant, journal) = (Arc::new(Grant { files, ..Grant::default() }), Arc::new(Journal::new(root)));
    let clients = Clients::default();

    for (function, key) in [("echo", "text"), ("read_file", "path")] {
        let (is_echo, tools) = (function == "echo", &plugin.manifest.tools);
        let expected = |path: &str| if is_echo { path.into() } else { contents(path) };
        let tool = tools.iter().position(|tool| tool.function() == function).unwrap();
        let in_bare =
            async |path: &str| Some(Output::Text(if is_echo { bare.echo(path).await } else { bare.read(path).await }));
        let in_sandbox = async |path: &str| {
            let (plugin, arguments) = (&plugin, &json!({ key: path }));
            let authority = Authority::new(&grant, None, &tools[tool], arguments).unwrap();
            let call = Call {
                plugin,
                tool,
                arguments,
                authority,
                journal: &journal,
                clients: &clients,
                hooks: None,
                on_stderr: None,
                kin: Default::default(),
                is_interpreter: false,
            };
            sandbox.call(call, std::future::pending()).await.output
        };
        let mut times: [Vec<Duration>; 4] = Default::default();
        for _ in 0..ROUNDS {
            batch(&mut times[0], expected, in_bare).await;
            batch(&mut times[1], expected, in_sandbox).await;
            for ((gate, run), times) in gates.iter().zip(&mut times[2..]) {
                let in_gate = async |path: &str| {
                    let (tool, arguments) = (format!("typed_{function}"), json!({ key: path }));
                    gate.call(run, Request { tool, arguments, ..Request::default() }).await.output
                };
                batch(times, expected, in_gate).await;
            }
        }
        let [bare, sandbox, gate, guarded] = times.map(median);
        println!(
            "  {function}: bare {bare:.1?}, sandbox {sandbox:.1?}, gate with ledger {gate:.1?}, with every guard {guarded:.1?}"
        );
        report(&format!("{function}, sandbox over bare"), sandbox.div_duration_f64(bare), "×", 1.5);
        if !is_echo {
            report("read_file, gate with ledger over bare", gate.div_duration_f64(bare), "×", 4.0);
            report("the same with every guard", guarded.div_duration_f64(bare), "×", 3.5);
        }
    }
}
