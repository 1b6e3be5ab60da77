//! `--tls-cert`, `--tls-key` and `--behind-proxy`.

use std::io::{BufRead, BufReader};

use super::*;

#[test]
fn with_a_certificate_it_speaks_only_https_and_no_plugin_can_read_the_key() {
    let workspace = Workspace::new("[plugins.files]\nread = ['docs']\ndeny = ['!*.pem']");
    make_certificate(&workspace, "docs");
    let serving =
        Serving::with(&workspace, Some(OPERATOR_TOKEN), &["--tls-cert", "docs/cert.pem", "--tls-key", "docs/key.pem"]);
    let (plain, root) =
        (serving.operator(), reqwest::Certificate::from_pem(workspace.read("docs/cert.pem").as_bytes()));
    // A client that never begins its handshake holds up no other.
    let _silent = std::net::TcpStream::connect(serving.url.strip_prefix("https://").unwrap()).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.tls_certs_only([root.unwrap()]).build().unwrap();
    let post = |path: &str, body: String| {
        client.post(format!("{}{path}", serving.url)).bearer_auth(OPERATOR_TOKEN).body(body).send().unwrap()
    };
    let read = |path: &str| {
        let call = json!({ "tool": "files_read", "arguments": { "path": path } });
        Reply(serde_json::from_str(&post("/api/v1/calls", call.to_string()).text().unwrap()).unwrap())
    };
    assert_eq!(read("docs/cert.pem").ok(), workspace.read("docs/cert.pem"));
    read("docs/key.pem").is("denied", "protected");
    assert!(
        post("/console/login", format!("token={OPERATOR_TOKEN}")).headers()["set-cookie"]
            .to_str()
            .unwrap()
            .ends_with("; Secure")
    );
    assert!(plain.bare("GET", "/healthz").send().is_err(), "a client that does not trust the certificate");
    assert!(client.get(serving.url.replace("https", "http")).send().is_err());
}

#[test]
fn off_loopback_plain_http_needs_behind_proxy_and_bad_files_are_named() {
    let workspace = Workspace::new("");
    ["docs", "out"].iter().for_each(|dir| make_certificate(&workspace, dir));
    let serve = |args: &[&str]| {
        workspace.command(&[&["serve", "--json", "--listen", "0.0.0.0:0"], args].concat()).spawn().unwrap()
    };
    let refused = |args: &[&str], why: &str| _ = Reply::of(serve(args)).is("invalid", "usage").says(why);
    refused(&[], "--behind-proxy");
    refused(&["--tls-cert", "docs/cert.pem"], "--tls-key");
    refused(&["--tls-cert", "docs/a.txt", "--tls-key", "docs/key.pem"], "no certificate can be read from docs/a.txt");
    refused(&["--tls-cert", "docs/cert.pem", "--tls-key", "docs/none"], "no private key can be read from docs/none");
    refused(&["--tls-cert", "docs/cert.pem", "--tls-key", "out/key.pem"], "cannot be used together");
    for (args, scheme) in
        [(&["--behind-proxy"][..], "http"), (&["--tls-cert", "docs/cert.pem", "--tls-key", "docs/key.pem"], "https")]
    {
        let (mut child, mut line) = (serve(args), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(line.contains(&format!("\"{scheme}://0.0.0.0:")), "{line}");
    }
}

#[test]
fn the_link_in_an_alert_starts_with_the_url_or_else_the_first_host() {
    for (key, start) in [
        ("url = 'https://ops.example:8443'\nhosts = ['a.example']", "https://ops.example:8443"),
        ("hosts = ['a.example']", "https://a.example"),
    ] {
        let webhook = Server::start();
        let workspace = Workspace::new(&format!("{ROLES}[serve]\nwebhook = '{}'\n{key}", webhook.url("/")));
        let serving = Serving::start(&workspace);
        let id = serving.operator().call("files_write", write("x")).pending();
        webhook.await_requests(1);
        assert_eq!(super::super::alarms::alerts(&webhook)[0]["url"], format!("{start}/console/approvals/{id}"));
        assert_eq!(
            serving.operator().bare("GET", "/healthz").header("host", &start[8..]).send().unwrap().status(),
            200
        );
    }
    Workspace::new("[serve]\nurl = 'https://ops.example/console'")
        .run(&["serve"])
        .is("invalid", "config")
        .says("with no path");
}
