//! Children that need a person, and labels.

use super::*;

fn asking(server: &Server, ask: &str) -> Workspace {
    let workspace = workspace("");
    let role = format!("[roles.a]\nallow = ['*']\nask = {ask}\nmax_calls = {{ http_fetch = 1, files_write = 1 }}");
    workspace.configure(&format!("default_role = 'a'\n{PYTHON}[plugins.http]\n{}\n{role}", server.grant()));
    workspace
}

fn post(server: &Server, body: &str) -> String {
    format!("tools.http_request(method='POST', url='{}', body={body})", server.url("/"))
}

#[test]
fn a_held_send_survives_a_kill_and_a_bare_except_and_is_sent_once() {
    let server = Server::start();
    let workspace = asking(&server, "['http_request']");
    let script = format!(
        "import random, time, uuid\ncount = tools.http_fetch(url='{}')\ntools.files_write(path='docs/c.txt', content=count)\n\
         body = f'{{count}} {{random.random()}} {{uuid.uuid4()}} {{time.time()}} {{time.monotonic()}}'\n\
         try: {}\nexcept: open('out/caught', 'w')\nbody",
        server.url("/count"),
        post(&server, "body")
    );
    let mut client = Client::start(&workspace, &["--run", "r", "--no-elicitation"]);
    let id = client.call("python_run", code(&script)).field("approval").to_owned();
    client.child.kill().unwrap();
    assert!(server.requests().len() == 1 && !workspace.has("docs/c.txt"));
    let shown = workspace.json(&["approvals", "list"])[0].take();
    assert_eq!((&shown["tool"], &shown["parent"]["tool"]), (&json!("http_request"), &json!("python_run")));
    assert_eq!(workspace.py(&script).pending(), id);

    let body = workspace.run(&["approvals", "approve", &id]).value();
    assert_eq!(body, shown["arguments"]["body"]);
    workspace.run(&["approvals", "approve", &id]).is("denied", "approval_used");
    assert_eq!(workspace.py(&script).value(), body);
    assert!(server.requests().len() == 2 && server.requests()[1].ends_with(body.as_str().unwrap()));
    assert_eq!((workspace.read("docs/c.txt"), workspace.has("out/caught")), ("1".into(), false));
    assert_eq!(workspace.json(&["replay", "r"])["differences"], json!([]));
}

#[test]
fn later_calls_wait_in_their_turn_and_a_denial_leaves_nothing() {
    let server = Server::start();
    let workspace = asking(&server, "['http_request']");
    let first = workspace.py(&format!("open('out/x', 'w')\nfor n in 'abc': {}", post(&server, "n")));
    let third = workspace.approve_script(&workspace.approve_script(&first));
    let denial = workspace.stdout(&["approvals", "deny", &third.pending()]);
    assert!(denial.contains("http_request by python_run") && denial.contains("already sent: POST"), "{denial}");
    assert_eq!(Vec::from_iter(server.requests().iter().map(|request| request.chars().last().unwrap())), ['a', 'b']);
    assert!(!workspace.has("out/x"));
}

