//! `[upstreams.NAME]`. Each becomes an [`Upstream`] and an entry like a plugin's, so that its grant, its deny rules, its
//! labels and its secrets are read as any other's are.

use std::collections::BTreeMap;

use cofferdam_internal_grant::{Confinement, Endpoint, FixedHeaders, UrlRule, normalise_url};
use cofferdam_internal_policy::matches_wildcards;
use cofferdam_internal_text::Size;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use url::{Host, Position, Url};

use super::entry::{Limits, Plugin, Secret, Text};
use super::proxy::Proxy;
use crate::shared::Address;
use crate::source::{ConfigError, Source};

/// Runtimes reserve far more than they use, and what is reserved counts.
const LOCAL_MEMORY: u64 = 2 << 30;

/// One table of `[upstreams]`: a server or an API whose tools take the same path as a plugin's.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Upstream")]
pub(super) struct Written {
    /// If false, it is neither started nor listed. Its deny rules and labels still hold.
    #[schemars(extend("default" = true))]
    enabled: Option<bool>,
    /// An MCP server over streamable HTTP, or with `openapi` what the paths of that API start from.
    #[schemars(with = "Option<String>")]
    url: Option<Text>,
    /// A local MCP server over stdio: the program and its arguments. "${NAME}" stands for a variable in `secret_env`.
    command: Option<Vec<String>>,
    /// A file that describes an API in OpenAPI 3.0 or 3.1. Each operation is a tool.
    openapi: Option<String>,
    /// For a local server: "landlock" is weaker and has direct writes, and false is no confinement at all.
    #[schemars(with = "Option<Confine>", extend("default" = true))]
    confine: Option<Spanned<Confine>>,
    /// Patterns of the tools to offer, by the upstream's own names. All, if left out.
    #[schemars(with = "Option<Vec<String>>")]
    tools: Option<Vec<Text>>,
    /// Patterns of the tools that change nothing. If left out, these are an API's GET and HEAD, and none of a server's.
    #[schemars(with = "Option<Vec<String>>")]
    read_only: Option<Vec<Text>>,
    /// Labels on the results of its tools.
    results: Results,
    /// Whether it may be sent private data, and none of its results is untrusted.
    trusted: bool,
    /// For a local server: directories or files to read.
    #[schemars(with = "Vec<String>")]
    read: Vec<Text>,
    /// For a local server: directories or files to read and write.
    #[schemars(with = "Vec<String>")]
    write: Vec<Text>,
    /// Gitignore patterns that are closed to every plugin and upstream. Here `!` lifts a pattern for this one alone.
    #[schemars(with = "Vec<String>")]
    deny: Vec<Text>,
    /// For a local server: URL rules. One for HTTPS names a whole host, as `* https://api.example.com` does.
    #[schemars(with = "Vec<String>")]
    http: Vec<Text>,
    /// Whether a name may lead to a private address.
    private_network: bool,
    /// With `url`: a proxy for all requests. Its URL may hold a login.
    #[schemars(with = "Option<Address>")]
    proxy: Option<Spanned<Proxy>>,
    /// With `url`: credentials that the host adds to requests, by the variable that holds each.
    #[schemars(with = "BTreeMap<String, Secret>")]
    secrets: BTreeMap<Text, Secret>,
    /// With `url`: headers that each request carries. One that is a secret goes under `secrets`.
    #[schemars(with = "BTreeMap<String, String>")]
    headers: FixedHeaders,
    /// For a local server: variables of the host that it may read. Their values are masked like secrets.
    #[schemars(with = "Vec<String>")]
    secret_env: Vec<Text>,
    /// For a local server: its other variables.
    env: BTreeMap<String, String>,
    /// The bounds of each call. A local server's `memory` is "2GiB" unless it is set.
    limits: Limits,
    /// Paths and URLs whose data is private.
    #[schemars(with = "Vec<String>")]
    private: Vec<Text>,
    /// Paths and URLs whose content is untrusted.
    #[schemars(with = "Vec<String>")]
    untrusted: Vec<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`confine` is true, false or \"landlock\"")]
