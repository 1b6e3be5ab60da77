//! The upstreams that a process has reached. They outlive a reading of the config that leaves them as they were.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cofferdam_internal_config::{Config, ConfigError, Upstream as UpstreamEntry};
use cofferdam_internal_grant::{Endpoint, host_path};
use cofferdam_internal_upstream::{Setup, Upstream};
use parking_lot::Mutex;

use super::{Catalog, Granted};

/// How long an upstream with no `limits.time` may take to list its tools. An agent's run waits for that.
const LISTING_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Connections {
    /// By name, each with a text that changes whenever anything that it was set up with does.
    open: Mutex<HashMap<String, (String, Arc<Upstream>)>>,
    /// Raised whenever one turns out to have other tools than it was listed with.
    pub(crate) changes: Arc<AtomicU64>,
}

impl Connections {
    /// Lets go of those that `config` no longer has.
    pub(super) fn keep_those_of(&self, config: &Config) {
        self.open.lock().retain(|name, _| config.upstreams.contains_key(name) && !config.is_disabled(name));
    }
}

impl Catalog {
    /// `accepted` is the digest that the files of a local server must have.
    pub(crate) fn setup(
        &self,
        name: &str,
        entry: &UpstreamEntry,
        granted: &Granted,
        accepted: Option<String>,
    ) -> Result<Setup, ConfigError> {
        Ok(Setup {
            name: name.into(),
            endpoint: entry.endpoint.clone(),
            base: self.config.workspace.base.clone(),
            home: self.home.clone(),
            grant: granted.grant.clone(),
            clients: granted.clients.clone(),
            secret_env: self.config.secret_env(name)?,
            cache: self.runtime.cache.clone(),
            state: self.runtime.user_state.clone(),
            supervisor: self.runtime.program.clone(),
            patience: self.config.entry(name).and_then(|entry| entry.time_limit()).unwrap_or(LISTING_PATIENCE),
            changes: self.connections.changes.clone(),
            accepted,
            expects_call: !self.runtime.loads_in_background.load(Relaxed),
        })
    }

    /// Nothing is started or sent yet.
    pub(super) fn connection(
        &self,
        name: &str,
        entry: &UpstreamEntry,
        granted: &Granted,
        accepted: Option<String>,
    ) -> Result<Arc<Upstream>, ConfigError> {
        let described = match &entry.endpoint {
            Endpoint::OpenApi { file, .. } => host_path(&self.config.workspace.base, file).metadata().ok(),
            Endpoint::Remote { .. } | Endpoint::Local { .. } => None,
        };
        let described = described.map(|meta| (meta.len(), meta.modified().ok()));
        let key = format!("{:?}", (self.config.fingerprint(), &granted.terms, &granted.missing, &accepted, described));
        let mut open = self.connections.open.lock();
        if let Some((_, upstream)) = open.get(name).filter(|(known, _)| *known == key) {
            return Ok(upstream.clone());
        }
        let upstream = Upstream::new(self.setup(name, entry, granted, accepted)?);
        open.insert(name.into(), (key, upstream.clone()));
        Ok(upstream)
    }
}
