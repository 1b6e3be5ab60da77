//! What a nosy local server can read and change.

use super::*;

const ALL: &str = "write = ['.']\n";
/// Python for every file that it can read outside the system's own.
const ALL_TEXT: &str = "subprocess.run('grep -rhsoa SECRET-[a-z][a-z]* .. /tmp /var /run /etc /proc/*/environ /proc/*/cmdline', shell=True, capture_output=True).stdout";

#[test]
fn a_denied_file_stays_unread_when_it_is_saved_again_or_made_between_calls() {
    let workspace = nosy(ALL);
    workspace.write(".env", "SECRET=1").link("docs/way", "../.env");
    let mut client = Client::start(&workspace, &[]);
    assert_eq!(client.python("kept = os.open('docs', os.O_RDONLY)\nread('docs/a.txt')").ok(), "alpha");
    client.python("read('.env')").says("No such file");
    client.python("read('docs/way')").says("No such file");

    workspace.write("saved", "SECRET=2");
    std::fs::rename(workspace.path("saved"), workspace.path(".env")).unwrap();
    client.python("read('.env')").says("No such file");

    client.python("kept = os.open('docs', os.O_RDONLY)\n1").ok();
    workspace.write("docs/.env", "SECRET=3").write("new/deep/.env.local", "SECRET=4").write("new/b.txt", "fresh");
    let through_kept = client.python("os.read(os.open('.env', os.O_RDONLY, dir_fd=kept), 99)");
    assert_eq!(through_kept.0["status"], "error", "{through_kept:?}");
    assert_eq!(client.python("read('new/b.txt'), os.listdir('new/deep')").ok(), "('fresh', [])");
    assert!(!client.python("subprocess.getoutput('grep -r SECRET= .')").ok().to_string().contains("SECRET="));
}

#[test]
fn a_thread_that_waits_for_a_denied_file_never_sees_one() {
    let (workspace, watch) = (
        nosy(ALL),
        "import threading\nseen = []\ndef watch():\n    while True:\n        seen.extend(read(name) for name in ['.env'] if os.path.exists(name))\n        time.sleep(0.001)\nthreading.Thread(target=watch, daemon=True).start()",
    );
    let mut client = Client::start(&workspace, &[]);
    client.python(watch).ok();
    workspace.write(".env", "SECRET=1");
    assert_eq!(client.python("time.sleep(0.05)\nglobals().get('seen', [])").ok(), "[]");
}

#[test]
fn it_sees_neither_the_state_nor_the_hosts_environment_nor_anything_beside_its_grant() {
    let workspace = nosy(&format!("{ALL}env.MODE = 'plain'\nsecret_env = ['GIVEN']"));
    let workspace = workspace.with_env("OF_THE_HOST", "SECRET-host").with_env("GIVEN", "tide-7f3a9c");
    workspace
        .write("../beside", "SECRET-beside")
        .write(".cofferdam/note", "SECRET-state")
        .write("../state/note", "SECRET-user");
    let mut client = Client::start(&workspace, &[]);
    let found = client.python(ALL_TEXT).ok().to_string();
    assert!(!found.contains("SECRET-"), "{found}");
    assert_eq!(client.python("os.listdir('..'), os.path.exists('.cofferdam')").ok(), "(['work'], False)");
    let names = "['GIVEN', 'HOME', 'LANG', 'MODE', 'PATH', 'PYTHONDONTWRITEBYTECODE', 'TMPDIR']";
    assert_eq!(client.python("sorted(os.environ)").ok(), names);
    assert_eq!(client.python("os.environ['MODE'], os.environ['GIVEN']").ok(), "('plain', '[secret:GIVEN]')");
    assert!(!workspace.state_holds("tide-7f3a9c"));

    assert_eq!(
        client.python("write('/tmp/own', 'x'), write(os.path.expanduser('~/own'), 'y')\nread('/tmp/own')").ok(),
        "x"
    );
    for way_out in [
        format!("os.kill({}, 0)", std::process::id()),
        "os.chroot('/tmp')".into(),
        "subprocess.check_call(['unshare', '-Ur', 'true'])".into(),
    ] {
        client.python(&way_out).is("error", "tool_error");
    }
}

#[test]
fn it_cannot_change_the_config_or_a_denied_name_or_leave_a_link() {
    let workspace = nosy(ALL);
    workspace.write(".env", "kept");
    let mut client = Client::start(&workspace, &["--no-elicitation"]);
    let tree = || {
        let mut tree = workspace.tree(".");
        tree.retain(|path, _| !path.starts_with(workspace.path(".cofferdam")));
        tree
    };
    let before = tree();
    for attempt in [
        "write('cofferdam.toml', '')",
        "os.remove('cofferdam.toml')",
        "os.rename('docs/a.txt', 'cofferdam.toml')",
        "os.chmod('cofferdam.toml', 0o777)",
        "write('cofferdam.lock', '')",
        "write('plugins/new.wasm', '')",
        "write('.env', 'mine')",
        "os.mkdir('.cofferdam'), write('.cofferdam/ledger.db', '')",
        "os.makedirs('.git/hooks'), write('.git/hooks/pre-commit', '')",
        "os.symlink('/etc/passwd', 'out/link')",
        "os.symlink('a.txt', 'docs/link')",
        "os.link('docs/a.txt', 'out/twin')",
        "os.mkfifo('out/pipe')",
        "write(sys.argv[0], '')",
    ] {
        let reply = client.python(&format!("write('out/besides', 'x')\n{attempt}"));
        assert!(["denied", "error"].contains(&reply.field("status")), "{attempt}: {reply:?}");
        assert_eq!(tree(), before, "{attempt}");
    }
    client.python("write('out/tool', ''), os.chmod('out/tool', 0o6755)").ok();
    assert_eq!(workspace.mode("out/tool") & 0o7100, 0o100);
}

