//! When the process of a local server starts and ends.

use super::*;

/// Starts a child that leaves its session, and whose command line names the workspace.
fn start_child(workspace: &Workspace) -> String {
    format!(
        "subprocess.Popen(['sh', '-c', 'sleep 999; :', 'child of {}'], start_new_session=True)",
        workspace.root.display()
    )
}

fn has_child(workspace: &Workspace) -> bool {
    let mark = format!("child of {}", workspace.root.display());
    let lines =
        std::fs::read_dir("/proc").unwrap().flatten().flat_map(|process| std::fs::read(process.path().join("cmdline")));
    lines.into_iter().any(|line| text(&line).contains(&mark))
}

#[test]
fn each_run_has_a_process_of_its_own_which_restarts_after_a_crash() {
    let workspace = nosy("write = ['out']\nsecret_env = ['TOKEN']").with_env("TOKEN", "tide-7f3a9c");
    let (mut first, mut second) = (Client::start(&workspace, &[]), Client::start(&workspace, &[]));
    first.python("kept = 7\n1").ok();
    assert_eq!(first.python("kept").ok(), "7");
    second.python("kept").says("NameError");

    let last_words =
        "write('out/half', '')\nprint('x' * 9000000, os.environ['TOKEN'], 'out of luck', file=sys.stderr)\nos._exit(3)";
    let crash = first.python(last_words);
    crash.is("error", "crash").says("[secret:TOKEN] out of luck");
    assert!(crash.field("message").len() < 10_000 && !workspace.has("out/half"));
    assert_eq!(first.python("'kept' in globals()").ok(), "False");
}

#[test]
fn a_time_limit_ends_it_with_all_that_it_has_started() {
    let workspace = nosy("write = ['out']\nlimits.time = '5s'");
    let mut client = Client::start(&workspace, &[]);
    client.python(&start_child(&workspace)).ok();
    eventually(|| has_child(&workspace));
    client.python("write('out/late', '')\ntime.sleep(999)").is("limit", "time");
    eventually(|| !has_child(&workspace));
    assert!(!workspace.has("out/late"));
}

#[test]
fn the_kill_switch_ends_it_in_a_call_and_between_calls() {
    let workspace = nosy("limits.time = '10m'");
    let mut client = Client::start(&workspace, &[]);
    for rest in ["", "\ntime.sleep(999)"] {
        let id = client.begin("nosy_run", code(&(start_child(&workspace) + rest)));
        let ended = rest.is_empty().then(|| client.reply_to(id));
        eventually(|| has_child(&workspace));
        workspace.stdout(&["kill", "on", "--reason", "test", "--scope", "plugin:nosy"]);
        eventually(|| !has_child(&workspace));
        if ended.is_none() {
            Client::outcome(&client.reply_to(id)).is("denied", "kill_switch");
        }
        client.python("1").is("denied", "kill_switch");
        workspace.stdout(&["kill", "off"]);
    }
}

#[test]
fn the_death_of_the_host_ends_it_under_every_tier() {
    for tier in ["true", "'landlock'", "false"] {
        let workspace = nosy(&format!("confine = {tier}"));
        let mut client = Client::start(&workspace, &[]);
        client.python(&start_child(&workspace)).ok();
        eventually(|| has_child(&workspace));
        client.child.kill().unwrap();
        eventually(|| !has_child(&workspace));
    }
}

#[test]
fn one_that_is_silent_broken_or_floods_stops_no_other_and_holds_up_no_list() {
    let broken = "[upstreams.silent]\ncommand = ['sleep', '999']\nlimits.time = '10m'\n\
                  [upstreams.gone]\ncommand = ['sh', '-c', 'echo no such module >&2']\n\
                  [upstreams.missing]\ncommand = ['no-such-program']\n\
                  [upstreams.flood]\ncommand = ['cat', '/dev/zero']\nlimits.transfer = '1MiB'\n";
    let workspace = Workspace::new(&format!("{broken}{}", nosy_entry("nosy")));
    let mut client = Client::start(&workspace, &[]);
    eventually(|| client.tool_names("nosy_").len() == 2);
    assert_eq!(client.python("1 + 1").ok(), "2");
    assert_eq!(workspace.python("1 + 1").ok(), "2");
    for (tool, says) in
        [("gone_x", "no such module"), ("missing_x", "no program `no-such-program`"), ("flood_x", "transfer limit")]
    {
        workspace.call(tool, json!({})).says(says);
    }
}

#[test]
fn its_progress_and_a_change_of_its_tools_reach_the_client() {
    let workspace = nosy("");
    let mut client = Client::start(&workspace, &[]);
    eventually(|| client.tool_names("nosy_").len() == 2);
    let report = "send({'method': 'notifications/progress', 'params': {**meta, 'progress': 1, 'message': 'half way'}})\ntime.sleep(999)";
    let id = client
        .ask("tools/call", json!({ "name": "nosy_run", "arguments": code(report), "_meta": { "progressToken": 1 } }));
    while client.receive()["params"]["message"] != "half way" {}
    client.cancel(id);
    client.python("tools.append(tool('third'))\nsend({'method': 'notifications/tools/list_changed'})").ok();
    eventually(|| client.tool_names("nosy_").len() == 3);
    assert_eq!(client.call_through("nosy_third", code("3")).ok(), "3");
}
