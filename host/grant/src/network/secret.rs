//! Credentials that the host adds to requests.

use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue};
use url::{Host, Url, form_urlencoded};

/// The headers that belong to a connection, and which `wasi:http` forbids too.
pub(crate) const CONNECTION_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
    "host",
    "http2-settings",
];

/// Why a secret cannot be used. No message holds its value.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum SecretError {
    #[error("`{0}` is not a host; write one exact name, such as `api.example.com:8443`")]
    Host(String),
    #[error("`{0}` is not a header name")]
    HeaderName(String),
    #[error("the `{0}` header belongs to the connection and cannot carry a secret")]
    ConnectionHeader(HeaderName),
    #[error("a secret goes in one place; give it either `header` or `query`")]
    Place,
    #[error("`query` is the name of one parameter, such as \"api_key\"")]
    QueryName,
    #[error("`value` needs `{{}}` where the secret goes, as in \"Bearer {{}}\"")]
    NoPlaceholder,
    #[error("the value of {name} holds a line break or another character that a header cannot")]
    Value { name: String },
}

/// The name of the header or the query parameter that carries a secret.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Carrier<'a> {
    Header(&'a str),
    Query(&'a str),
}

#[derive(Clone)]
enum Carried {
    Header(HeaderName, HeaderValue),
    Query { name: String, value: String },
}

/// A header or a query parameter for one host.
#[derive(Clone)]
pub struct Secret {
    name: String,
    host: Host,
    port: Option<u16>,
    carried: Carried,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Secret {
    /// A secret for `host`, which may carry a port. The carrier's value is `template` with `value` for its `{}`.
    ///
    /// # Errors
    /// One of the parts cannot be used. The message never holds the value.
    pub fn new(name: &str, host: &str, carrier: Carrier<'_>, template: &str, value: &str) -> Result<Self, SecretError> {
        let bad_host = || SecretError::Host(host.into());
        let url = Url::parse(&format!("secret://{host}")).map_err(|_| bad_host())?;
        if host.contains(['*', '/', '@', '?', '#']) {
            return Err(bad_host());
        }
        let parsed = Host::parse(url.host_str().unwrap_or_default()).map_err(|_| bad_host())?;
        if !template.contains("{}") {
            return Err(SecretError::NoPlaceholder);
        }
        let value = template.replace("{}", value);
        let carried = match carrier {
            Carrier::Query(name) if name.is_empty() || name.contains(['=', '&', '?']) => {
                return Err(SecretError::QueryName);
            }
            Carrier::Query(name) => Carried::Query { name: name.into(), value },
            Carrier::Header(header) => {
                let header = HeaderName::try_from(header).map_err(|_| SecretError::HeaderName(header.into()))?;
                if CONNECTION_HEADERS.contains(&header.as_str()) {
                    return Err(SecretError::ConnectionHeader(header));
                }
                let mut value = HeaderValue::try_from(value).map_err(|_| SecretError::Value { name: name.into() })?;
                value.set_sensitive(true);
                Carried::Header(header, value)
            }
        };
        Ok(Self { name: name.into(), host: parsed, port: url.port(), carried })
    }

    pub(super) fn carrier_name(&self) -> &str {
        match &self.carried {
            Carried::Header(name, _) => name.as_str(),
            Carried::Query { name, .. } => name,
        }
    }

    /// Puts the secret in a request, in place of any header or parameter of that name.
    pub(super) fn attach(&self, url: &mut Url, headers: &mut HeaderMap) {
        match &self.carried {
            Carried::Header(name, value) => drop(headers.insert(name.clone(), value.clone())),
            Carried::Query { name, value } => {
                // The other parameters keep their spelling, which a signature may depend on.
                let is_other = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(key, _)| key != *name);
                let others = Vec::from_iter(url.query().unwrap_or_default().split('&').filter(is_other)).join("&");
                url.set_query(Some(&others));
                url.query_pairs_mut().append_pair(name, value);
            }
        }
    }

    /// Whether the secret goes with a request for `url`: over HTTPS, or straight to this machine.
    pub(super) fn is_for(&self, url: &Url, direct: bool) -> bool {
        let is_loopback = match self.host {
            Host::Domain(ref name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        url.host().is_some_and(|host| host == self.host)
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && (url.scheme() == "https" || (is_loopback && direct))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_only_to_its_host_and_never_in_the_clear() {
        let goes = |host, url| {
            Secret::new("T", host, Carrier::Header("X-Key"), "{}", "v").unwrap().is_for(&Url::parse(url).unwrap(), true)
        };
        assert!(goes("API.example.com", "https://api.example.com/a"));
        assert!(goes("example.com:443", "https://example.com/"));
        assert!(goes("127.0.0.1:81", "http://127.0.0.1:81/"));
        assert!(!goes("127.0.0.1:81", "http://127.0.0.1:82/"));
        assert!(!goes("api.example.com", "http://api.example.com/"));
        assert!(!goes("example.com", "https://api.example.com/"));
        assert!(Secret::new("T", "*.example.com", Carrier::Header("X-Key"), "{}", "v").is_err());
    }
}
