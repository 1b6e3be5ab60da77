//! Memory, and costs that must not grow with what lies around a call. All of it goes through the built binary.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Client, Workspace, memory_of};
use crate::{median, report};

fn mebibytes(client: &Client, field: &str) -> f64 {
    memory_of(client.child.id(), field) as f64 / 1024.0
}

pub fn idle_server() {
    let workspace = Workspace::new("[plugins.files]\nread = ['docs']");
    let cache = workspace.path("../cache");
    let workspace = workspace.with_env("XDG_CACHE_HOME", cache.to_str().unwrap());
    for start in ["after compiling four plugins", "with a warm cache"] {
        let mut client = Client::start(&workspace, &[]);
        client.request("tools/list", json!({}));
        assert_eq!(client.call("files_read", json!({ "path": "docs/a.txt" })).ok(), "alpha");
        std::thread::sleep(Duration::from_secs(1));
        report(&format!("idle mcp, resident {start}"), mebibytes(&client, "VmRSS"), " MiB", 40.0);
        println!("    of which {:.1} MiB are no pages of a file", mebibytes(&client, "RssAnon"));
    }
}

pub fn write_in_a_large_tree() {
    let workspaces = [100, 100_000].map(|files| {
        let workspace = Workspace::new("[plugins.files]\nwrite = ['out']");
        (0..files).for_each(|file| _ = workspace.write(&format!("out/{}/{file}.txt", file / 100), "old"));
        workspace
    });
    rustix::fs::sync();
    let mut sides = workspaces.each_ref().map(|workspace| (Client::start(workspace, &[]), Vec::new()));
    for round in 0..300 {
        for ((client, times), workspace) in sides.iter_mut().zip(&workspaces) {
            let start = Instant::now();
            client.call("files_write", json!({ "path": "out/0/0.txt", "content": round.to_string() })).ok();
            times.push(start.elapsed());
            assert_eq!(workspace.read("out/0/0.txt"), round.to_string());
        }
    }
    let [small, large] = sides.map(|(_, times)| median(times));
    println!("  one committed write: {small:.2?} among 100 files, {large:.2?} among 100,000");
    report("large tree over small", large.div_duration_f64(small), "×", 1.2);
}

pub fn stage_a_large_file() {
    let workspace = Workspace::new("[plugins.rogue]\nwrite = ['out']\nlimits = { disk = '2GiB', time = '10m' }");
    workspace.json(&["tools"]);
    let mut client = Client::start(&workspace, &[]);
    for (what, step, size) in
        [("writing", "fill|out/large|1048576", 1 << 30), ("appending to", "append|out/large|x", (1 << 30) + 1)]
    {
        let start = Instant::now();
        client.call("rogue_files", json!({ "steps": [step] })).ok();
        assert_eq!(workspace.path("out/large").metadata().unwrap().len(), size);
        report(
            &format!("peak after {what} 1 GiB, in {:.1?}", start.elapsed()),
            mebibytes(&client, "VmHWM"),
            " MiB",
            100.0,
        );
    }
}

pub fn kill_switch() {
    let workspace = Workspace::new("");
    let mut client = Client::start(&workspace, &[]);
    client.request("tools/list", json!({}));
    for tool in ["rogue_spin", "rogue_sleep"] {
        let stop = |round: u64| {
            client.begin(tool, json!({}));
            std::thread::sleep(Duration::from_millis(50 + round));
            let (start, mut switch) = (Instant::now(), workspace.start(&["kill", "on", "--reason", "benchmark"]));
            Client::outcome(&client.receive()).is("denied", "kill_switch");
            let time = start.elapsed();
            assert!(switch.wait().unwrap().success());
            workspace.stdout(&["kill", "off"]);
            time
        };
        let times: Vec<Duration> = (0..30).map(stop).collect();
        let what = format!("{tool}, from starting `kill on` to the reply: median {:.1?}, worst", median(times.clone()));
        report(&what, times.into_iter().max().unwrap().as_secs_f64() * 1000.0, " ms", 100.0);
    }
}
