//! The console, in Chromium and by plain requests.

mod https;
mod in_browser;
mod index;

use super::*;
use crate::harness::OPERATOR_TOKEN;

/// Makes `cert.pem` and `key.pem` in `dir`, for 127.0.0.1.
fn make_certificate(workspace: &Workspace, dir: &str) {
    let mut make = workspace.program("openssl");
    make.args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=tests"]);
    make.args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]);
    assert!(
        make.args(["-out", &format!("{dir}/cert.pem"), "-keyout", &format!("{dir}/key.pem")])
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn a_form_needs_an_operators_login_its_proof_and_its_origin() {
    let workspace = Workspace::new(ROLES);
    let serving = Serving::start(&workspace);
    let (client, token) = (serving.operator(), workspace.token("second", &["--operator"]));
    let log_in = |token: &str| {
        let request = client.bare("POST", "/console/login").header("origin", serving.url.replace("http", "https"));
        request.body(format!("token={token}&next=//elsewhere.example")).send().unwrap()
    };
    for refused in ["guessed", &workspace.token("caller", &[])].map(log_in) {
        assert!(refused.status() == 401 && !refused.headers().contains_key("set-cookie"));
    }
    let session = || {
        let response = log_in(&token);
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.ends_with("HttpOnly; SameSite=Strict; Secure") && response.headers()["location"] == "/");
        let cookie = cookie.split(';').next().unwrap().to_owned();
        let page = client.bare("GET", "/").header("cookie", &cookie).send().unwrap();
        assert!(
            page.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'; style-src 'self';")
        );
        (cookie, page.text().unwrap().split("name=\"csrf\" value=\"").nth(1).unwrap()[..64].to_owned())
    };
    let ((cookie, proof), (other_cookie, other_proof)) = (session(), session());
    assert!(!workspace.state_holds(&cookie[20..]));
    let send = |path: &str, cookie: &str, proof: &str, origin: &str| {
        let request = client.bare("POST", path).header("cookie", cookie).header("origin", origin);
        request.body(format!("position=on&scope=all&reason=drill&csrf={proof}")).send().unwrap().status().as_u16()
    };
    let switch = |cookie: &str, proof: &str| send("/console/switch", cookie, proof, &serving.url);
    assert_eq!([switch("", &proof), switch(&cookie, ""), switch(&cookie, &other_proof)], [401, 403, 403]);
    assert_eq!(send("/console/switch", &cookie, &proof, "http://localhost:1"), 403);
    assert_eq!(client.bare("GET", "/killswitch").header("cookie", &cookie).send().unwrap().status(), 401);
    assert_eq!(client.get("/killswitch")["active"], false);
    assert_eq!((switch(&cookie, &proof), &client.get("/killswitch")["switches"][0]["actor"]), (303, &json!("second")));

    assert_eq!(
        [
            send("/console/logout", &cookie, &proof, &serving.url),
            switch(&cookie, &proof),
            switch(&other_cookie, &other_proof)
        ],
        [303, 401, 303]
    );
    workspace.stdout(&["tokens", "revoke", "second"]);
    assert_eq!(switch(&other_cookie, &other_proof), 401);
}

#[test]
fn every_page_reads_from_postgres_too() {
    let model = Model::script([Say::call("files_write", write("x"))]);
    let workspace = Workspace::shared(&format!("{ROLES}{}", model.engine("openai")), "30s");
    let serving = Serving::start(&workspace);
    let client = serving.operator();
    let run = client.post("/api/v1/runs", json!({ "task": "Go.", "wait": true }))["run"].as_str().unwrap().to_owned();
    client.post("/killswitch", json!({ "active": true, "reason": "drill" }));
    let approval = client.get("/api/v1/approvals")[0]["id"].as_str().unwrap().to_owned();
    let console = serving.console();
    for (path, part) in [
        ("/?range=30d", run.as_str()),
        ("/console/runs", "1 waiting"),
        (&format!("/console/runs/{run}"), "files_write"),
        (&format!("/console/approvals/{approval}"), "Your token asked for this"),
        ("/console/switch", "History"),
    ] {
        let page = console.page(path);
        assert!(page.contains(part), "{path}: {page}");
    }
}

