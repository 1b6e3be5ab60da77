//! `cofferdam serve` on a free port, and its callers. Each reply of the API is checked against its OpenAPI description.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::LazyLock;

use reqwest::blocking::{Client as Http, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Client, Reply, Workspace, eventually, repository};

pub const OPERATOR_TOKEN: &str = "the-operator's-own-token";

pub static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let text = std::fs::read_to_string(repository().join("host/server/src/api/openapi.yaml"));
    yaml_serde::from_str(&text.unwrap()).unwrap()
});

pub struct Serving {
    pub child: Child,
    pub url: String,
    /// The token that it printed.
    pub printed: Option<String>,
}

/// The holder of a token.
#[derive(Clone)]
pub struct Holder {
    http: Http,
    url: String,
    pub token: String,
}

/// The operator, logged in to the console with no browser.
pub struct Console {
    operator: Holder,
    cookie: String,
}

impl Console {
    /// A page as it is at once.
    pub fn get(&self, path: &str) -> String {
        self.operator.bare("GET", path).header("cookie", &self.cookie).send().unwrap().text().unwrap()
    }

    /// A page, once the index lacks no event.
    pub fn page(&self, path: &str) -> String {
        let mut page = String::new();
        eventually(|| {
            page = self.get(path);
            !page.contains("Lists and figures are incomplete")
        });
        page
    }

    /// Sends the form of the page at `path` with these fields, and gives the status code.
    pub fn send(&self, path: &str, fields: &str) -> u16 {
        let proof = self.get(path).split("name=\"csrf\" value=\"").nth(1).unwrap()[..64].to_owned();
        let form = self.operator.bare("POST", path).header("cookie", &self.cookie);
        form.body(format!("{fields}&csrf={proof}")).send().unwrap().status().as_u16()
    }
}

impl Serving {
    pub fn start(workspace: &Workspace) -> Self {
        Self::with(workspace, Some(OPERATOR_TOKEN), &[])
    }

    pub fn with(workspace: &Workspace, token: Option<&str>, args: &[&str]) -> Self {
        let mut command = workspace.command(&[&["serve", "--listen", "127.0.0.1:0", "--json"], args].concat());
        command.env_remove("COFFERDAM_TOKEN").envs(token.map(|token| ("COFFERDAM_TOKEN", token)));
        let log = std::fs::File::options().create(true).append(true).open(workspace.path("../serve.log")).unwrap();
        let (mut child, mut line) = (command.stderr(log).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let said: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line}{}", workspace.read("../serve.log")));
        Self {
            child,
            url: said["url"].as_str().unwrap_or_else(|| panic!("{line}")).into(),
            printed: said["token"].as_str().map(Into::into),
        }
    }

    pub fn holder(&self, token: &str) -> Holder {
        cofferdam_internal_http::choose_tls_provider();
        let http = Http::builder().no_proxy().timeout(None).redirect(reqwest::redirect::Policy::none()).build();
        Holder { http: http.unwrap(), url: self.url.clone(), token: token.into() }
    }

    pub fn operator(&self) -> Holder {
        self.holder(OPERATOR_TOKEN)
    }

