//! What a child may do, and the stage that it shares.

use super::*;

/// Gives `why(tool, …)`, the status and the reason of a call that fails.
const WHY: &str = "def why(tool, **arguments):\n    try: tools.call(tool, **arguments)\n    except ToolError as error: return f'{error.status} {error.reason}'\n";

fn whys(workspace: &Workspace, calls: &str) -> Value {
    workspace.py(&format!("{WHY}{calls}")).value()
}

#[test]
fn a_child_needs_calls_and_the_role_and_holds_its_own_grant() {
    let workspace = workspace(
        "default_role = 'a'\n[plugins.python]\nwrite = ['out']\ncalls = ['files_*', 'js_run']\n[plugins.files]\nread = ['docs']\n\
         [plugins.js]\ncalls = ['files_*']\n[roles.a]\nallow = ['python_run', 'js_run', 'files_read', 'data_*']\nhide = ['files_*']\nmax_calls.files_read = 3",
    );
    assert!(!workspace.stdout(&["tools"]).contains("files_read"));
    let found = workspace.py("[(t['name'], sorted(t)) for t in tools.search('files_')]").value();
    assert_eq!(found, json!([["files_read", ["description", "inputSchema", "name", "outputSchema"]]]));
    let calls = "open('out/own', 'w').close()\n[why('data_calc'), why('files_list', path='docs'), why('files_read', path='out/own'), why('files_read', nope=1), why('files_read', path='docs/a.txt')]";
    assert_eq!(
        whys(&workspace, calls),
        json!(["denied not_granted", "denied role", "denied not_granted", "invalid arguments", null])
    );
    workspace.py("tools.js_run(code='await tools.files_read({path: \"docs/a.txt\"})')").says("cannot itself call");
    workspace.py("for _ in range(4): tools.files_read(path='docs/a.txt')").says("limit (max_calls)");
}

#[test]
fn a_plugin_with_calls_has_no_http_and_a_limit_of_calls() {
    let workspace = workspace("[plugins.python]\ncalls = ['data_*']\nlimits.calls = 2");
    let calc =
        |count: u8| workspace.py(&format!("for _ in range({count}):\n    try: tools.data_calc()\n    except: pass"));
    calc(2).ok();
    calc(3).is("limit", "calls").says("limits.calls");
    workspace.configure("[plugins.python]\ncalls = ['data_*']\nhttp = ['https://example.com']");
    workspace.py("1").is("invalid", "config").says("no `http` of its own");
}

#[test]
fn parent_and_children_share_one_stage_one_commit_and_one_undo() {
    let workspace = workspace(PYTHON);
    let before = [workspace.tree("out"), workspace.tree("docs")];
    let script = "log = open('out/log', 'w', buffering=1)\nlog.write('one\\n')\n\
                  tools.files_edit(path='out/log', old_text='one', new_text='two')\nlog.write('three\\n')\n\
                  tools.files_move(source='docs/a.txt', destination='out/new/a.txt')\ntools.files_write(path='docs/c.txt', content='c')\n\
                  [open('out/new/a.txt').read(), tools.files_read(path='out/log'), why('files_read', path='docs/a.txt')]";
    let script = format!("{WHY}{script}");
    let tried = workspace.run(&["call", "python_run", "--dry-run", "--args", &code(&script).to_string()]);
    assert!(tried.field("diff").contains("+++ b/docs/c.txt") && !workspace.has("docs/c.txt"), "{tried:?}");
    assert_eq!(workspace.py(&script).value(), json!(["alpha", "two\nthree\n", "error tool_error"]));
    assert_eq!([workspace.read("out/log"), workspace.read("docs/c.txt")], ["two\nthree\n", "c"]);
    assert_eq!(workspace.events(&["r", "--kind", "intent"]).len(), 1);
    workspace.run(&["undo", "r"]).ok();
    assert_eq!([workspace.tree("out"), workspace.tree("docs")], before);

    workspace.py("tools.files_write(path='docs/c.txt', content='c')\nopen('docs/c.txt')").is("denied", "not_granted");
    assert!(!workspace.has("docs/c.txt"));
}

#[test]
fn a_child_that_fails_leaves_nothing_and_takes_nothing() {
    let workspace = workspace(&format!("{PYTHON}[plugins.js]\nwrite = ['out']"));
    workspace.write("out/real", "real").write("out/moved", "moved");
    let wreck = "fs.appendFileSync('out/mine', '!'); fs.unlinkSync('out/gone'); fs.writeFileSync('out/real', '!'); \
                 fs.mkdirSync('out/d'); fs.renameSync('out/moved', 'out/d/m'); fs.renameSync('out/mine', 'out/d/mine'); null.x";
    let script = format!(
        "import os\nfor name in ['mine', 'gone']:\n    with open('out/' + name, 'w') as f: f.write(name)\nreal = open('out/real')\n\
         [why('js_run', code=\"{wreck}\"), real.read(), [open('out/' + name).read() for name in sorted(os.listdir('out'))]]"
    );
    assert_eq!(whys(&workspace, &script), json!(["error tool_error", "real", ["gone", "mine", "moved", "real"]]));
    assert_eq!((workspace.tree("out").len(), workspace.read("out/mine")), (4, "mine".into()));
}

