//! The network side of a grant: URL rules, address zones and secrets.

mod address;
mod cover;
#[cfg(test)]
mod fuzz;
mod index;
mod request_url;
mod rule;
mod secret;

use std::sync::Arc;

pub use address::Zone;
pub use cover::Requests;
use http::HeaderMap;
pub use index::UrlIndex;
pub(crate) use request_url::encoded_slash;
pub use request_url::{UrlError, normalise_url};
pub(crate) use rule::{METHODS, allows_method};
pub use rule::{UrlRule, UrlRuleError, split_methods};
pub(crate) use secret::CONNECTION_HEADERS;
pub use secret::{Carrier, Secret, SecretError};
use url::Url;

use crate::scrubber::Scrubber;

/// The network side of a grant.
#[derive(Default)]
pub struct Network {
    /// The requests that may be sent.
    pub rules: Vec<UrlRule>,
    /// URLs that may be sent private data, and whose replies are not untrusted.
    pub trusted: Vec<UrlRule>,
    /// Whether a granted name may lead to a loopback or private address.
    pub private_network: bool,
    /// Where all requests go instead. The proxy resolves names, so their addresses are not checked.
    pub proxy: Option<Url>,
    /// Headers and query parameters that the host adds.
    pub secrets: Vec<Secret>,
    /// Applied to every reply that could hold a secret or the login of the proxy.
    pub scrubber: Arc<Scrubber>,
}

impl Network {
    /// Whether `url` may be sent private data.
    pub fn trusts(&self, url: &Url) -> bool {
        self.trusted.iter().any(|rule| rule.matches_url(url))
    }

    /// Adds its secrets to a request that has passed every check. After this, `url` must go in no record or message.
    pub fn attach_secrets(&self, url: &mut Url, headers: &mut HeaderMap) {
        for secret in &self.secrets {
            if secret.is_for(url, self.proxy.is_none()) {
                secret.attach(url, headers);
            }
        }
    }

    /// The headers and the query parameters that its secrets go in.
    pub fn secret_names(&self) -> Vec<String> {
        self.secrets.iter().map(|secret| secret.carrier_name().into()).collect()
    }

    /// Whether the reply from `url` is searched for secrets. A proxy can put its login only in a plain reply.
    pub fn scrubs(&self, url: &Url) -> bool {
        let has_login = |proxy: &Url| !proxy.username().is_empty() || proxy.password().is_some();
        !self.secrets.is_empty() || (url.scheme() == "http" && self.proxy.as_ref().is_some_and(has_login))
    }
}

/// A URL, with what its grant and the labels say of it.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As it is checked and sent.
    pub url: Url,
    /// Whether it may be sent private data.
    pub is_trusted: bool,
    /// Whether the config names its host. Otherwise only a `*` grants it.
    pub is_named: bool,
    /// Whether its replies are private.
    pub is_private: bool,
}

impl Destination {
    /// The host, with its port unless that is the scheme's own.
    pub fn host(&self) -> &str {
        self.url.authority()
    }
}

/// A request that has passed its grant, and is about to be sent.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// Its method.
    pub method: &'a str,
    /// Where it goes.
    pub to: &'a Destination,
    /// The name and the value of each header that the guest has set.
    pub headers: &'a [(&'a str, &'a [u8])],
    /// Whether its body holds anything.
    pub has_body: bool,
    /// The first file that the call itself has read.
    pub file_read: Option<&'a str>,
    /// The earlier request of this call whose reply named this URL as its `Location`.
    pub redirected_from: Option<&'a Url>,
}
