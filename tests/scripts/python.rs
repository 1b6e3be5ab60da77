//! Python by itself.

use super::*;

#[test]
fn an_interpreter_exists_only_if_the_config_names_it_and_says_what_it_holds() {
    let workspace = workspace("");
    workspace.py("1").is("invalid", "unknown_tool").says("[plugins.python]");
    assert!(!workspace.stdout(&["tools"]).contains("python_run"));
    workspace.configure("[plugins.python]\nread = ['docs']\nwrite = ['out']\ncalls = ['data_*']");
    let tools = workspace.json(&["tools"]).to_string();
    for part in ["It can read `docs`", "read and write `out`", "data_*", "tools.search"] {
        assert!(tools.contains(part), "no {part}");
    }
    workspace.install("typed", "python").py("1").is("invalid", "unknown_tool");
}

#[test]
fn it_gives_its_prints_and_its_last_value() {
    let workspace = workspace(PYTHON);
    let output = workspace.py("import sys\nprint('é')\nprint('b', file=sys.stderr)\n{'n': 1 + 1}").ok();
    assert_eq!(output, json!({ "stdout": "é\n", "stderr": "b\n", "value": { "n": 2 } }));
    let mut client = Client::start(&workspace, &[]);
    for (script, value) in [
        ("x = 1", Value::Null),
        ("import argparse\nargparse.ArgumentParser().parse_args() is None", json!(false)),
        ("f = open('out/open', 'w')\nf.write('so far')\ntools.files_read(path='out/open')", json!("so far")),
        ("tools.search('nonsense files_stat')[0]['name']", json!("files_stat")),
        ("import decimal\ndecimal.Decimal('0.1') * 3", json!("0.3")),
        ("2 ** 70", json!("1180591620717411303424")),
        ("float('nan')", json!("nan")),
        (
            "import zoneinfo, datetime as d\nd.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Paris')).isoformat()",
            json!("2024-07-01T00:00:00+02:00"),
        ),
        ("import ipaddress, mailbox, plistlib, graphlib\nstr(ipaddress.ip_address(1))", json!("0.0.0.1")),
        ("import functools\n@functools.cache\ndef f(n): return n and 1 + f(n - 1)\nf(450)", json!(450)),
        (
            "import asyncio\nasync def f(n):\n    await asyncio.sleep(0.001)\n    return await tools.files_read(path='docs/a.txt') * n\nasync def main(): return await asyncio.gather(f(1), f(2))\nasyncio.run(main())",
            json!(["alpha", "alphaalpha"]),
        ),
        ("await tools.files_read(path='docs/b.txt')", json!("beta")),
    ] {
        assert_eq!(client.call("python_run", code(script)).value(), value, "{script}");
    }
}

#[test]
fn each_failure_is_told_in_the_scripts_own_terms() {
    let workspace = workspace("[plugins.python]\nwrite = ['out']\nlimits = { time = '3s', output = '10KiB' }");
    let failed = workspace.py("open('out/x', 'w').write('x')\nprint('so far')\n1 / 0");
    failed.is("error", "tool_error").says("line 3").says("1 / 0").says("ZeroDivisionError").says("so far");
    assert!(!workspace.has("out/x"));
    workspace.py("import pandas").is("error", "tool_error").says("No module named 'pandas'").says("pure wheel");
    workspace.py("open('docs/a.txt')").is("denied", "not_granted").says("PermissionError").says("[plugins.python]");
    workspace.py("try: open('docs/a.txt')\nexcept OSError: pass\n[][0]").is("error", "tool_error").says("IndexError");
    workspace.py("def f(): f()\nf()").says("RecursionError");
    workspace.py("print('began')\nwhile True: pass").is("limit", "time").says("began");
    workspace.py("while True: print('x' * 99)").is("limit", "output");
    workspace.py("tools.files_list(path='.')").says("ToolError").says("`calls`");
}

#[test]
fn a_file_left_open_is_saved_whole_and_an_open_transaction_is_not() {
    let workspace = workspace(PYTHON);
    workspace.py("f = open('out/left', 'w')\nf.write('all of it')").ok();
    assert_eq!(workspace.read("out/left"), "all of it");
    let connect = "import sqlite3\nc = sqlite3.connect('out/a.db')\n";
    workspace.py(&format!("{connect}c.execute('create table t (n)')\nc.execute('insert into t values (1)')\nc.commit()\nc.execute('insert into t values (2)')\n1")).ok();
    assert_eq!(workspace.tree("out").len(), 2);
    assert_eq!(workspace.py(&format!("{connect}c.execute('select n from t').fetchall()")).value(), json!([[1]]));
}

#[test]
fn a_database_with_a_log_opens_and_chance_differs_between_calls() {
    let workspace = workspace(PYTHON);
    let open = rusqlite::Connection::open(workspace.path("out/wal.db")).unwrap();
    open.execute_batch("pragma journal_mode = wal; create table t (n); insert into t values (7)").unwrap();
    assert_eq!(
        workspace.py("import sqlite3\nsqlite3.connect('out/wal.db').execute('select n from t').fetchone()").value(),
        json!([7])
    );
    let draw = "import random, sqlite3, uuid\n[random.random(), str(uuid.uuid4()), sqlite3.connect(':memory:').execute('select random()').fetchone()]";
    let [first, second] = [(); 2].map(|()| workspace.py(draw).value());
    assert!((0..3).all(|index| first[index] != second[index]), "{first}");
}

#[test]
fn a_pure_wheel_loads_from_a_granted_directory() {
    let workspace = workspace(PYTHON);
    workspace.py("import zipfile\nwith zipfile.ZipFile('out/tide-1-py3-none-any.whl', 'w') as z: z.writestr('tide/__init__.py', 'HIGH = 4')").ok();
    assert_eq!(workspace.py("import sys\nsys.path.append('out')\nimport tide\ntide.HIGH").value(), 4);
}

/// The model is scripted, and the API is Python's file server.
#[test]
fn the_example_reconciles_a_workbook_in_one_script_and_one_approval() {
    use std::io::{BufRead, BufReader};

    let read = |name: &str| std::fs::read_to_string(repository().join("examples/reconcile").join(name)).unwrap();
    let workspace = workspace("");
    let mut python = workspace.program(guests().join("python/bin/python"));
    python
        .args(["-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d"])
        .arg(repository().join("examples/reconcile/bank"));
    let mut bank = python.spawn().unwrap();
    let greeting = BufReader::new(bank.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = greeting.split(' ').nth(5).unwrap();
    let script = read("reconcile.py").replace("8765", port);
    let model = Model::script([Say::call("python_run", code(&script)), Say::text("Two differ.")]);
    workspace.write("books/keep", "").configure(&format!(
        "{}\n{}",
        read("cofferdam.toml").replace("8765", port),
        model.engine("openai")
    ));
    workspace.py(&read("make_books.py")).ok();
    let before = workspace.tree("books");

    let waiting = workspace.run(&["run", "--run", "job", "Reconcile the books"]);
    bank.kill().and_then(|()| bank.wait()).unwrap();
    assert_eq!((waiting.field("status"), workspace.tree("books")), ("pending", before.clone()));
    let approved = workspace.run(&["approvals", "approve", waiting.field("approval")]);
    assert_eq!(approved.value(), json!({ "paid": 2, "differs": 1, "unpaid": 1 }));
    assert!(workspace.read("books/differences.md").contains("INV-3"));
    workspace.run(&["undo", "job"]).ok();
    assert_eq!(workspace.tree("books"), before);
}
