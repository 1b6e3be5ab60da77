//! Where the tools of an upstream run.

use std::collections::BTreeMap;
use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::network::CONNECTION_HEADERS;

/// These say how a body is framed, or belong to a session of MCP.
const OWN_HEADERS: [&str; 5] =
    ["content-length", "content-type", "accept-encoding", "mcp-session-id", "mcp-protocol-version"];

/// How the operating system holds a local server, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    /// In an empty root and a network of its own, with its writes staged.
    Namespaces,
    /// Among the real files, of which it can open only its grant. Its writes are direct, and it has no network.
    Landlock,
    /// With all the rights of the user.
    None,
}

/// A server or an API that is no plugin.
#[derive(Clone, Debug, Serialize)]
pub enum Endpoint {
    /// MCP over streamable HTTP.
    Remote {
        /// Where it answers.
        url: Url,
        /// What each request carries, besides any secret.
        headers: FixedHeaders,
    },
    /// MCP over the standard input and output of a program.
    Local {
        /// The program and its arguments.
        command: Vec<String>,
        /// How it is held.
        confinement: Confinement,
    },
    /// An HTTP API.
    OpenApi {
        /// Its description, as the config spells that.
        file: String,
        /// What its paths start from.
        url: Url,
        /// What each request carries, besides any secret.
        headers: FixedHeaders,
    },
}

/// Headers that the operator has written out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct FixedHeaders(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for FixedHeaders {
    type Error = String;

    fn try_from(headers: BTreeMap<String, String>) -> Result<Self, String> {
        for (name, value) in &headers {
            let parsed = HeaderName::try_from(name).ok().filter(|_| HeaderValue::try_from(value).is_ok());
            match parsed.as_ref().map(HeaderName::as_str) {
                None => return Err(format!("{name:?} and its value are no valid header")),
                Some("authorization" | "cookie") => {
                    return Err(format!("`{name}` holds a credential, so it goes under `secrets`"));
                }
                Some(own) if CONNECTION_HEADERS.contains(&own) || OWN_HEADERS.contains(&own) => {
                    return Err(format!("`{name}` is set by the host; remove it"));
                }
                Some(_) => {}
            }
        }
        Ok(Self(headers))
    }
}

impl FixedHeaders {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each of them.
    pub fn to_map(&self) -> HeaderMap {
        self.0
            .iter()
            .filter_map(|(name, value)| Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?)))
            .collect()
    }
}

impl fmt::Display for FixedHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { Ok(()) } else { write!(f, " with the headers {}", json!(self.0)) }
    }
}

impl Endpoint {
    /// Where its calls are sent, unless it is local.
    pub fn url(&self) -> Option<&Url> {
        match self {
            Self::Remote { url, .. } | Self::OpenApi { url, .. } => Some(url),
            Self::Local { .. } => None,
        }
    }

    /// What each request to that URL carries, besides any secret.
    pub fn headers(&self) -> HeaderMap {
        match self {
            Self::Remote { headers, .. } | Self::OpenApi { headers, .. } => headers.to_map(),
            Self::Local { .. } => HeaderMap::new(),
        }
    }

    /// `None` unless it is local.
    pub fn confinement(&self) -> Option<Confinement> {
        if let Self::Local { confinement, .. } = self { Some(*confinement) } else { None }
    }

    /// In hex. It stands where a plugin has the digest of its code.
    pub fn digest(&self) -> String {
        crate::version::digest(self.to_string().as_bytes())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote { url, headers } => write!(f, "the MCP server at {url}{headers}"),
            Self::Local { command, .. } => write!(f, "the local MCP server {}", json!(command)),
            Self::OpenApi { file, url, headers } => write!(f, "the API at {url}{headers}, as {file} describes it"),
        }
    }
}
