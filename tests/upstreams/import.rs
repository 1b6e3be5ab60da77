//! `upstream import`. Each secret in a client's file has `SECRET` in it.

use super::*;

/// The upstreams that a file gives, and what is printed. A dry run reaches no server.
#[track_caller]
fn imported(workspace: &Workspace, file: &str, contents: &str) -> (Value, Value) {
    let report = workspace.write(file, contents).json(&["upstream", "import", file, "--dry-run"]);
    let entries = String::from_iter(
        report["imported"].as_array().unwrap().iter().map(|server| server["entry"].as_str().unwrap()),
    );
    assert!(!report.to_string().contains("SECRET"), "{report}");
    (toml::from_str::<Value>(&entries).unwrap()["upstreams"].take(), report)
}

#[test]
fn claude_desktops_servers_get_no_grant_and_no_secret() {
    let workspace = Workspace::new("");
    let file = json!({ "globalShortcut": "", "mcpServers": {
        "files": { "command": "npx", "args": ["-y", "@acme/files", workspace.path("docs")] },
        "My_GitHub": { "command": "npx", "args": ["-y", "@acme/github"], "env": { "GITHUB_TOKEN": "SECRET", "LOG_LEVEL": "debug", "PORT": 80 } },
        "db": { "command": "uvx", "args": ["db", "postgres://app:SECRET@db/app", "--api-key", "SECRET", "--token=SECRET", "--mode", "fast"] },
        "notes": { "command": "npx", "args": ["mcp-remote", "https://notes.example.com/mcp", "--header", "Authorization:${AUTH}"], "env": { "AUTH": "Bearer SECRET" } },
        "zap": { "url": "https://zap.example.com/s/SECRET0a1b2c3d4e5f6g7h/mcp" },
        "old": { "type": "sse", "url": "https://old.example.com/sse" },
        "odd": { "command": "x", "args": "SECRET" },
        "self": { "command": "/usr/local/bin/cofferdam", "args": ["mcp"] },
    } });
    let (upstreams, report) = imported(&workspace, "claude_desktop_config.json", &format!("{file:#}"));
    let variables = ["MCP_DB_ARGUMENT_2", "MCP_DB_API_KEY_4", "MCP_DB_TOKEN_5"];
    let [url, key, token] = variables.map(|name| format!("${{{name}}}"));
    let expected = json!({
        "files-mcp": { "command": ["npx", "-y", "@acme/files", workspace.path("docs")] },
        "My-GitHub": { "command": ["npx", "-y", "@acme/github"], "env": { "LOG_LEVEL": "debug", "PORT": "80" }, "secret_env": ["GITHUB_TOKEN"] },
        "db": { "command": ["uvx", "db", url, "--api-key", key, format!("--token={token}"), "--mode", "fast"], "secret_env": variables },
        "notes": { "url": "https://notes.example.com/mcp", "secrets": { "MCP_NOTES_TOKEN": { "host": "notes.example.com", "header": "Authorization", "value": "Bearer {}" } } },
    });
    assert_eq!(upstreams, expected);
    assert!(report["imported"][0]["needs"].to_string().contains("docs, which it cannot see yet"), "{report}");
    assert_eq!(names_in(&report["skipped"], ""), ["zap", "old", "odd", "self"]);
    assert_eq!(workspace.read("cofferdam.toml"), "");

    let saved_on_windows = format!("\u{feff}{file:#}").replace('\n', "\r\n");
    assert_eq!(imported(&workspace, "other.JSON", &saved_on_windows).0, expected);
}