#[schemars(inline)]
enum Confine {
    Whether(bool),
    Tier(Tier),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Tier {
    Landlock,
}

/// Patterns of an upstream's tools, by the labels of their results.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct Results {
    /// Patterns of the tools whose results are private.
    #[schemars(with = "Vec<String>")]
    pub private: Vec<Text>,
    /// Patterns of the tools whose results no stranger can write.
    #[schemars(with = "Vec<String>")]
    pub trusted: Vec<Text>,
}

/// What the operator says of an upstream, besides its grant.
#[derive(Clone, Serialize)]
pub struct Upstream {
    /// Where its tools run.
    pub endpoint: Endpoint,
    /// Patterns of the tools to offer. `None` is all.
    pub tools: Option<Vec<Text>>,
    /// Patterns of the tools that change nothing.
    pub read_only: Option<Vec<Text>>,
    /// The labels of results.
    pub results: Results,
    /// Whether it may be sent private data, and none of its results is untrusted.
    pub trusted: bool,
}

impl Upstream {
    /// Whether one of `patterns` stands for a tool that has these names.
    pub fn matches(patterns: &[Text], names: [&str; 2]) -> bool {
        patterns.iter().any(|pattern| names.iter().any(|name| matches_wildcards(pattern.get_ref(), name)))
    }
}

