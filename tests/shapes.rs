//! Stock components and commands, run unmodified.

use serde_json::json;

use crate::harness::{Server, Workspace};

fn with(guest: &str, config: &str) -> Workspace {
    let workspace = Workspace::new(config);
    workspace.install(guest, guest);
    workspace
}

#[test]
fn every_wit_type_makes_the_round_trip_exactly() {
    let workspace = with("typed", "");
    let mut value = json!({
        "small": 255, "big": u64::MAX, "low": i64::MIN, "letter": "é", "colour": "dark-green", "style": ["italic"],
        "shapes": [{ "tag": "dot" }, { "tag": "circle", "val": 0.1 }, { "tag": "named", "val": "x" }],
        "pair": ["a", true], "inner": { "err": "no" },
    });
    let returned = workspace.call("typed_round_trip", json!({ "value": value })).ok();
    value["note"] = json!(null);
    assert_eq!(returned, value);
    value["small"] = json!(256);
    workspace.call("typed_round_trip", json!({ "value": value })).is("invalid", "arguments").says("`value.small`");
}

#[test]
fn a_result_is_unwrapped_and_an_option_may_be_left_out() {
    let workspace = with("typed", "");
    assert_eq!(workspace.run(&["call", "typed_divide", "a=-6", "b=3"]).ok(), -2);
    workspace.run(&["call", "typed_divide", "a=1", "b=0"]).is("error", "tool_error").says("cannot divide by zero");
    assert_eq!(workspace.run(&["call", "typed_repeat", "text=7", "count=2"]).ok(), "77");
    assert_eq!(workspace.run(&["call", "typed_repeat", "text=7", "count=2", "separator=-"]).ok(), "7-7");
}

#[test]
fn minus_one_for_a_u32_is_refused_by_the_name_of_the_argument() {
    let workspace = with("typed", "");
    workspace.run(&["call", "typed_repeat", "text=a", "count=-1"]).is("invalid", "arguments").says("`count`");
    workspace.run(&["call", "typed_repeat", "text=a"]).is("invalid", "arguments").says("count");
    workspace.run(&["call", "typed_echo", "text=a", "txet=b"]).is("invalid", "arguments").says("did you mean `text`");
}

#[test]
fn a_component_with_no_manifest_holds_its_whole_grant() {
    let workspace = with("typed", "[plugins.typed]\nread = ['docs']\nwrite = ['out']\nenv = { MODE = 'plain' }");
    assert_eq!(workspace.call("typed_read_other", json!({ "path": "docs/a.txt", "other": "docs/b.txt" })).ok(), "beta");
    workspace.call("typed_copy_file", json!({ "source": "docs/a.txt", "target": "out/a.txt" })).ok();
    assert_eq!(workspace.read("out/a.txt"), "alpha");
    assert_eq!(workspace.call("typed_variable", json!({ "name": "MODE" })).ok(), "plain");
    assert_eq!(workspace.call("typed_variable", json!({ "name": "PATH" })).ok(), json!(null));
}

