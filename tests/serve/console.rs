//! The console, in Chromium and by plain requests.

use super::*;
use crate::harness::{OPERATOR_TOKEN, guests, repository};

const MARKUP: &str = "</pre><img src=x onerror=alert(1)><script>alert(2)</script><h1 id=injected>\u{202e}";

#[test]
fn a_browser_approves_a_diff_and_flips_the_switch_and_markup_stays_text() {
    let model = Model::script([
        Say::call("rogue_echo", json!({ "text": MARKUP })),
        Say::call("files_write", write(MARKUP)),
        Say::text(MARKUP),
    ]);
    let workspace = Workspace::new(&format!("{ROLES}{}price = {{ input = 10, output = 10 }}", model.engine("openai")));
    let serving = Serving::start(&workspace);
    let caller = serving.holder(&workspace.token("caller", &[]));
    let run = caller.post("/api/v1/runs", json!({ "task": MARKUP, "wait": true }));
    caller.call(MARKUP, json!({})).is("invalid", "unknown_tool");

    let mut browser = workspace.program("node");
    browser.arg(repository().join("tests/serve/browser.cjs")).env("NODE_PATH", guests().join("clients/node_modules"));
    let output = browser.args([&serving.url, OPERATOR_TOKEN, run["run"].as_str().unwrap(), MARKUP]).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_eq!((workspace.read("out/note.txt"), caller.once(&run, "ended").ok()), (MARKUP.into(), json!(MARKUP)));
    assert_eq!(workspace.events(&["--kind", "approval"])[1]["payload"]["note"], "read it");
    let switched = workspace.events(&["--kind", "kill"]);
    assert_eq!([&switched[0]["payload"]["note"], &switched[1]["reason"]], [MARKUP, "off"]);
    assert!(switched[0]["payload"]["expires"].is_string());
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
    let login = client.bare("POST", "/console/login").body(format!("token={OPERATOR_TOKEN}")).send().unwrap();
    let cookie = login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    for (path, part) in [
        ("/?range=30d", run.as_str()),
        ("/console/runs", "pending"),
        (&format!("/console/runs/{run}"), "files_write"),
        ("/console/approvals", "Your token asked for this"),
        ("/console/switch", "History"),
    ] {
        let page = client.bare("GET", path).header("cookie", cookie).send().unwrap().text().unwrap();
        assert!(page.contains(part), "{path}: {page}");
    }
}