#[test]
fn a_run_shows_a_lapse_a_redo_and_a_script_that_was_killed_as_they_are() {
    let config = format!(
        "approval_expiry = '1s'\n{ROLES}[roles.free]\nallow = ['*']\n[plugins.js]\ncalls = ['*']\nlimits.time = '1h'"
    );
    let workspace = Workspace::new(&config);
    let serving = Serving::start(&workspace);
    let (console, free) = (serving.console(), ["--role", "free"]);
    let write = |run: &str, name: &str, flags: &[&str]| {
        workspace
            .run(&[&["call", "files_write", &format!("path=out/{name}"), "content=x", "--run", run], flags].concat())
    };
    write("lapsed", "a", &[]).pending();
    eventually(|| console.page("/console/calls?run=lapsed").contains("approval_expired"));

    ["b", "c"].iter().for_each(|name| _ = write("redone", name, &free).ok());
    let first = workspace.run(&["undo", "redone", "out/b"]);
    workspace.run(&["undo", "redone"]).ok();
    workspace.run(&["undo", first.field("run")]).ok();
    let page = console.page("/console/runs/redone");
    let marks = page.split_once("What happened").unwrap().1.split("class=\"badge ").skip(1);
    let marks = Vec::from_iter(marks.map(|badge| badge.split(['>', '<']).nth(1).unwrap()));
    assert_eq!(marks, ["ok", "committed", "ok", "undone", "ok", "redone", "ok"]);

    let code = "code=await tools.files_write({path: 'out/d', content: ''}); while (true) {}";
    let mut script = workspace.start(&["call", "js_run", code, "--run", "killed", "--role", "free"]);
    eventually(|| console.page("/console/runs/killed").contains("out/d"));
    script.kill().and_then(|()| script.wait()).unwrap();
    let page = console.page("/console/runs/killed");
    assert!(
        ["A script that has not ended", "js_run", ">unfinished<", ">staged<"].iter().all(|part| page.contains(part)),
        "{page}"
    );
}

#[test]
fn the_answer_to_a_question_of_a_flow_that_no_server_drives_says_how_to_go_on() {
    let workspace = Workspace::new("");
    let asked = workspace
        .write("ask.toml", "[steps.a]\nhuman = 'Pay the invoice?'")
        .run(&["flow", "run", "ask.toml", "--run", "r"]);
    let (serving, path) = (Serving::start(&workspace), format!("/console/approvals/{}", asked.pending()));
    let console = serving.console();
    assert!(console.page("/console/approvals").contains("Question: Pay the invoice?"));
    assert_eq!(console.send(&path, "decision=approve"), 303);
    assert!(console.page(&path).contains("Already approved by operator"));
    let run = console.page("/console/runs/r");
    assert!(run.contains("not resumed") && run.contains("cofferdam flow resume r"), "{run}");
    workspace
        .run(&["approvals", "deny", &asked.pending()])
        .is("denied", "approval_used")
        .says("already approved by operator");
}

#[test]
fn a_flow_names_the_step_of_each_call_and_what_a_step_lacks() {
    let workspace = Workspace::new("[plugins.files]\nread = ['docs']");
    let flow = "[steps.a]\ntool = 'files_read'\nargs.path = '${item}'\neach = ['docs/a.txt', 'docs/none']\non_failure = 'missing'";
    workspace.write("flow.toml", flow).run(&["flow", "run", "flow.toml", "--run", "r"]);
    let page = Serving::start(&workspace).console().page("/console/runs/r");
    assert!(["step a[1]", ">lacks 1<", "Its output lacks"].iter().all(|part| page.contains(part)), "{page}");
}

#[test]
fn a_secret_in_the_reason_for_a_switch_reaches_no_alert_and_an_alert_names_a_narrow_scope() {
    let (webhook, secret) = (Server::start(), "a-secret-that-has-leaked");
    let config = format!(
        "[serve]\nwebhook = '{}'\n[plugins.http]\nhttp = ['https://api.example']\n\
         secrets.KEY = {{ host = 'api.example', header = 'Authorization' }}",
        webhook.url("/")
    );
    let workspace = Workspace::new(&config).with_env("KEY", secret);
    let serving = Serving::start(&workspace);
    let console = serving.console();
    assert_eq!(console.send("/console/switch", &format!("position=on&scope=plugin:http&reason={secret}")), 303);
    assert!(console.page("/console/switch").contains("[secret:KEY]") && !workspace.state_holds(secret));
    webhook.await_requests(1);
    workspace.stdout(&["kill", "on", "--reason", secret]);
    webhook.await_requests(2);
    let alerts = super::alarms::alerts(&webhook);
    assert_eq!([&alerts[0]["reason"], &alerts[1]["reason"]], ["[secret:KEY]"; 2]);
    assert_eq!(alerts[0]["text"], "Cofferdam: The kill switch is on for plugin:http.");
}
