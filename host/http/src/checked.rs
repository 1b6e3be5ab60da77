//! HTTP clients that dial only the addresses that they have checked.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use cofferdam_internal_grant::Zone;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::client::client_builder;
use crate::connect::Timed;

/// Many servers obey these headers instead of the method or the path that was checked.
pub const OVERRIDES: [&str; 5] =
    ["x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url"];
/// Both are far above what real servers send, where the defaults of 100 and 16 KiB are not.
const MAX_REPLY_HEADERS: usize = 1024;
const MAX_HTTP2_HEADER_BYTES: u32 = 256 * 1024;

/// The HTTP clients of one grant, each built on first use with that grant's proxy. No other grant may be given them.
#[derive(Clone, Default)]
pub struct Clients(Arc<ByZone>);

/// One client for each address policy, since a pooled connection is reused without asking the resolver again.
#[derive(Default)]
struct ByZone {
    public: OnceLock<reqwest::Result<Client>>,
    private: OnceLock<reqwest::Result<Client>>,
    mock: Option<Mock>,
}

/// Answers a method, a URL and a body in place of the network. With no answer, the connection is refused.
pub type Mock = Arc<dyn Fn(&str, &Url, &[u8]) -> Option<http::Response<Vec<u8>>> + Send + Sync>;

impl Clients {
    /// With a `mock`, no request leaves the process.
    pub fn new(mock: Option<Mock>) -> Self {
        Self(ByZone { mock, ..ByZone::default() }.into())
    }

    /// What answers in place of the network.
    pub fn mock(&self) -> Option<&Mock> {
        self.0.mock.as_ref()
    }

    /// The client that dials no address deeper than `allowed`.
    ///
    /// # Errors
    /// It cannot be built.
    pub fn get(&self, allowed: Zone, proxy: Option<&Url>) -> Result<&Client, &reqwest::Error> {
        let slot = if allowed == Zone::Public { &self.0.public } else { &self.0.private };
        slot.get_or_init(|| build(allowed, proxy)).as_ref()
    }
}

fn build(allowed: Zone, proxy: Option<&Url>) -> reqwest::Result<Client> {
    client_builder(proxy)?
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_REPLY_HEADERS)
        .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES)
        .connector_layer(tower::layer::layer_fn(Timed))
        .dns_resolver(Arc::new(Resolver { allowed }))
        .build()
}

/// A name leads only to addresses that its grant does not allow, such as this one.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not a public address")]
pub struct Prohibited(pub IpAddr);

/// The addresses of `name` that lie no deeper than `allowed`.
///
/// # Errors
/// It does not resolve, or has only others, which gives a [`Prohibited`].
pub async fn resolve(name: &str, port: u16, allowed: Zone) -> Result<Vec<SocketAddr>, tower::BoxError> {
    let found = tokio::net::lookup_host((name, port)).await?;
    let (usable, prohibited): (Vec<SocketAddr>, Vec<_>) = found.partition(|found| Zone::of(found.ip()) <= allowed);
    match prohibited.first() {
        Some(first) if usable.is_empty() => Err(Prohibited(first.ip()).into()),
        _ => Ok(usable),
    }
}

struct Resolver {
    allowed: Zone,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.allowed;
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0, allowed).await?.into_iter()) as Addrs) })
    }
}
