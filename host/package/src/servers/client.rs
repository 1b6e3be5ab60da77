//! Reads the lists of servers that MCP clients keep. Their formats differ in little but the names of keys.

use std::path::{Path, PathBuf};

use cofferdam_internal_text::decode;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{ClientFault, Error, Result};
use crate::installed;

/// Claude Code keeps its history in the same file.
const MAX_BYTES: u64 = 64 << 20;
/// Claude Desktop, Claude Code and Cursor; VS Code's `mcp.json`, its settings and its workspaces; Codex.
const PLACES: [&str; 5] = ["/mcpServers", "/servers", "/mcp/servers", "/settings/mcp/servers", "/mcp_servers"];

/// One server, as a client has it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Server {
    #[serde(rename = "type")]
    pub(super) transport: String,
    pub(super) command: Option<String>,
    pub(super) args: Vec<Value>,
    pub(super) env: Map<String, Value>,
    /// Variables that Codex passes on, by name.
    pub(super) env_vars: Vec<String>,
    #[serde(rename = "envFile")]
    pub(super) env_file: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) url: Option<String>,
    #[serde(alias = "http_headers")]
    pub(super) headers: Map<String, Value>,
    /// Headers, each with the name of the variable that holds it.
    pub(super) env_http_headers: Map<String, Value>,
    pub(super) bearer_token_env_var: Option<String>,
    pub(super) enabled: Option<bool>,
    pub(super) disabled: bool,
    pub(super) enabled_tools: Option<Vec<String>>,
    pub(super) disabled_tools: Vec<String>,
    pub(super) tool_timeout_sec: Option<f64>,
    #[serde(flatten)]
    pub(super) others: Map<String, Value>,
}

pub(super) struct ClientFile {
    /// By name. The error is for an entry of the wrong shape, and quotes no value.
    pub(super) servers: Vec<(String, std::result::Result<Server, String>)>,
    /// What `${workspaceFolder}` stands for.
    pub(super) folder: PathBuf,
    /// The directories other than the workspace for which Claude Code has servers.
    pub(super) other_projects: Vec<String>,
}

/// A string, or a number or a switch as it is written.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn parse(path: &Path, bytes: &[u8]) -> std::result::Result<Value, ClientFault> {
    let text = decode(bytes).ok_or(ClientFault::NotText)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            ClientFault::Toml { why: error.message().into(), line: before.matches('\n').count() + 1 }
        });
    }
    jsonc_parser::parse_to_serde_value(&text, &jsonc_parser::ParseOptions::default()).map_err(ClientFault::Json)
}

fn server(entry: &Value) -> std::result::Result<Server, String> {
    let mut keys = entry.as_object().ok_or("it is no table of keys")?.clone();
    keys.retain(|_, value| !value.is_null());
    let is_wrong = |(key, value): &(&String, &Value)| Server::deserialize(serde_json::json!({ *key: value })).is_err();
    match keys.iter().find(is_wrong) {
        Some((key, _)) => Err(format!("its `{key}` has the wrong type")),
        None => Server::deserialize(Value::from(keys)).map_err(|_| "it names its headers twice".into()),
    }
}

impl ClientFile {
    /// Of Claude Code's projects, only the one in `base` counts.
    pub(super) fn read(path: &Path, base: &Path) -> Result<Self> {
        let fault = |why| Error::ClientFile { path: path.into(), why };
        let bytes = installed::read(path, MAX_BYTES)?.ok_or_else(|| fault(ClientFault::TooLarge))?;
        let root = parse(path, &bytes).map_err(fault)?;
        let mut entries = Map::new();
        entries.extend(PLACES.iter().filter_map(|place| root.pointer(place)?.as_object().cloned()).flatten());
        let mut other_projects = Vec::new();
        for (dir, project) in root["projects"].as_object().into_iter().flatten() {
            match project["mcpServers"].as_object().filter(|servers| !servers.is_empty()) {
                Some(servers) if Path::new(dir).canonicalize().is_ok_and(|dir| dir == base) => {
                    entries.extend(servers.clone())
                }
                Some(_) => other_projects.push(dir.clone()),
                None => {}
            }
        }
        if entries.is_empty() {
            let hint = other_projects.first().map(|dir| format!(" for this directory; run the import in {dir}"));
            return Err(fault(ClientFault::NoServers(hint.unwrap_or_default())));
        }
        let dir = path.canonicalize().ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_default();
        let is_of_project = [".vscode", ".cursor"].iter().any(|name| dir.ends_with(name));
        let project = dir.parent().filter(|above| is_of_project && std::env::home_dir().as_deref() != Some(above));
        let servers = entries.iter().map(|(name, entry)| (name.clone(), server(entry))).collect();
        Ok(Self { servers, folder: project.unwrap_or(base).into(), other_projects })
    }
}
