//! Each page of the console, with a million events in the ledger.
//!
//! A scripted model and a token make some real runs. Their events are then copied with other ids and times, as if over
//! 30 days. The copies break the hash chain, which no page checks.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Model, Say, Serving, Workspace, eventually, memory_of};
use crate::report;

const EVENTS: i64 = 1_000_000;
const TIMES: usize = 5;
const CONFIG: &str = "default_role = 'staff'\n[roles.staff]\nallow = ['*']\nask = ['files_delete']\n\
                      [plugins.files]\nread = ['docs']\nwrite = ['out']\n[serve.auto_kill]\non_errors = false\non_cost = false\n";

/// Copies the ledger until it has [`EVENTS`]. The run `long` keeps its id, so it gets a share of them all.
fn multiply(workspace: &Workspace, long: &str) {
    let ledger = rusqlite::Connection::open(workspace.path(".cofferdam/ledger.db")).unwrap();
    let real: i64 = ledger.query_row("SELECT max(seq) FROM events", [], |row| row.get(0)).unwrap();
    let (month, now) = (30 * 24 * 3_600_000_000_i64, jiff::Timestamp::now().as_microsecond());
    let copy = format!(
        "WITH RECURSIVE copies (copy) AS (SELECT 1 UNION ALL SELECT copy + 1 FROM copies WHERE copy < {EVENTS} / {real})
         INSERT INTO events
         SELECT seq + copy * {real}, 0, kind, iif(run = '{long}', run, run || '-' || copy), role, tool, status, reason,
                payload_hash, hash, erased_by, salt, replace(payload, 'COPY', 'order' || copy), format
         FROM copies, events WHERE seq <= {real} ORDER BY 1;
         UPDATE events SET time = {now} - {month} + seq * ({month} / ({EVENTS} + {real}))"
    );
    ledger.execute_batch(&copy).unwrap();
}