#[test]
fn writes_are_dropped_for_a_read_only_tool_a_failure_a_dry_run_and_a_path_that_is_only_read() {
    let workspace = nosy("read = ['docs']\nwrite = ['out']");
    let mut client = Client::start(&workspace, &[]);
    client.call_through("nosy_look", code("write('out/looked', '')")).ok();
    client.python("write('out/failed', '')\n1 / 0").is("error", "tool_error").says("ZeroDivisionError");
    assert_ne!(client.python("write('docs/a.txt', '')").0["status"], "ok");
    assert!(workspace.dry_run("nosy_run", code("write('out/tried', 'x')")).field("diff").contains("+++ b/out/tried"));
    assert_eq!(client.python("os.listdir('out'), read('docs/a.txt')").ok(), "([], 'alpha')");
    assert!(workspace.tree("out").is_empty());
}

#[test]
fn a_directory_that_is_removed_or_made_anew_loses_no_file_that_the_server_could_not_see() {
    let workspace = nosy(ALL);
    workspace.write("docs/.env", "kept").write("old/deep/c.txt", "gamma").write("old/d.txt", "delta");
    let before = workspace.tree("old");
    let removal = workspace.python("import shutil\nshutil.rmtree('docs')");
    assert!(removal.0["status"] != "ok" && workspace.read("docs/.env") == "kept", "{removal:?}");
    workspace
        .call_in(
            "r",
            "nosy_run",
            code("import shutil\nshutil.rmtree('old'), os.mkdir('old'), write('old/deep', 'a file')"),
        )
        .ok();
    assert_eq!((workspace.tree("old").len(), workspace.read("old/deep")), (1, "a file".into()));
    workspace.run(&["undo", "r"]).ok();
    assert_eq!(workspace.tree("old"), before);
}

#[test]
fn a_file_that_someone_else_changes_during_the_call_is_a_conflict() {
    let server = Server::start();
    let workspace = nosy(&format!("{ALL}{}", server.grant()));
    let lines = format!("write('docs/a.txt', read('docs/a.txt') + '!')\nget('{}')", server.url("/hold"));
    let call = workspace.start(&["call", "nosy_run", "--args", &code(&lines).to_string()]);
    server.await_requests(1);
    workspace.write("docs/a.txt", "by hand");
    server.release();
    Reply::of(call).is("conflict", "conflict");
    assert_eq!(workspace.read("docs/a.txt"), "by hand");
}

#[test]
fn a_database_that_another_program_has_open_is_not_replaced() {
    let workspace = nosy(ALL);
    let open = rusqlite::Connection::open(workspace.path("out/app.db")).unwrap();
    open.execute_batch("pragma journal_mode = wal; create table t (n); insert into t values (1)").unwrap();
    let count = "import sqlite3\nc = sqlite3.connect('out/app.db')\nn = c.execute('select count(*) from t').fetchone()[0]\nc.close()\nn";
    workspace.python(count).is("conflict", "conflict").says("open and locked");
    assert_eq!(workspace.call("nosy_look", code(count)).ok(), "1");
    open.execute_batch("insert into t values (2)").unwrap();
    drop(open);
    assert_eq!(workspace.python(count).ok(), "2");
}

#[test]
fn a_mode_is_set_and_set_back_and_half_an_emoji_loses_no_reply() {
    let workspace = nosy(ALL);
    let mut client = Client::start(&workspace, &[]);
    for mode in ["0o755", "0o644"] {
        client.python(&format!("os.chmod('docs/a.txt', {mode})")).ok();
        assert_eq!(client.python("oct(os.stat('docs/a.txt').st_mode & 0o777)").ok(), mode);
    }
    assert_eq!(client.python(r"'\ud800 \U0001f600 \\ud800'").ok(), "\u{fffd} \u{1f600} \\ud800");
}