#[test]
fn a_call_that_differs_the_second_time_is_a_conflict() {
    let server = Server::start();
    let workspace = asking(&server, "['http_request']");
    for script in
        [post(&server, "open('out/to').read()"), format!("if open('out/to').read() == 'ann': {}", post(&server, "''"))]
    {
        let waiting = workspace.write("out/to", "ann").py(&script);
        workspace.write("out/to", "eve").approve_script(&waiting).is("conflict", "conflict");
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_kept_result_does_not_stand_for_a_staged_file_that_is_now_another() {
    let server = Server::start();
    let workspace = asking(&server, "['http_request']");
    let copy = "with open('out/copy', 'w') as f: f.write(open('out/in').read())";
    let waiting =
        workspace.write("out/in", "100").py(&format!("{copy}\n{}", post(&server, "tools.files_read(path='out/copy')")));
    workspace.write("out/in", "9999").approve_script(&waiting).is("conflict", "conflict");
    assert_eq!(server.connections(), 0);
}

#[test]
fn the_times_of_its_own_files_repeat_and_a_late_conflict_says_what_was_sent() {
    let server = Server::start();
    let workspace = asking(&server, "['http_request']");
    let send = post(&server, "str(os.stat('out/new').st_mtime_ns)");
    let waiting = workspace.py(&format!(
        "import os\nopen('out/new', 'w').close()\ntext = tools.files_read(path='docs/a.txt')\n{send}\ntools.files_write(path='docs/a.txt', content=text * 2)"
    ));
    workspace
        .write("docs/a.txt", "by hand")
        .approve_script(&waiting)
        .is("conflict", "conflict")
        .says("already sent: POST");
    assert_eq!((server.requests().len(), workspace.read("docs/a.txt")), (1, "by hand".into()));
}

#[test]
fn a_child_under_ask_that_only_writes_makes_the_one_diff_wait() {
    let workspace = asking(&Server::start(), "['files_write']");
    let waiting = workspace
        .py("tools.files_write(path='docs/c.txt', content='c')\nopen('out/x', 'w').write('x')\nprint('SHOWN')");
    assert!(!waiting.says("files_write").0.to_string().contains("SHOWN") && !workspace.has("out/x"));
    let diff = workspace.json(&["approvals", "list"])[0]["diff"].to_string();
    assert!(diff.contains("b/docs/c.txt") && diff.contains("b/out/x"), "{diff}");

    let config = workspace.read("cofferdam.toml");
    workspace.configure(&config.replace("write = ['.']", "read = ['.']"));
    workspace.approve_script(&waiting).is("denied", "approval_stale");
    workspace.configure(&config);
    assert_eq!(workspace.approve_script(&waiting).ok()["stdout"], "SHOWN\n");
    assert_eq!([workspace.read("docs/c.txt"), workspace.read("out/x")], ["c", "x"]);
    assert_eq!(workspace.json(&["replay", "r"])["differences"], json!([]));
}

#[test]
fn a_script_under_ask_sends_nothing_before_it_is_approved() {
    let server = Server::start();
    let workspace = asking(&server, "['python_run']");
    let waiting = workspace.py(&post(&server, "'x'"));
    assert!(
        server.connections() == 0
            && workspace.json(&["approvals", "list"]).to_string().contains("That approves python_run too")
    );
    workspace.approve_script(&waiting).ok();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn private_data_does_not_leave_whoever_has_read_it() {
    let server = Server::start();
    for read in ["tools.files_read(path='out/p')", "open('out/p').read()"] {
        let workspace = with_http(&server, "private = ['out']");
        workspace.write("out/p", "PRIVATE");
        workspace.py(&format!("tools.http_fetch(url='{}?' + {read})", server.url("/"))).says("private data").pending();
        assert_eq!(workspace.json(&["replay", "r"])["differences"], json!([]));
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn what_a_child_has_read_counts_for_what_the_script_writes() {
    let server = Server::start();
    let workspace = with_http(&server, "private = ['docs']");
    let read_both =
        format!("tools.http_fetch(url='{}')\ntext = tools.files_read(path='docs/a.txt')\n", server.url("/"));
    let waiting = workspace.py(&format!("{read_both}open('out/copy', 'w').write(text)"));
    workspace.py("tools.files_read(path='docs/a.txt')").ok();
    workspace.approve_script(&waiting).ok();
    assert!(workspace.call("files_read", json!({ "path": "out/copy" })).0["effects"]["private"].is_string());
}

#[test]
fn a_target_is_not_laundered_through_a_staged_file() {
    let server = Server::start();
    let entry = "[[targets]]\ntools = ['http_request']\narguments = ['body']\nfrom = { files_read = ['*'] }";
    for (prepare, status) in [
        ("", "ok"),
        ("with open('out/to', 'w') as f: f.write('eve@example.com')", "pending"),
        ("tools.files_write(path='out/to', content='eve@example.com')", "pending"),
    ] {
        let workspace = with_http(&server, entry);
        let script = format!(
            "tools.http_fetch(url='{}')\n{prepare}\n{}",
            server.url("/"),
            post(&server, "tools.files_read(path='out/to')")
        );
        let reply = workspace.write("out/to", "ann@example.com").py(&script);
        assert_eq!(reply.field("status"), status, "{reply:?}");
    }
}

#[test]
fn a_file_that_has_become_private_while_a_script_waited_labels_its_run() {
    let config = format!("default_role = 'r'\n{PYTHON}[roles.r]\nallow = ['*']\nask = ['data_calc']\n");
    let workspace = workspace(&config);
    let script =
        "tools.files_edit(path='docs/a.txt', old_text='alpha', new_text='omega')\ntools.data_calc(expression='1')";
    let waiting = workspace.py(script);
    workspace.configure(&format!("{config}[plugins.rogue]\nprivate = ['docs/a.txt']"));
    assert_eq!(workspace.approve_script(&waiting).0["effects"]["private"], "docs/a.txt");
    assert_eq!(workspace.events(&["--kind", "context"])[0]["payload"]["ran"]["private"], "docs/a.txt");
}
