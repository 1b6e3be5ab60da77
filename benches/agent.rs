//! What the harness adds to a step, and how the ledger grows with a run.

use std::time::{Duration, Instant};

use cofferdam::{Caller, Engine, EngineError, Host, Message, Prompt, Reply, Task};
use serde_json::json;

use crate::harness::{Model, Say, Workspace};
use crate::{median, report};

const ROUNDS: usize = 200;
const LIMITS: &str = "[agents.default]\nlimits.steps = 2000\n";

/// Answers at once: with calls that count down from the number in its task, and then with text.
struct Countdown;

impl Engine for Countdown {
    async fn complete(&self, prompt: Prompt<'_>) -> Result<Reply, EngineError> {
        let Some(Message::User { text: last, .. } | Message::Result { text: last, .. }) = prompt.messages().pop()
        else {
            panic!("no message")
        };
        let reply = match last.trim().parse::<u32>().unwrap() - 1 {
            0 => Reply::new("done"),
            left => Reply::new("").call("call", "rogue_echo", json!({ "text": format!("{left:200}") })),
        };
        Ok(reply.usage(100, 0, 10))
    }
}

fn host(engine: &str) -> (Workspace, Host) {
    let workspace = Workspace::new(&format!("{engine}{LIMITS}"));
    let host = Host::open(workspace.path("cofferdam.toml")).unwrap();
    host.supply_engine("countdown", Countdown);
    (workspace, host)
}

async fn timed(host: &Host, steps: u32) -> Duration {
    let start = Instant::now();
    let outcome = host.run_task(Task::new(steps.to_string())).await;
    let time = start.elapsed();
    assert_eq!((outcome.output(), &outcome.to_json()["steps"]), (json!("done"), &json!(steps)), "{outcome:?}");
    time
}

#[tokio::main(flavor = "current_thread")]
pub async fn harness_overhead() {
    let engine = "[engine]\nmodel = 'host/countdown'\ncontext_window = 32000\n";
    let call = |left: u32| Say::call("rogue_echo", json!({ "text": format!("{left:200}") }));
    let model = Model::script((1..10).rev().map(call).chain([Say::text("done")]));
    let ((_own, in_process), (_other, over_http)) = (host(engine), host(&model.engine("openai-chat")));
    let mut times: [Vec<Duration>; 3] = Default::default();
    for _ in 0..ROUNDS {
        let (run, start) = (in_process.run(Caller::new()).unwrap(), Instant::now());
        for left in 1..10 {
            let text = format!("{left:200}");
            assert_eq!(run.call("rogue_echo", json!({ "text": text })).await.output(), text);
        }
        times[0].push(start.elapsed());
        times[1].push(timed(&in_process, 10).await);
        times[2].push(timed(&over_http, 10).await);
    }
    let [calls, run, with_http] = times.map(median);
    println!(
        "  10 steps: the 9 calls alone {calls:.2?}, the run {run:.2?}, and with a scripted model over HTTP {with_http:.2?}"
    );
    report("the harness, per step", (run - calls).as_secs_f64() * 100.0, " ms", 1.0);
    report("the same with the adapter and the scripted server", (with_http - calls).as_secs_f64() * 100.0, " ms", 1.0);

    let mut sizes = Vec::new();
    for steps in [100, 500, 1000] {
        let (workspace, host) = host(engine);
        timed(&host, 1).await;
        let size = || {
            let ledger = rusqlite::Connection::open(workspace.path(".cofferdam/ledger.db")).unwrap();
            ledger
                .query_row("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [], |row| {
                    row.get::<_, f64>(0)
                })
                .unwrap()
        };
        let (before, time) = (size(), timed(&host, steps).await);
        sizes.push((steps, size() - before));
        println!("  {steps} steps: {time:.1?}, {:.0} KiB of ledger", (size() - before) / 1024.0);
    }
    let per_step = |(from, to): ((u32, f64), (u32, f64))| (to.1 - from.1) / f64::from(to.0 - from.0);
    report(
        "bytes per step from 500 to 1,000, over those from 100 to 500",
        per_step((sizes[1], sizes[2])) / per_step((sizes[0], sizes[1])),
        "×",
        1.1,
    );
}