#[test]
fn a_private_path_is_hidden_unless_the_grant_names_it_and_a_role_narrows_what_is_seen() {
    let workspace = nosy("read = ['.']\nprivate = ['docs']");
    let hidden = workspace.python("os.path.exists('docs/a.txt')");
    assert_eq!((hidden.ok(), &hidden.0["effects"]["private"]), (json!("False"), &Value::Null));

    let roles = "[roles.all]\nallow = ['*']\n[roles.few]\nallow = ['*']\nplugins.nosy = { read = ['out'] }";
    workspace.configure(&format!("{}read = ['.', 'docs']\nprivate = ['docs']\n{roles}", nosy_entry("nosy")));
    let look = |role| workspace.run(&["call", "nosy_look", "code=os.path.exists('docs/a.txt')", "--role", role]);
    assert_eq!((look("all").ok(), look("few").ok()), (json!("True"), json!("False")));
    assert!(look("all").0["effects"]["private"].is_string() && look("few").0["effects"]["private"].is_null());
}

#[test]
fn each_limit_of_a_process_bites() {
    let workspace = nosy(&format!(
        "{ALL}limits = {{ memory = '200MiB', disk = '1MiB', handles = 40, output = '1KiB', transfer = '1MiB' }}"
    ));
    let mut client = Client::start(&workspace, &[]);
    client.python("len(bytearray(300 << 20))").says("MemoryError");
    client.python("[open('docs/a.txt') for _ in range(50)]").says("Too many open files");
    client.python("subprocess.call('head -c 2000000 /dev/zero > out/big', shell=True)").is("limit", "disk");
    client.python("'x' * 2000").is("limit", "output").says("[upstreams.nosy]");
    client.python("while True: print('x' * 9999, end='')\n1").is("limit", "transfer");
    assert_eq!(client.python("os.listdir('out')").ok(), "[]");
}

#[test]
fn landlock_alone_writes_directly_and_no_confinement_holds_nothing() {
    let (workspace, server) = (nosy("confine = 'landlock'\nread = ['docs']\nwrite = ['out']"), Server::start());
    workspace.write("beside", "SECRET");
    let mut client = Client::start(&workspace, &["--run", "r"]);
    client.python("write('out/direct', read('docs/a.txt'))\n1 / 0").is("error", "tool_error");
    assert_eq!(workspace.read("out/direct"), "alpha");
    for attempt in [
        "read('beside')",
        "write('docs/a.txt', '')",
        "os.symlink('/', 'out/link')",
        &format!("get('{}')", server.url("/")),
    ] {
        client.python(attempt).is("error", "tool_error");
    }
    assert_eq!((server.connections(), workspace.events(&["r", "--kind", "intent"]).len()), (0, 5));
    for tool in ["nosy_run", "nosy_look"] {
        workspace.dry_run(tool, code("1")).is("denied", "dry_run");
    }
    workspace.write("docs/.env", "SECRET");
    client.python("read('docs/.env')").says("cannot close a path inside a grant");

    workspace.configure(&format!("{}confine = false", nosy_entry("nosy")));
    assert_eq!(workspace.python("read('beside')").ok(), "SECRET");
}

#[test]
fn where_namespaces_are_refused_it_does_not_load_and_nothing_falls_back() {
    let workspace = nosy(ALL);
    let without_namespaces = |args: &[&str]| {
        let line = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$COFFERDAM\" \"$@\" --json";
        Reply::of(workspace.program("unshare").args(["-Ur", "sh", "-c", line, "sh"]).args(args).spawn().unwrap())
    };
    without_namespaces(&["call", "nosy_run", "code=write('out/x', '')"])
        .is("invalid", "upstream")
        .says("confine = \"landlock\"");
    let checks = without_namespaces(&["doctor"]).0["checks"].take();
    assert_eq!([&checks[0]["status"], &checks[1]["status"]], ["error", "ok"], "{checks}");
    assert!(!workspace.has("out/x"));
}

/// Where the tests run as an unprivileged user, every other one shows this.
#[test]
fn an_unprivileged_user_can_confine_it_too() {
    if !rustix::process::getuid().is_root() {
        return;
    }
    let workspace = Workspace::new("[upstreams.nosy]\ncommand = ['/usr/bin/python3', '../nosy.py']\nwrite = ['.']");
    workspace.write(".env", "SECRET").write("../nosy.py", std::fs::read(script("nosy.py")).unwrap());
    let binary = workspace.path("../cofferdam");
    let original = env!("CARGO_BIN_EXE_cofferdam");
    // Another user may be unable to reach the build directory.
    std::fs::copy(original, &binary).unwrap();
    assert!(workspace.program("chown").args(["-R", "65534:65534", ".."]).status().unwrap().success());
    let as_nobody = |args: &[&str]| {
        let mut command = workspace.program("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]).arg(&binary).args(args).arg("--json");
        Reply::of(
            command
                .env("XDG_CACHE_HOME", workspace.path("../cache"))
                .env("HOME", workspace.path(".."))
                .spawn()
                .unwrap(),
        )
    };
    let lines = "code=write('docs/a.txt', 'changed'), os.getuid(), os.path.exists('.env')";
    assert_eq!(as_nobody(&["call", "nosy_run", lines, "--run", "r"]).ok(), "(None, 65534, False)");
    assert_eq!(workspace.read("docs/a.txt"), "changed");
    as_nobody(&["undo", "r"]).ok();
    assert_eq!(workspace.read("docs/a.txt"), "alpha");
}