#[test]
fn a_sidecar_describes_tools_and_narrows_what_they_ask_for() {
    let workspace = with("typed", "[plugins.typed]\nwrite = ['docs']\nenv = { A = '1', B = '2' }");
    let sidecar = "[tools.read_other]\ndescription = 'Reads.'\narguments.path = 'Which.'\nread = ['${path}']\n\
        [tools.read-file]\nread = ['docs/b.txt']\n[tools.variable]\nenv = ['A']\n[tools.copy_file]\nread = ['*']";
    workspace.write("plugins/typed.toml", sidecar);
    let tool = &workspace.json(&["tools", "typed_read_other"])[0];
    assert_eq!(
        (&tool["description"], &tool["inputSchema"]["properties"]["path"]["description"]),
        (&json!("Reads."), &json!("Which."))
    );
    workspace
        .call("typed_read_other", json!({ "path": "docs/a.txt", "other": "docs/b.txt" }))
        .is("denied", "not_named");
    workspace.call("typed_read_file", json!({ "path": "docs/a.txt" })).is("denied", "not_asked");
    workspace
        .call("typed_copy_file", json!({ "source": "docs/a.txt", "target": "docs/c.txt" }))
        .is("denied", "not_asked");
    let variable = |name| workspace.call("typed_variable", json!({ "name": name })).ok();
    assert_eq!([variable("A"), variable("B")], [json!("1"), json!(null)]);

    for (broken, cause) in [
        ("[tools.echo]\nraed = []", "typed.toml:2:1"),
        ("[tools.echo]\nhttp = ['GTE ${text}']", "`GTE` is not a method"),
        ("[tools.echo]\nread = ['docs/*.md']", "no other pattern"),
        ("[tools.repeat]\nread = ['${count}']", "only strings"),
        ("[tools.ecko]", "no tool `ecko`"),
        ("[tools.echo]\nread = ['${x}']", "no argument `x`"),
    ] {
        workspace
            .write("plugins/typed.toml", broken)
            .call("typed_echo", json!({ "text": "" }))
            .is("invalid", "plugin")
            .says(cause);
    }
}

#[test]
fn the_operator_can_bind_the_arguments_of_a_component_with_no_manifest() {
    let config = "[plugins.typed]\nwrite = ['docs', 'out']\nbind.read_other = { read = ['path'] }\n";
    let workspace = with("typed", &format!("{config}bind.copy_file = {{ read = ['source'], write = ['target'] }}"));
    workspace
        .call("typed_read_other", json!({ "path": "docs/a.txt", "other": "docs/b.txt" }))
        .is("denied", "not_named");
    workspace.call("typed_copy_file", json!({ "source": "docs/a.txt", "target": "out/a.txt" })).ok();
    workspace.configure(&format!("{config}bind.echo = {{ read = ['path'] }}\n[plugins.rogue]\nbind.echo = {{}}"));
    workspace.call("typed_echo", json!({ "text": "" })).is("invalid", "plugin").says("no argument `path`");
    workspace.call("rogue_echo", json!({ "text": "" })).is("invalid", "plugin").says("its own manifest");
    workspace.write("plugins/typed.toml", "[tools.read_other]").configure(config);
    workspace.call("typed_echo", json!({ "text": "" })).is("invalid", "plugin").says("can only narrow");
}

#[test]
fn a_command_gets_arguments_stdin_and_files_and_no_environment() {
    for guest in ["preview1", "command"] {
        let workspace = with(guest, &format!("[plugins.{guest}]\nread = ['docs']")).with_env("HOST_ONLY", "1");
        let run = |args: &[&str]| workspace.call(&format!("{guest}_run"), json!({ "args": args, "stdin": "é" }));
        assert_eq!(run(&["upper"]).ok(), json!({ "stdout": "É", "stderr": "", "exit_code": 0 }));
        assert_eq!(run(&["cat", "docs/a.txt"]).ok()["stdout"], "alpha");
        assert_eq!(run(&["ls", "docs"]).ok()["stdout"], "docs/a.txt\ndocs/b.txt\n");
        assert_eq!(run(&["env"]).ok()["stdout"], "");
        run(&["cat", "cofferdam.toml"]).is("denied", "not_granted");
        run(&["yes"]).is("limit", "output");
    }
}

#[test]
fn a_module_with_a_fixed_memory_runs_and_a_float_that_is_no_number_is_named() {
    let module = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 2 2) (data (i32.const 0) "\08\00\00\00\02\00\00\00hi")
        (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))"#;
    let component = r#"(component (core module $m (func (export "f") (result f64) f64.const nan))
        (core instance $i (instantiate $m)) (func (export "nan") (result f64) (canon lift (core func $i "f"))))"#;
    let workspace = Workspace::new("");
    workspace.write("plugins/fixed.wasm", wat::parse_str(module).unwrap());
    workspace.write("plugins/float.wasm", wat::parse_str(component).unwrap());
    assert_eq!(workspace.call("fixed_run", json!({})).ok()["stdout"], "hi");
    assert_eq!(workspace.call("float_nan", json!({})).ok(), "NaN");
}