#[test]
fn a_file_that_another_has_staged_is_nobodys_scratch() {
    let workspace =
        workspace("[plugins.python]\nwrite = ['out']\ncalls = ['rogue_*', 'js_*']\n[plugins.js]\nwrite = ['out/js']");
    workspace.write("out/js", "");
    let script =
        "with open('out/secret', 'w') as f: f.write('s')\nwhy('js_run', code=\"fs.readFileSync('out/secret')\")";
    assert_eq!(whys(&workspace, script), "denied not_granted");
}

#[test]
fn a_file_that_a_child_moves_while_it_is_open_takes_the_parent_nowhere() {
    let workspace = workspace(PYTHON);
    let script =
        "f = open('out/x', 'w')\ntools.files_move(source='out/x', destination='docs/x')\nf.write('beyond its grant')";
    workspace.py(script).is("denied", "not_granted");
    assert!(!workspace.has("docs/x"));
}

#[test]
fn a_result_is_not_paged_and_one_that_is_cut_unasked_raises() {
    let workspace = workspace(&format!("{PYTHON}[plugins.data]\nread = ['docs']"));
    workspace
        .write("docs/big.txt", "line\n".repeat(100_000))
        .write("docs/n.csv", format!("n\n{}", "1\n".repeat(10_001)));
    let calls = "[len(tools.files_read(path='docs/big.txt')), why('files_read', path='docs/big.txt', max_bytes=9), why('data_query', path='docs/n.csv')]";
    assert_eq!(whys(&workspace, calls), json!([500_000, null, "limit cut"]));
}

#[test]
fn children_use_the_parents_time_and_stop_with_it() {
    let server = Server::start();
    let workspace =
        workspace(&format!("[plugins.python]\ncalls = ['*']\nlimits.time = '2s'\n[plugins.http]\n{}", server.grant()));
    workspace
        .py(&format!("tools.http_fetch(url='{}')", server.url("/hold")))
        .is("limit", "time")
        .says("already sent: GET");
    server.release();
    assert_eq!(workspace.events(&["r", "--tool", "http_fetch", "--kind", "call"])[0]["reason"], "cancelled");
}

#[test]
fn parents_that_would_fill_every_slot_do_not_starve_their_children() {
    let workspace = Workspace::new("[plugins.js]\ncalls = ['files_*']\n[plugins.files]\nread = ['docs']");
    let mut client = Client::start(&workspace, &[]);
    let script =
        code("await new Promise(done => setTimeout(done, 300)); await tools.files_read({ path: 'docs/a.txt' })");
    (0..80).for_each(|_| _ = client.begin("js_run", script.clone()));
    (0..80).for_each(|_| assert_eq!(Client::outcome(&client.receive()).value(), "alpha"));
}

#[test]
fn a_local_server_sees_the_stage_and_writes_in_it() {
    let command = json!([
        guests().join("python/bin/python"),
        repository().join("tests/upstreams/nosy.py").canonicalize().unwrap()
    ]);
    let workspace = workspace(&format!("{PYTHON}[upstreams.nosy]\ncommand = {command}\nwrite = ['.']"));
    let script = "import os\nos.mkdir('out/d')\nwith open('out/d/a', 'w') as f: f.write('a')\ntools.files_delete(path='docs/a.txt')\n\
                  seen = tools.nosy_run(code=\"write('out/d/a', read('out/d/a') + 'b'), os.listdir('docs')\")\n\
                  [seen, why('nosy_run', code=\"write('out/d/a', ''), 1 / 0\"), open('out/d/a').read()]";
    workspace.py(&format!("{WHY}{script}\n1 / 0")).says("ZeroDivisionError");
    assert!(workspace.tree("out").is_empty());
    assert_eq!(whys(&workspace, script), json!(["(None, ['b.txt'])", "error tool_error", "ab"]));
    assert_eq!((workspace.read("out/d/a"), workspace.has("docs/a.txt")), ("ab".into(), false));
}

#[test]
fn a_rust_plugin_calls_through_the_sdk() {
    let workspace = Workspace::new("[plugins.caller]\ncalls = ['files_*']\n[plugins.files]\nwrite = ['.']");
    workspace.install("caller", "caller");
    workspace.call("caller_copy", json!({ "from": "docs/a.txt", "to": "out/a.txt" })).ok();
    assert_eq!(workspace.read("out/a.txt"), "alpha");
    workspace
        .call("caller_copy", json!({ "from": ".env", "to": "out/a.txt" }))
        .is("error", "tool_error")
        .says("denied");
}