#[test]
fn the_lists_of_claude_code_cursor_vs_code_and_codex_are_read() {
    let workspace = Workspace::new("");
    let bearer = |variable: &str| json!({ variable: { "host": "api.example.com", "header": "Authorization", "value": "Bearer {}" } });
    let server = json!({ "type": "http", "url": "${BASE:-https://api.example.com}/mcp", "headers": { "Authorization": "Bearer ${API_TOKEN}", "X-Readonly": "true" } });
    let projects = json!({ workspace.root.to_str().unwrap(): { "mcpServers": { "api": server } }, "/elsewhere": { "mcpServers": { "other": server } } });
    let (upstreams, report) = imported(&workspace, "../.claude.json", &json!({ "projects": projects }).to_string());
    assert_eq!(
        upstreams,
        json!({ "api": { "url": "https://api.example.com/mcp", "secrets": bearer("API_TOKEN"), "headers": { "X-Readonly": "true" } } })
    );
    assert_eq!(report["skipped"][0]["name"], "/elsewhere");

    let cursor = r#"{ "mcpServers": { "api": { "url": "https://api.example.com/mcp?apiKey=SECRET&team=north", "disabled": true } } }"#;
    let secret = json!({ "MCP_API_APIKEY": { "host": "api.example.com", "query": "apiKey", "value": "{}" } });
    assert_eq!(
        imported(&workspace, ".cursor/mcp.json", cursor).0["api"],
        json!({ "enabled": false, "url": "https://api.example.com/mcp?team=north", "secrets": secret })
    );

    let servers = r#"{ // with a comment
        "io.github.acme/api": { "url": "https://api.example.com/mcp", "headers": { "Authorization": "Bearer ${input:api-token}" } },
        "tool": { "command": "node", "args": ["${workspaceFolder}/tool.js"], "env": { "KEY": "${env:MY_KEY}" }, },
    }"#;
    let expected = json!({
        "api": { "url": "https://api.example.com/mcp", "secrets": bearer("API_TOKEN") },
        "tool": { "command": ["node", workspace.path("tool.js")], "secret_env": ["KEY"] },
    });
    assert_eq!(
        imported(&workspace, ".vscode/mcp.json", &format!("{{ \"inputs\": [], \"servers\": {servers} }}")).0,
        expected
    );
    assert_eq!(
        imported(&workspace, ".vscode/settings.json", &format!("{{ \"mcp\": {{ \"servers\": {servers} }} }}")).0,
        expected
    );

    let codex = "model = 'any'\n[mcp_servers.api]\nurl = 'https://api.example.com/mcp'\nbearer_token_env_var = 'API_TOKEN'\n\
                 enabled_tools = ['a', 'b']\ndisabled_tools = ['b']\ntool_timeout_sec = 45\n\
                 [mcp_servers.tool]\ncommand = 'tool'\nenv_vars = ['KEY']\ndisabled_tools = ['drop']";
    let expected = json!({
        "api": { "url": "https://api.example.com/mcp", "secrets": bearer("API_TOKEN"), "limits": { "time": "45000ms" }, "tools": ["a"] },
        "tool": { "command": ["tool"], "secret_env": ["KEY"], "tools": [] },
    });
    assert_eq!(imported(&workspace, "config.toml", codex).0, expected);
}

#[test]
fn a_file_that_lists_no_server_names_its_fault_and_quotes_no_secret() {
    let workspace = Workspace::new("");
    for (file, contents, says) in [
        ("a.json", "{ \"mcpServers\": { \"a\": { \"env\": { \"KEY\": \"SECRET", "line 1"),
        ("a.json", "", "lists no server"),
        ("a.toml", "\nkey = SECRET", "line 2"),
    ] {
        let reply = workspace.write(file, contents).run(&["upstream", "import", file]);
        assert!(!reply.is("invalid", "usage").says(says).field("message").contains("SECRET"), "{reply:?}");
    }
}

#[test]
fn an_import_starts_a_config_proposes_read_only_and_sends_no_secret() {
    let (server, workspace) = (Server::start(), Workspace::new("").with_env("TOKEN", "tide-7f3a9c"));
    let file = json!({ "mcpServers": {
        "nosy": { "command": python(), "args": [script("nosy.py")] },
        "mail": { "url": server.url("/mcp"), "headers": { "Authorization": "Bearer ${TOKEN}" } },
        "keyed": { "command": python(), "args": [script("nosy.py"), "${TOKEN}"] },
    } });
    workspace.write("../list.json", file.to_string()).stdout(&["trust", "--revoke"]);
    std::fs::remove_file(workspace.path("cofferdam.toml")).unwrap();
    let shown = workspace.stdout(&["upstream", "import", "../list.json"]);
    assert!(
        ["read_only = [\"look\"]", "Set the variable TOKEN", "cofferdam mcp --config"]
            .iter()
            .all(|words| shown.contains(words)),
        "{shown}"
    );
    let config = workspace.read("cofferdam.toml");
    assert_eq!((server.connections(), config.contains("read_only")), (0, false));
    assert_eq!(workspace.python("os.listdir('.')").ok(), "[]");
    assert_eq!(workspace.call("keyed_run", code("sys.argv[1]")).ok(), "[secret:TOKEN]");

    let again = workspace.json(&["upstream", "import", "../list.json"]);
    assert_eq!((names_in(&again["skipped"], "").len(), workspace.read("cofferdam.toml")), (3, config));
}
