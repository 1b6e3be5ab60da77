//! The addresses at which a local server finds the hosts of its grant.
//!
//! Its network holds only listeners of the host's. One is a proxy, which its environment names. Many clients ignore that,
//! so each host that a rule names in full also has a listener on its own port, at an address that `/etc/hosts` gives it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use cofferdam_internal_confine::{FIRST_NAMED, Network};
use cofferdam_internal_grant::UrlRule;
use url::{Host, Url};

const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 255, 255, 254)), 3128);
/// Further hosts are reached by way of the proxy alone.
const MAX_NAMED: usize = 200;

#[derive(Default)]
pub(super) struct Routes {
    pub(super) network: Network,
    /// For each address, the origin that it stands for. The proxy's is `None`.
    pub(super) origins: Vec<Option<Url>>,
}

impl Routes {
    pub(super) fn new(rules: &[UrlRule]) -> Self {
        let mut routes = Self::default();
        if !rules.is_empty() {
            routes.add(PROXY, None);
        }
        for origin in BTreeSet::from_iter(rules.iter().filter_map(UrlRule::origin)).into_iter().take(MAX_NAMED) {
            let address = match origin.host() {
                Some(Host::Domain("localhost")) => Ipv4Addr::LOCALHOST,
                Some(Host::Domain(name)) => routes.address_of(name),
                Some(Host::Ipv4(address)) if address.is_loopback() => address,
                _ => continue,
            };
            routes.add((address, origin.port_or_known_default().unwrap_or_default()).into(), Some(origin));
        }
        routes
    }

    fn add(&mut self, address: SocketAddr, origin: Option<Url>) {
        if !self.network.listen.contains(&address) {
            self.network.listen.push(address);
            self.origins.push(origin);
        }
    }

    fn address_of(&mut self, name: &str) -> Ipv4Addr {
        let hosts = &mut self.network.hosts;
        hosts.iter().find(|(_, known)| known == name).map(|(address, _)| *address).unwrap_or_else(|| {
            let address = Ipv4Addr::from_bits(FIRST_NAMED.to_bits() + hosts.len() as u32);
            hosts.push((address, name.into()));
            address
        })
    }

    /// The variables that name the proxy, if there is one.
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let named = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
            .map(|name| (name.into(), format!("http://{PROXY}")));
        named.into_iter().chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).filter(|_| !self.origins.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_named_host_has_one_address_and_a_wildcard_has_only_the_proxy() {
        let rules =
            ["* https://a.example", "GET http://a.example/x", "POST http://a.example/y", "* https://*.b.example"];
        let routes = Routes::new(&rules.map(|rule| UrlRule::parse(rule).unwrap()));
        assert_eq!(routes.network.hosts, [(FIRST_NAMED, "a.example".into())]);
        assert_eq!(routes.network.listen, [PROXY, (FIRST_NAMED, 80).into(), (FIRST_NAMED, 443).into()]);
        assert_eq!(Routes::new(&[]).variables().count(), 0);
    }
}
