//! What a plugin says stays text in every format.

use super::*;
use crate::harness::{guests, text};

const HOSTILE: &str =
    "<script>document.title='owned'</script><img src=x onerror=alert(1)> [link](https://evil.test) | @all \\u001b[2J";

fn hostile() -> Workspace {
    let workspace = Workspace::new("[plugins.http]\nhttp = ['https://*']\n[plugins.typed]\nread = ['<b>docs']");
    workspace.install("typed", "typed").write("<b>docs/a", "").stdout(&["accept"]);
    workspace.write(
        "plugins/typed.toml",
        format!("description = \"{HOSTILE}\"\n[tools.echo]\ndescription = \"```\\n{HOSTILE}\""),
    );
    workspace
}

#[test]
fn markup_in_a_description_stays_text_in_a_real_browser() {
    let workspace = hostile();
    let page = workspace.stdout(&["review", "--format", "html"]);
    // Without its content policy, so that only the escaping is on trial.
    workspace.write("review.html", page.replace("Content-Security-Policy", "x"));
    let mut browser = workspace.program("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser
        .arg(format!("--user-data-dir={}", workspace.path("../browser").display()))
        .arg(workspace.path("review.html"));
    let dom = text(&browser.output().unwrap().stdout);
    assert!(
        dom.contains("<title>Review of cofferdam.toml</title>") && dom.contains("&lt;script&gt;document.title"),
        "{dom}"
    );
    assert!(
        dom.contains("<svg") && ["<script", "<img", "<b>", "<link", "href="].iter().all(|markup| !dom.contains(markup))
    );
}

#[test]
fn text_and_markdown_escape_what_they_must() {
    let workspace = hostile();
    let plain = workspace.stdout(&["review"]);
    assert!(plain.contains("@all \\u001b[2J") && !plain.contains('\x1b'));
    let markdown = workspace.stdout(&["review", "--format", "markdown"]);
    let outside_fences: String = markdown.split("\n````").last().unwrap().into();
    assert!(
        outside_fences.contains("&lt;script&gt;")
            && ["<script", "[link]", " | @all", "@all"].iter().all(|markup| !outside_fences.contains(markup))
    );
    workspace.run(&["review", "--format", "html"]).is("invalid", "usage");
}

#[test]
fn the_sarif_fits_its_schema_and_points_at_lines() {
    let workspace = hostile();
    let sarif = workspace.stdout(&["review", "--format", "sarif"]);
    let schema = std::fs::read_to_string(guests().join("sarif/package/lib/schemas/sarif-2.1.0-rtm.5.json")).unwrap();
    // Its pattern for a language has a stray bracket, which makes the schema itself invalid.
    let schema = serde_json::from_str(&schema.replace("{2}]?$", "{2}$")).unwrap();
    let schema = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let mut sarif: Value = serde_json::from_str(&sarif).unwrap();
    schema.validate(&sarif).unwrap();
    let results = std::mem::replace(&mut sarif["runs"][0]["results"], json!([{ "level": "fatal" }]));
    assert!(!schema.is_valid(&sarif));
    let of = |rule: &str| results.as_array().unwrap().iter().find(|result| result["ruleId"] == rule).unwrap();
    let place = json!({ "artifactLocation": { "uri": "cofferdam.toml" }, "region": { "startLine": 2 } });
    assert_eq!(
        (&of("wildcard-host")["locations"][0]["physicalLocation"], &of("not-accepted")["level"]),
        (&place, &json!("error"))
    );
}

#[test]
fn each_role_has_a_graph_with_only_its_own_paths() {
    let workspace = Workspace::new(
        "[plugins.files]\nread = ['docs', 'out']\n[roles.a]\nallow = ['files_read', 'files_stat']\n\
         [roles.b]\nallow = ['files_read']\nplugins.files.read = ['out']",
    );
    let page = workspace.stdout(&["review", "--format", "html"]);
    let graphs: Vec<&str> = page.split("<svg").skip(1).map(|rest| rest.split("</svg>").next().unwrap()).collect();
    assert_eq!(graphs.iter().map(|graph| graph.contains("<title>docs<")).collect::<Vec<_>>(), [true, false]);
    assert!(graphs[0].contains("<title>files_read, files_stat<"));
}

/// The file, the line and the line's hash of the one result whose text has `part`.
fn place_in_sarif(workspace: &Workspace, part: &str) -> (String, u64, String) {
    let sarif: Value = serde_json::from_str(&workspace.stdout(&["review", "--format", "sarif"])).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let result = results.iter().find(|result| result["message"]["text"].as_str().unwrap().contains(part));
    let result = result.unwrap_or_else(|| panic!("no `{part}` in {sarif}"));
    let place = &result["locations"][0]["physicalLocation"];
    (
        place["artifactLocation"]["uri"].as_str().unwrap().into(),
        place["region"]["startLine"].as_u64().unwrap(),
        result["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().into(),
    )
}

#[test]
fn each_change_in_the_sarif_points_at_the_line_that_makes_it() {
    let workspace = Workspace::new("[plugins.files]\nread = ['docs']\n[roles.r]\nallow = ['files_read']");
    workspace.install("typed", "typed").stdout(&["accept"]);
    workspace.write("plugins/typed.toml", "description = 'Other.'").configure(
        "# Ours\napproval_expiry = '300d'\n[plugins.files]\nread = [\n  'docs',\n  'out',\n]\n\
         [roles.r]\nallow = [\n  'files_read',\n  'data_calc',\n  'files_nothing',\n]",
    );
    for (part, line) in
        [("approved up to", 2), ("can now read out", 6), ("call data_calc", 11), ("matches no tool", 12)]
    {
        let (file, found, _) = place_in_sarif(&workspace, part);
        assert_eq!((file.as_str(), found), ("cofferdam.toml", line), "{part}");
    }
    let (file, line, _) = place_in_sarif(&workspace, "has a new sidecar");
    assert_eq!(workspace.read(&file).lines().nth(line as usize - 1), Some("[plugins.typed]"));
}

#[test]
fn a_lines_hash_in_the_sarif_is_the_one_that_github_works_out() {
    // GitHub's upload action gives this for an empty file.
    let workspace = Workspace::new("");
    assert_eq!(place_in_sarif(&workspace, "rogue").2, "c129715d7a2bc9a3:1");
    let config = "[plugins.http]\nhttp = ['https://*']\n";
    let hash = |config: &str| {
        workspace.configure(config);
        place_in_sarif(&workspace, "Name each host").2
    };
    assert_eq!(hash(config), hash(&format!("# Moved\r\n{}", config.replace(" = ", "\t=").replace('\n', "\r\n"))));
    assert_ne!(hash(config), hash(&config.replace("['", "['GET ")));
}

#[test]
fn one_list_has_all_that_can_send_data_out_with_each_proxy_and_no_secret() {
    let workspace = Workspace::new(
        "[plugins.http]\nhttp = ['GET https://a.example/**', 'GET,POST https://b.example/**']\ntrusted = ['https://b.example/**']\n\
         private_network = true\nproxy = 'http://user:hunter2@proxy.example:3128'\n\
         [plugins.rogue]\nhttp = ['https://nobody-may-call.example/**']\n[plugins.js]\ncalls = ['http_fetch']\n\
         [roles.r]\nallow = ['http_*', 'js_run']\n\
         [upstreams.loose]\ncommand = ['true']\nconfine = false\n\
         [engine]\nmodel = 'anthropic/some'\n[serve]\nwebhook = 'https://chat.example/hooks/hunter2'",
    );
    let ways = workspace.json(&["review"])["egress"].take();
    let line = |way: &Value| {
        ["kind", "from", "to", "tools", "trusted"].map(|key| way[key].to_string()).join(" ").replace('"', "")
    };
    let expected = [
        "plugin http GET https://a.example/** [http_fetch,http_request,js_run] false",
        "plugin http GET,POST https://b.example/** [http_fetch,http_request,js_run] true",
        "upstream loose anywhere, since it is not confined [] false",
        "engine default the provider anthropic [] true",
        "webhook serve.webhook https://chat.example [] false",
    ];
    assert_eq!(Vec::from_iter(ways.as_array().unwrap().iter().map(line)), expected);
    assert_eq!(ways[0]["via"], "http://user@proxy.example:3128/");
    let shown = workspace.stdout(&["review"]);
    assert!(
        shown.contains("What can send data out")
            && shown.contains("proxy http://user@proxy.example")
            && !shown.contains("hunter2")
    );
}