/// Refuses a rule that a local server's requests cannot be held to.
pub(super) fn check_tunnel(text: &str) -> Result<(), String> {
    let rule = UrlRule::parse(text).map_err(|why| why.to_string())?;
    match rule.whole_tunnel() {
        Some(whole) => Err(format!(
            "the methods and paths of a local server's HTTPS requests are encrypted, so this rule cannot be enforced; to allow all of them, write \"{whole}\""
        )),
        None => Ok(()),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

impl Written {
    pub(super) fn read(self, source: &Source, name: &Text) -> Result<(Upstream, Plugin), ConfigError> {
        let endpoint = self.endpoint(source, name)?;
        if let Some((key, why)) = self.key_without_effect(&endpoint) {
            return Err(source.error(name, format!("`{key}` cannot be enforced {why}")));
        }
        source.each(&self.http, check_tunnel)?;
        let is_renamed = |path: &str| {
            if path.contains("::") {
                Err("a server sees each path under its own name; remove `::` and what follows")
            } else {
                Ok(())
            }
        };
        source.each(self.read.iter().chain(&self.write), is_renamed)?;
        let Self { enabled, tools, read_only, results, trusted, read, write, deny, mut http, mut limits, .. } = self;
        match (&endpoint, self.url) {
            (Endpoint::Remote { url, .. }, Some(text)) => {
                http.push(Spanned::new(text.span(), format!("* {}", &url[..Position::AfterPath])))
            }
            (Endpoint::OpenApi { url, .. }, Some(text)) => {
                http.push(Spanned::new(
                    text.span(),
                    format!("* {}/**", url[..Position::AfterPath].trim_end_matches('/')),
                ));
            }
            _ => _ = limits.memory.get_or_insert(Spanned::new(0..0, Size(LOCAL_MEMORY))),
        }
        let url_of = |rule: &Text| {
            Spanned::new(rule.span(), rule.get_ref().split_whitespace().last().unwrap_or_default().into())
        };
        let entry = Plugin {
            is_upstream: true,
            trusted: if trusted { http.iter().map(url_of).collect() } else { Vec::new() },
            private_network: self.private_network,
            proxy: self.proxy,
            secrets: self.secrets,
            secret_env: self.secret_env,
            env: self.env,
            private: self.private,
            untrusted: self.untrusted,
            enabled,
            read,
            write,
            deny,
            http,
            limits,
            ..Plugin::default()
        };
        Ok((Upstream { endpoint, tools, read_only, results, trusted }, entry))
    }

    fn endpoint(&self, source: &Source, name: &Text) -> Result<Endpoint, ConfigError> {
        let confinement = match self.confine.as_ref().map(Spanned::get_ref) {
            None | Some(Confine::Whether(true)) => Confinement::Namespaces,
            Some(Confine::Tier(Tier::Landlock)) => Confinement::Landlock,
            Some(Confine::Whether(false)) => Confinement::None,
        };
        let url = self.url.as_ref().map(|text| self.check_url(source, text)).transpose()?;
        match (url, &self.command, &self.openapi) {
            (Some(url), None, None) => Ok(Endpoint::Remote { url, headers: self.headers.clone() }),
            (Some(url), None, Some(file)) => {
                Ok(Endpoint::OpenApi { file: file.clone(), url, headers: self.headers.clone() })
            }
            (None, Some(command), None) if !command.is_empty() => {
                Ok(Endpoint::Local { command: command.clone(), confinement })
            }
            (None, None, Some(_)) => {
                Err(source
                    .error(name, "an API needs a `url` too, since its description does not decide where requests go"))
            }
            _ => Err(source.error(
                name,
                "an upstream has either a `command` with at least a program, or a `url`, or `openapi` and a `url`",
            )),
        }
    }

    fn check_url(&self, source: &Source, text: &Text) -> Result<Url, ConfigError> {
        let url = normalise_url(text.get_ref().trim()).map_err(|why| source.error(text, why))?;
        if url.path().contains('*') || url.path().contains("%7B") {
            return Err(source.error(text, "this is one URL, and no pattern or template; fill it in"));
        }
        let is_in_the_clear = url.scheme() == "http" && !is_loopback(&url);
        if is_in_the_clear && !(self.private_network && self.secrets.is_empty()) {
            let why = "plain http can be read and changed on the way; use https, or for a server in your own network that takes no secret, add `private_network = true`";
            return Err(source.error(text, why));
        }
        let is_for_url = |secret: &Secret| secret.hosts().iter().any(|rule| rule.matches("POST", &url));
        match self.secrets.iter().find(|(_, secret)| !is_for_url(secret)) {
            Some((name, _)) => Err(source
                .error(name, format!("this secret would never be sent; set its `host` to \"{}\"", url.authority()))),
            None => Ok(url),
        }
    }

    /// A key that is set and that this kind of upstream cannot be held to, with why.
    fn key_without_effect(&self, endpoint: &Endpoint) -> Option<(&'static str, &'static str)> {
        let Limits { memory, disk, handles, calls, .. } = &self.limits;
        if calls.is_some() {
            return Some(("limits.calls", "only a plugin calls other tools"));
        }
        let of_files = [("read", !self.read.is_empty()), ("write", !self.write.is_empty())];
        let of_network = [("http", !self.http.is_empty()), ("limits.disk", disk.is_some())];
        let of_process = [
            ("confine", self.confine.is_some()),
            ("env", !self.env.is_empty()),
            ("secret_env", !self.secret_env.is_empty()),
            ("limits.memory", memory.is_some()),
            ("limits.handles", handles.is_some()),
        ];
        let of_requests = [
            ("secrets", !self.secrets.is_empty()),
            ("proxy", self.proxy.is_some()),
            ("headers", !self.headers.is_empty()),
        ];
        let first = |lists: &[&[(&'static str, bool)]], why| {
            lists.concat().into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| (key, why))
        };
        match endpoint.confinement() {
            None => first(&[&of_files, &of_network, &of_process], "for an upstream that runs elsewhere; remove it"),
            Some(Confinement::Namespaces) => None,
            Some(Confinement::Landlock) => first(&[&of_network], "with `confine = \"landlock\"`; remove one of them"),
            Some(Confinement::None) => first(&[&of_files, &of_network], "with `confine = false`; remove one of them"),
        }
        .or_else(|| {
            let why =
                "for a local server, which makes its own requests; remove it. A key that it needs goes in `secret_env`";
            endpoint.confinement().and_then(|_| first(&[&of_requests], why))
        })
    }
}
