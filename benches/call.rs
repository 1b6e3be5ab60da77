//! One call of one component: in bare wasmtime, in the sandbox, and through the whole gate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_internal_gate::{Caller, Gate, Options, Request};
use cofferdam_internal_sandbox::{
    Authority, Call, Deny, Files, Grant, Journal, Output, PathGrant, Protected, Sandbox, Wasm,
};
use serde_json::json;

use crate::bare::Bare;
use crate::harness::{Workspace, guests};
use crate::{median, report};

/// The contenders take turns in batches, so that they share the machine's moods.
const ROUNDS: usize = 30;
const BATCH: usize = 200;

async fn batch(times: &mut Vec<Duration>, expected: &str, call: impl AsyncFn() -> Option<Output>) {
    for _ in 0..BATCH {
        let start = Instant::now();
        let output = call().await;
        times.push(start.elapsed());
        assert_eq!(output, Some(Output::Text(expected.into())));
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn beside_bare_wasmtime() {
    let (workspace, contents) = (Workspace::new("[plugins.typed]\nread = ['docs']"), "0123456789abcde\n".repeat(64));
    workspace.install("typed", "typed").write("docs/1k.txt", &contents);
    let (root, wasm) = (&workspace.root, std::fs::read(guests().join("typed.wasm")).unwrap());
    let bare = Bare::new(&wasm, &workspace.path("docs"));

    let sandbox = Sandbox::new(&guests().join("cache/cofferdam"), None).unwrap();
    let plugin = sandbox.load(Wasm::new(wasm), None, || ()).await.unwrap();
    let mut protected = Protected::default();
    [".cofferdam", "../state", "../cache"].iter().for_each(|dir| protected.hide(&workspace.path(dir)));
    let paths = [PathGrant::new(root, "docs", false).unwrap()];
    let files = Files::new(root, &paths, Deny::new(root, &[]).unwrap(), protected.into()).unwrap();
    let (grant, journal) = (Arc::new(Grant { files, ..Grant::default() }), Arc::new(Journal::new(root)));

    let found = cofferdam_internal_gate::Workspace::find(Some(&workspace.path("cofferdam.toml"))).unwrap();
    let gate = Gate::open(found, Options::default()).unwrap();
    let run = gate.run(Caller::default()).unwrap();

    for (function, key, value, expected) in
        [("echo", "text", "hello", "hello"), ("read_file", "path", "docs/1k.txt", &contents)]
    {
        let (arguments, tools) = (json!({ key: value }), &plugin.manifest.tools);
        let tool = tools.iter().position(|tool| tool.function() == function).unwrap();
        let in_bare = async || {
            Some(Output::Text(if function == "echo" { bare.echo(value).await } else { bare.read(value).await }))
        };
        let in_sandbox = async || {
            let authority = Authority::new(&grant, None, &tools[tool], &arguments).unwrap();
            let call = Call {
                plugin: &plugin,
                tool,
                arguments: &arguments,
                authority,
                journal: &journal,
                check_request: None,
            };
            sandbox.call(call, std::future::pending()).await.output
        };
        let in_gate = async || {
            gate.call(
                &run,
                Request { tool: format!("typed_{function}"), arguments: arguments.clone(), ..Request::default() },
            )
            .await
            .output
        };
        let mut times: [Vec<Duration>; 3] = Default::default();
        for _ in 0..ROUNDS {
            batch(&mut times[0], expected, in_bare).await;
            batch(&mut times[1], expected, in_sandbox).await;
            batch(&mut times[2], expected, in_gate).await;
        }
        let [bare, sandbox, gate] = times.map(median);
        println!("  {function}: bare {bare:.1?}, sandbox {sandbox:.1?}, gate with ledger {gate:.1?}");
        report(&format!("{function}, sandbox over bare"), sandbox.div_duration_f64(bare), "×", 1.5);
        if function == "read_file" {
            report("read_file, gate with ledger over bare", gate.div_duration_f64(bare), "×", 4.0);
        }
    }
}
