//! `[plugins.NAME]` as it is written. An upstream's grant takes this form too.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use cofferdam_internal_grant::{self as grant, Carrier, SecretError, UrlRule};
use cofferdam_internal_text::{Size, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::proxy::Proxy;
use crate::shared::Address;

pub(super) type Text = Spanned<String>;

/// One table of `[plugins]`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Plugin {
    /// If false, the plugin is neither compiled nor listed. Its deny rules and labels still hold.
    // Stored approvals are bound to this table as it is serialised, so a key that is not set stays out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = true))]
    pub(super) enabled: Option<bool>,
    /// "sha256:HEX": the only file that may run under this name.
    #[schemars(with = "Option<String>")]
    pub digest: Option<Text>,
    /// The file of a cosign public key. Only code with its signature is added or run under this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub signer: Option<Text>,
    /// Directories or files to read. "HOST::GUEST" renames.
    #[schemars(with = "Vec<String>")]
    pub read: Vec<Text>,
    /// Directories or files to read and write.
    #[schemars(with = "Vec<String>")]
    pub write: Vec<Text>,
    /// Whether its tools keep files between calls in `/state`, which no other plugin sees.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub state: bool,
    /// Gitignore patterns that are closed to every plugin. Here `!` lifts a pattern for this plugin alone.
    #[schemars(with = "Vec<String>")]
    pub deny: Vec<Text>,
    /// URL rules, such as `GET https://api.example.com/v1/**`.
    #[schemars(with = "Vec<String>")]
    pub http: Vec<Text>,
    /// Patterns of the tools that it may call, as far as its caller's role allows them. It then has no `http` of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub calls: Vec<Text>,
    /// Whether a granted name may lead to a private address.
    pub private_network: bool,
    /// A proxy for all requests. Its URL may hold a login.
    #[schemars(with = "Option<Address>")]
    pub proxy: Option<Spanned<Proxy>>,
    /// Credentials that the host adds to requests, by the variable that holds each.
    #[schemars(with = "BTreeMap<String, Secret>")]
    pub secrets: BTreeMap<Text, Secret>,
    /// Variables that its tools may ask for.
    pub env: BTreeMap<String, String>,
    /// The bounds of each call.
    pub(super) limits: Limits,
    /// By function, the arguments that name all that a call holds.
    #[schemars(with = "BTreeMap<String, Binding>")]
    pub(super) bind: BTreeMap<Text, Binding>,
    /// Paths and URLs whose data is private.
    #[schemars(with = "Vec<String>")]
    pub private: Vec<Text>,
    /// Paths and URLs whose content is untrusted.
    #[schemars(with = "Vec<String>")]
    pub untrusted: Vec<Text>,
    /// URLs that may be sent private data, and whose replies are not untrusted.
    #[schemars(with = "Vec<String>")]
    pub trusted: Vec<Text>,
    /// The variables of the host that a local server may read.
    #[serde(skip)]
    pub secret_env: Vec<Text>,
    /// Whether it comes from `[upstreams]`.
    #[serde(skip)]
    pub is_upstream: bool,
}

impl Plugin {
    /// The `time` in its `limits`, if that is set.
    pub fn time_limit(&self) -> Option<std::time::Duration> {
        self.limits.time.map(|time| time.0)
    }

    /// The top-level table that it is written in.
    pub fn table(&self) -> &'static str {
        if self.is_upstream { "upstreams" } else { "plugins" }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Secret {
    /// The only host that gets it, perhaps with a port.
    pub host: String,
    /// The header to set.
    pub header: Option<String>,
    /// The query parameter to set, in place of a header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// The value of either, with {} for the secret.
    pub value: Option<String>,
    /// A file that holds it, in place of the variable.
    pub file: Option<String>,
}

impl Secret {
    /// The header or the parameter that carries it.
    ///
    /// # Errors
    /// It names both, or neither.
    pub fn carrier(&self) -> Result<Carrier<'_>, SecretError> {
        match (&self.header, &self.query) {
            (Some(header), None) => Ok(Carrier::Header(header)),
            (None, Some(parameter)) => Ok(Carrier::Query(parameter)),
            _ => Err(SecretError::Place),
        }
    }

    /// That header's name, or that parameter's after a `?`.
    pub fn place(&self) -> String {
        self.header.clone().unwrap_or_else(|| format!("?{}", self.query.as_deref().unwrap_or_default()))
    }

    /// The rules for all requests that could carry it.
    pub fn hosts(&self) -> Vec<UrlRule> {
        let port = if self.host.rsplit(']').next().is_some_and(|end| end.contains(':')) { "" } else { ":*" };
        ["https", "http"]
            .iter()
            .flat_map(|scheme| UrlRule::any_method(&format!("{scheme}://{}{port}", self.host)))
            .collect()
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub(super) struct Limits {
    /// Wall-clock time, such as "10s".
    #[schemars(extend("default" = Time(grant::Limits::default().time)))]
    pub(super) time: Option<Time>,
    /// Memories and tables, at most "4GiB".
    #[schemars(with = "Option<Size>", extend("default" = Size(grant::Limits::default().memory)))]
    pub(super) memory: Option<Spanned<Size>>,
    /// The result, such as "512KiB".
    #[schemars(extend("default" = Size(grant::Limits::default().output)))]
    pub(super) output: Option<Size>,
    /// What is staged, such as "1GiB".
    #[schemars(extend("default" = Size(grant::Limits::default().disk)))]
    pub(super) disk: Option<Size>,
    /// The bodies of all requests and replies, such as "64MiB".
    #[schemars(extend("default" = Size(grant::Limits::default().transfer)))]
    pub(super) transfer: Option<Size>,
    /// Resources open at once.
    #[schemars(extend("default" = grant::Limits::default().handles))]
    pub(super) handles: Option<NonZeroUsize>,
    /// Requests, with each redirect as one more.
    #[schemars(extend("default" = grant::Limits::default().requests))]
    pub(super) requests: Option<usize>,
    /// Calls of other tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = grant::Limits::default().calls))]
    pub(super) calls: Option<usize>,
}

impl Limits {
    pub(super) fn is_set(&self) -> bool {
        let Self { time, memory, output, disk, transfer, handles, requests, calls } = self;
        time.is_some()
            || memory.is_some()
            || output.or(*disk).or(*transfer).is_some()
            || handles.is_some()
            || requests.or(*calls).is_some()
    }
}

/// The names of the arguments that hold what one tool may touch.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub(super) struct Binding {
    /// Arguments with paths to read.
    #[schemars(with = "Vec<String>")]
    pub(super) read: Vec<Text>,
    /// Arguments with paths to write.
    #[schemars(with = "Vec<String>")]
    pub(super) write: Vec<Text>,
    /// Arguments with URLs.
    #[schemars(with = "Vec<String>")]
    pub(super) http: Vec<Text>,
}