    pub fn console(&self) -> Console {
        let operator = self.operator();
        let login = operator.bare("POST", "/console/login").body(format!("token={OPERATOR_TOKEN}")).send().unwrap();
        let cookie = login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        Console { operator, cookie }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Workspace {
    /// Adds a token, and returns its secret.
    pub fn token(&self, name: &str, flags: &[&str]) -> String {
        self.stdout(&[&["tokens", "add", name], flags].concat()).trim().into()
    }
}

#[track_caller]
fn check_described(method: &str, path: &str, code: u16, body: &Value) {
    let steps = |path: &str| Vec::from_iter(path.split('?').next().unwrap().split('/').map(str::to_owned));
    let fits = |template: &&String| {
        let (template, path) = (steps(template), steps(path));
        template.len() == path.len()
            && template.iter().zip(path).all(|(step, given)| step.starts_with('{') || *step == given)
    };
    let template = DESCRIPTION["paths"].as_object().unwrap().keys().find(fits).unwrap();
    let responses = &DESCRIPTION["paths"][template][method.to_lowercase()]["responses"];
    let mut response = responses.get(code.to_string()).or(responses.get("default").filter(|_| code >= 400));
    if let Some(place) = response.and_then(|response| response["$ref"].as_str()) {
        response = DESCRIPTION.pointer(&place[1..]);
    }
    let mut schema = response.unwrap_or_else(|| panic!("{method} {path} has no {code}"))["content"]["application/json"]
        ["schema"]
        .clone();
    schema["components"] = DESCRIPTION["components"].clone();
    jsonschema::validate(&schema, body).unwrap_or_else(|fault| panic!("{method} {path}: {fault} in {body}"));
}

impl Holder {
    /// Opens a connection, and sends nothing.
    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(self.url.trim_start_matches("http://")).unwrap()
    }

    /// Sends a call on a connection of its own, and leaves the reply unread.
    pub fn begin(&self, tool: &str, arguments: Value) -> TcpStream {
        let (mut stream, body) = (self.connect(), json!({ "tool": tool, "arguments": arguments }).to_string());
        let head = format!("host: localhost\r\nauthorization: Bearer {}\r\ncontent-length: {}", self.token, body.len());
        let request = format!("POST /api/v1/calls HTTP/1.1\r\n{head}\r\nconnection: close\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// With no token.
    pub fn bare(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.bare(method, path).bearer_auth(&self.token)
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let response = self.request(method, path).body(body.to_string()).send().unwrap();
        let (code, body) = (response.status().as_u16(), serde_json::from_str(&response.text().unwrap()).unwrap());
        check_described(method, path, code, &body);
        (code, body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (code, body) = self.send("GET", path, "");
        assert_eq!(code, 200, "{body}");
        body
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let (code, body) = self.send("POST", path, body);
        assert!(matches!(code, 200 | 202), "{code} {body}");
        body
    }

    /// A request that must be refused with this code and reason.
    #[track_caller]
    pub fn refused(&self, method: &str, path: &str, body: impl ToString, expected: (u16, &str)) -> Reply {
        let (code, body) = self.send(method, path, body);
        assert_eq!((code, body["reason"].as_str().unwrap_or_default()), expected, "{body}");
        Reply(body)
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Reply {
        Reply(self.post("/api/v1/calls", json!({ "tool": tool, "arguments": arguments })))
    }

    #[track_caller]
    pub fn echo(&self) -> Reply {
        self.call("rogue_echo", json!({ "text": "" }))
    }

    /// A request of the stateless revision, and its reply.
    #[track_caller]
    pub fn mcp(&self, id: u64, method: &str, mut params: Value) -> Value {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "tests", "version": "0" },
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
        });
        let request = self.request("POST", "/mcp").header("content-type", "application/json");
        let request = request.header("accept", "application/json, text/event-stream").header("mcp-method", method);
        let request =
            params["name"].as_str().into_iter().fold(request, |request, name| request.header("mcp-name", name));
        let body = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let text =
            request.header("mcp-protocol-version", "2026-07-28").body(body.to_string()).send().unwrap().text().unwrap();
        let reply: Value = serde_json::from_str(&text).unwrap_or_else(|_| panic!("no JSON: {text}"));
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    /// A request of the revision 2025-03-26, which has no header of its own. Gives the status code and the body.
    pub fn old_mcp(&self, body: &Value) -> (u16, String) {
        let request = self.request("POST", "/mcp").header("content-type", "application/json");
        let request = request.header("accept", "application/json, text/event-stream");
        let response = request.body(body.to_string()).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    #[track_caller]
    pub fn mcp_call(&self, tool: &str, arguments: Value) -> Reply {
        Client::outcome(&self.mcp(1, "tools/call", json!({ "name": tool, "arguments": arguments })))
    }

    /// Has `id` echoed over MCP, and checks that the reply is this request's own.
    #[track_caller]
    pub fn echo_id(&self, id: u64) {
        let params = json!({ "name": "rogue_echo", "arguments": { "text": id.to_string() } });
        assert_eq!(Client::outcome(&self.mcp(id, "tools/call", params)).ok(), id.to_string());
    }

    /// The result of a run, once it is in `state`.
    #[track_caller]
    pub fn once(&self, run: &Value, state: &str) -> Reply {
        let path = format!("/api/v1/runs/{}", run["run"].as_str().unwrap());
        let mut seen = Value::Null;
        eventually(|| {
            seen = self.send("GET", &path, "").1;
            seen["state"] == state
        });
        Reply(seen["result"].take())
    }

    /// The value of one series, or 0.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.request("GET", "/metrics").send().unwrap().text().unwrap();
        let value =
            text.lines().find_map(|line| line.strip_prefix("cofferdam_")?.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }
}