/// Makes the runs that are copied, and gives the id of the token's.
fn make_samples(workspace: &Workspace) -> String {
    let serving = Serving::start(workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    let mut long = String::new();
    for round in 0..10 {
        caller.post("/api/v1/runs", json!({ "task": format!("Check invoice {round} of COPY"), "wait": true }));
        workspace.run(&["call", "files_read", "path=docs/b.txt"]).ok();
        caller.call("files_read", json!({ "path": "docs/COPY.txt" })).is("error", "tool_error");
        for _ in 0..4 {
            long = caller.call("files_read", json!({ "path": "docs/a.txt" })).field("run").into();
        }
    }
    workspace.run(&["call", "files_write", "path=out/COPY.txt", "content=x"]).ok();
    long
}

pub fn pages_with_a_million_events() {
    let model = Model::script([Say::call("files_read", json!({ "path": "docs/a.txt" })), Say::text("It is paid.")]);
    let workspace =
        Workspace::new(&format!("{CONFIG}{}price = {{ input = 3, output = 15 }}", model.engine("openai-chat")));
    let long = make_samples(&workspace);
    multiply(&workspace, &long);
    std::fs::remove_dir_all(workspace.path(".cofferdam/index")).unwrap();

    let (start, serving) = (Instant::now(), Serving::start(&workspace));
    let (console, caller) = (serving.console(), serving.holder(&workspace.token("second", &[])));
    let timed = |path: &str| {
        let start = Instant::now();
        (console.get(path), start.elapsed())
    };
    let mut slowest = Duration::ZERO;
    eventually(|| {
        std::thread::sleep(Duration::from_millis(250));
        let (page, time) = timed("/");
        slowest = slowest.max(time);
        !page.contains("Lists and figures are incomplete")
    });
    let mebibytes = |file: &str| workspace.path(".cofferdam").join(file).metadata().unwrap().len() >> 20;
    println!(
        "  {} events in {} MiB: the index takes {:.1?} to make from nothing, and {} MiB. The server's peak memory is {} MiB",
        workspace.count_events(),
        mebibytes("ledger.db"),
        start.elapsed(),
        mebibytes("index/local/index.db"),
        memory_of(serving.child.id(), "VmHWM") >> 10,
    );
    report("the slowest overview meanwhile", slowest.as_secs_f64() * 1e3, " ms", 200.0);

    (0..120).for_each(|file| _ = workspace.write(&format!("out/old/{file}.txt"), "a line\n".repeat(1000)));
    workspace.run(&["call", "files_move", "source=out/old", "destination=out/new", "--run", "tidy"]).ok();
    workspace.run(&["call", "files_write", "path=out/last.txt", "content=x", "--run", &long]).ok();
    let write_many = |token: &str, count: usize| {
        let writer = serving.holder(&workspace.token(token, &[]));
        let write = |file| {
            writer.call("files_write", json!({ "path": format!("out/{token}-{file}.txt"), "content": "a line\n" }))
        };
        format!("/console/runs/{}", (0..count).map(write).reduce(|_, last| last).unwrap().field("run"))
    };
    let (busy, busier) = (write_many("busy", 2000), write_many("busier", 5000));
    let delete = |path: &str| caller.call("files_delete", json!({ "path": path, "recursive": true })).pending();
    let (large, small) =
        (delete("out/new"), Vec::from_iter((0..30).map(|file| delete(&format!("out/new/{file}.txt")))));
    workspace.stdout(&["approvals", "deny", &small[0]]);
    workspace.stdout(&["kill", "on", "--scope", "plugin:http", "--reason", "drill"]);
    let pages = [
        ("the overview of a day", "/".to_owned(), "Failures by tool"),
        ("the overview of 30 days", "/?range=30d".into(), "Failures by tool"),
        ("failed calls of one tool", "/console/calls?tool=files_read&since=30d".into(), "tool_error"),
        ("runs", "/console/runs".into(), "Check invoice"),
        ("runs, far back", "/console/runs?before=5000".into(), "Check invoice"),
        ("runs with a rare word", "/console/runs?text=invoice+order777".into(), "of order777"),
        (
            "runs with a common word, role and agent",
            "/console/runs?text=invoice&role=staff&agent=caller".into(),
            "Check invoice",
        ),
        (
            "runs with two common terms that never meet",
            "/console/runs?text=invoice&tool=files_write".into(),
            "runs have not been searched",
        ),
        ("runs that changed a path", "/console/runs?path=out/order12.txt".into(), "out/order12.txt"),
        ("runs before a time", "/console/runs?until=29d".into(), "Check invoice"),
        ("a run with a third of all events", format!("/console/runs/{long}"), "out/last.txt"),
        ("the middle of that run", format!("/console/runs/{long}?at=500000"), "Later events"),
        ("a run that moved 120 files", "/console/runs/tidy".into(), "out/new/119.txt"),
        ("the preview of its undo", "/console/runs/tidy/undo".into(), "Restore 242 paths"),
        ("a run with 2,000 commits", busy, "Next files"),
        ("a run with 5,000 commits", busier.clone(), "Show its changed files"),
        ("the changed files of that run", format!("{busier}?files=0"), "Next files"),
        ("the preview of undoing all of them", format!("{busier}/undo"), "Restore 5000 paths"),
        ("30 approvals", "/console/approvals".into(), "Next calls"),
        ("a deletion of 120,000 lines that waits", format!("/console/approvals/{large}"), "Next part"),
        ("a call that was denied", format!("/console/approvals/{}", small[0]), "Already denied"),
        ("the kill switch", "/console/switch".into(), "History"),
        ("the review", "/console/review".into(), "What can send data out"),
    ];
    for (what, path, part) in pages {
        let slowest =
            (0..TIMES).map(|_| timed(&path)).inspect(|(page, _)| assert!(page.contains(part), "{path}: {page}"));
        report(what, slowest.map(|(_, time)| time).max().unwrap().as_secs_f64() * 1e3, " ms", 200.0);
    }
}
