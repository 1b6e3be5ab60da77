//! JavaScript by itself.

use super::*;

const JS: &str = "[plugins.js]\nwrite = ['out']\ncalls = ['files_*']\n[plugins.files]\nread = ['docs', 'out']";

#[test]
fn it_has_what_models_count_on() {
    let workspace = Workspace::new(JS);
    let printed = workspace.js("console.log('a', { b: [1] }); console.error('c'); 1 + 1").ok();
    assert_eq!(printed, json!({ "stdout": "a { b: [ 1 ] }\n", "stderr": "c\n", "value": 2 }));
    let mut client = Client::start(&workspace, &[]);
    for (script, value) in [
        ("const x = 1", Value::Null),
        ("const a = 1, b = 2;\n{ a, b }", json!({ "a": 1, "b": 2 })),
        ("let n = 1; if (n) { n = 5 }", json!(5)),
        ("const x = [1, 2]; if (!x.length) return 'none'; x.length", json!(2)),
        ("if (false) return 0; let n = 1\n + 2 // not; n", Value::Null),
        ("tools.search('nonsense files_stat')[0].name", json!("files_stat")),
        ("if (true) return { a: 1 }", json!({ "a": 1 })),
        ("await new Promise(done => setTimeout(done, 2)); 'late'", json!("late")),
        ("Promise.resolve(3).then(n => n * 2)", json!(6)),
        ("new URL('../b?x=1 2', 'https://example.com/a/c/').href", json!("https://example.com/a/b?x=1%202")),
        ("[...new TextEncoder().encode('é')]", json!([195, 169])),
        ("const f = n => n && 1 + f(n - 1); f(2000)", json!(2000)),
        (
            "import fs from 'node:fs'; fs.writeFileSync('out/a', 'x'); [fs.readdirSync('out'), await tools.files_read({ path: 'out/a' })]",
            json!([["a"], "x"]),
        ),
        (
            "try { await tools.files_read({ path: 'nowhere' }) } catch (e) { [e instanceof ToolError, e.status, e.reason] }",
            json!([true, "denied", "not_granted"]),
        ),
        ("tools.search('files_stat').map(tool => tool.name).includes('files_stat')", json!(true)),
    ] {
        assert_eq!(client.call("js_run", code(script)).value(), value, "{script}");
    }
}

#[test]
fn what_it_lacks_throws_and_each_failure_names_its_line() {
    let workspace = Workspace::new(JS);
    for script in [
        "(1234.5).toLocaleString()",
        "fetch('https://example.com')",
        "require('lodash')",
        "Promise.reject(new Error('lost')); 1",
    ] {
        workspace.js(script).is("error", "tool_error");
    }
    workspace.js("console.log('so far');\nnull.x").says("TypeError").says("null.x").says("so far");
    workspace.js("fs.readFileSync('docs/a.txt')").is("denied", "not_granted").says("EACCES");
    assert_ne!(workspace.js("const f = () => f() + 1; f()").0["status"], "ok");
}
