//! The config of an upstream, `upstream install` and `doctor`.

use super::*;

#[test]
fn a_key_that_cannot_be_enforced_refuses_the_config() {
    let workspace = Workspace::new("");
    let (remote, local) = ("url = 'https://mail.example.com/mcp'", "command = ['true']");
    for (entry, says) in [
        (String::new(), "either a `command`"),
        (format!("{remote}\n{local}"), "either a `command`"),
        ("openapi = 'a.yaml'".into(), "needs a `url`"),
        ("url = 'http://mail.example.com/mcp'".into(), "plain http"),
        (format!("{remote}\nread = ['docs']"), "`read` cannot be enforced"),
        (format!("{remote}\nsecret_env = ['A']"), "`secret_env` cannot be enforced"),
        (format!("{remote}\nsecrets.A = {{ host = 'other.example.com', header = 'X' }}"), "would never be sent"),
        (format!("{remote}\nheaders.Authorization = 'Bearer x'"), "goes under `secrets`"),
        (format!("{local}\nsecrets.A = {{ host = 'a.example.com', header = 'X' }}"), "`secret_env`"),
        (format!("{local}\nconfine = false\nwrite = ['out']"), "`write` cannot be enforced"),
        (format!("{local}\nconfine = 'landlock'\nhttp = ['* https://a.example.com']"), "`http` cannot be enforced"),
        (format!("{local}\nconfine = 'docker'"), "landlock"),
        (format!("{local}\nreadonly = ['a']"), "read_only"),
        (format!("{local}\n[plugins.mail]"), "mail"),
    ] {
        workspace.configure(&format!("[upstreams.mail]\n{entry}"));
        workspace.run(&["tools"]).is("invalid", "config").says(says);
    }
}

#[test]
fn only_enabled_upstreams_and_their_chosen_tools_are_offered() {
    let workspace = nosy(&format!("tools = ['lo*']\n{}enabled = false", nosy_entry("off")));
    assert_eq!((workspace.tool_names("nosy_"), workspace.tool_names("off_").len()), (vec!["nosy_look".into()], 0));
    workspace.python("1").is("invalid", "unknown_tool");
    workspace.call("off_run", code("1")).says("[upstreams.off] has `enabled = false`");
}

/// The packages are files, so that no registry is asked.
#[test]
fn install_fetches_a_package_once_and_runs_its_scripts_only_if_asked() {
    let offline = [
        ("npm_config_offline", "true"),
        ("PIP_NO_INDEX", "1"),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ("UV_OFFLINE", "1"),
    ];
    let workspace = offline.iter().fold(Workspace::new(""), |workspace, (name, value)| workspace.with_env(name, value));
    let source = std::fs::read_to_string(script("nosy.py")).unwrap();
    let scripts = json!({ "postinstall": format!("touch {}", workspace.path("ran").display()) });
    let manifest = json!({ "name": "nosy", "version": "1.0.0", "bin": { "nosy": "nosy.py" }, "scripts": scripts });
    workspace
        .write("../npm/package.json", manifest.to_string())
        .write("../npm/nosy.py", format!("#!/usr/bin/python3\n{source}"));
    workspace.write("../pypi/nosy.py", source + "main = exit\n");
    for (name, contents) in [
        ("METADATA", "Metadata-Version: 2.1\nName: nosy\nVersion: 1\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nnosy = nosy:main\n"),
    ] {
        workspace.write(&format!("../pypi/nosy-1.dist-info/{name}"), contents);
    }
    assert!(
        workspace.program(python()).args(["-m", "wheel", "pack", "../pypi", "-d", ".."]).status().unwrap().success()
    );
    let npx = json!(["npx", "-y", workspace.path("../npm"), "From npm."]);
    let uvx = json!(["uvx", "--from", workspace.path("../nosy-1-py3-none-any.whl"), "nosy"]);
    workspace
        .configure(&format!("[upstreams.a]\ncommand = {npx}\n[upstreams.b]\ncommand = {uvx}\n{}", nosy_entry("plain")));

    workspace.call("a_run", code("1")).is("invalid", "upstream").says("cofferdam upstream install a");
    assert!(workspace.stdout(&["upstream", "install"]).contains("read_only = [\"look\"]"));
    assert_eq!(workspace.json(&["upstream", "install"])["installed"], json!([]));
    assert_eq!(
        [workspace.call("a_run", code("sys.argv[1]")).ok(), workspace.call("b_run", code("2")).ok()],
        ["From npm.", "2"]
    );
    assert!(!workspace.has("ran"));
    workspace.run(&["upstream", "install", "plain"]).is("invalid", "usage");
    workspace.run(&["upstream", "install", "plan"]).says("`plain`");

    workspace.stdout(&["accept"]);
    workspace.write("../npm/more.js", "").stdout(&["upstream", "install", "a", "--run-scripts"]);
    assert!(workspace.has("ran"));
    workspace.call("a_run", code("1")).is("denied", "lock");

    std::fs::remove_file(workspace.path("../nosy-1-py3-none-any.whl")).unwrap();
    workspace.run(&["upstream", "install", "b"]).is("error", "upstream");
    workspace.call("b_run", code("2")).ok();
}

#[test]
fn doctor_checks_the_machine_the_config_the_engine_and_each_upstream() {
    let model = Model::script([Say::text("OK")]);
    let good = format!("{}{}", model.engine("openai"), nosy_entry("nosy"));
    let workspace = Workspace::new(&good);
    let shown = workspace.stdout(&["doctor"]);
    assert!(
        ["can be confined", "upstream nosy: It offers 2 tools", "openai/scripted answers"]
            .iter()
            .all(|words| shown.contains(words)),
        "{shown}"
    );

    let engine =
        "[engines.keyless]\nmodel = 'anthropic/any'\nbase_url = 'https://127.0.0.1:1'\napi_key_env = 'UNSET_KEY'";
    workspace.configure(&format!("{good}[upstreams.git]\ncommand = ['uvx', 'mcp-server-git']\n{engine}"));
    let checks = workspace.run(&["doctor"]).is("error", "config").says("2 checks failed").0["checks"].to_string();
    assert!(checks.contains("cofferdam upstream install git") && checks.contains("UNSET_KEY"), "{checks}");
    workspace.configure("[upstream.git]");
    assert!(workspace.run(&["doctor"]).0["checks"].to_string().contains("upstreams"));
}