#[test]
fn a_failing_command_keeps_its_output_and_exit_code_and_loses_its_writes() {
    let workspace = with("preview1", "[plugins.preview1]\nwrite = ['out']");
    let save = |code| workspace.call("preview1_run", json!({ "args": ["save", "out/x", code], "stdin": "data" }));
    let failed = save("42");
    assert_eq!(
        failed.is("error", "exit_code").0["output"],
        json!({ "stdout": "saved\n", "stderr": "leaving with 42\n", "exit_code": 42 })
    );
    assert!(!workspace.has("out/x"));
    save("0").ok();
    assert_eq!(workspace.read("out/x"), "data");
}

#[test]
fn a_python_component_runs_and_its_exception_reaches_the_caller() {
    let workspace = with("snake", "");
    assert_eq!(workspace.run(&["call", "snake_top_words", "text=b a b", "count=1"]).ok(), json!([["b", 2]]));
    workspace
        .run(&["call", "snake_fail", "message=no such tide"])
        .is("error", "crash")
        .says("ValueError: no such tide");
    workspace.call("snake_init", json!({})).is("invalid", "unknown_tool");
}

#[test]
fn pythons_os_and_shutil_work_on_the_stage() {
    let workspace = with("snake", "[plugins.snake]\nwrite = ['out']");
    workspace.write("out/old.txt", "old").write("out/tree/deep/leaf", "leaf").write("out/junk/a/b", "");
    workspace.write("out/script.sh", "").set_mode("out/script.sh", 0o750);
    let before = workspace.tree("out");
    let reply = workspace.call("snake_shuffle", json!({ "root": "out" }));
    let files = ["out/a/copy.txt", "out/b/new.txt", "out/moved/deep/leaf", "out/old.txt", "out/script.sh"];
    assert_eq!(reply.ok(), json!(files));
    assert_eq!(files.map(|file| workspace.read(file)), ["old", "new", "leaf", "oX", "swapped"]);
    assert!(!workspace.has("out/junk") && !workspace.has("out/tree"));
    assert_eq!(workspace.mode("out/script.sh"), 0o750);
    let modified = workspace.path("out/b/new.txt").metadata().unwrap().modified().unwrap();
    assert_eq!(modified.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs(), 1_000_000_000);
    workspace.run(&["undo", reply.field("run")]).ok();
    assert_eq!(workspace.tree("out"), before);
}

#[test]
fn a_javascript_component_runs_and_fetches_only_what_is_granted() {
    let server = Server::start();
    let workspace =
        with("script", &format!("[plugins.script]\nhttp = ['{}']\nbind.get_text.http = ['url']", server.url("/open")));
    assert_eq!(workspace.call("script_slug", json!({ "title": "High Tide" })).ok(), "high-tide");
    workspace.call("script_slug", json!({ "title": "" })).is("error", "tool_error").says("the title is empty");
    assert_eq!(workspace.call("script_get_text", json!({ "url": server.url("/open") })).ok(), "fine");
    workspace.call("script_get_text", json!({ "url": server.url("/shut") })).is("denied", "not_granted");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_native_tool_sees_only_the_variables_that_it_asks_for_and_can_return_an_image() {
    let workspace = Workspace::new("[plugins.rogue]\nenv = { LANG = 'C', OTHER = 'x' }");
    assert_eq!(workspace.call("rogue_environment", json!({})).ok(), json!({ "LANG": "C" }));
    assert_eq!(
        workspace.call("rogue_picture", json!({})).ok(),
        json!({ "type": "image", "mimeType": "image/png", "data": "AQID" })
    );
    assert_eq!(workspace.output(&["call", "rogue_picture"]).stdout, [1, 2, 3]);
}
