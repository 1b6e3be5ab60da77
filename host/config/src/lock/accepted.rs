//! The part of the lock that holds at run time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{LOCK_FILE, Lock, PluginTerms};
use crate::source::{ConfigError, Source};

/// The plugin files and the upstreams that may run. The lock is read with the config, and parsed when a plugin first needs it.
#[derive(Clone)]
pub struct Accepted {
    source: Option<Source>,
    /// Whether no plugin file runs if there is no lock.
    is_required: bool,
    plugins: OnceLock<Result<Arc<BTreeMap<String, PluginTerms>>, ConfigError>>,
}

impl Accepted {
    pub fn read(base: &Path) -> Result<Self, ConfigError> {
        Ok(Self { source: super::source(base)?, is_required: false, plugins: OnceLock::new() })
    }

    pub fn require(&mut self) {
        self.is_required = true;
    }

    /// All of the lock, as it was when it was read.
    pub fn lock(&self) -> Result<Option<Lock>, ConfigError> {
        self.source.as_ref().map(Lock::parse).transpose()
    }

    fn plugins(&self) -> Option<Result<&BTreeMap<String, PluginTerms>, &ConfigError>> {
        let source = self.source.as_ref()?;
        Some(self.plugins.get_or_init(|| Lock::parse(source).map(|lock| lock.plugins.into())).as_deref())
    }

    /// What has been accepted under this name, if there is a lock that can be read.
    pub fn terms(&self, name: &str) -> Option<&PluginTerms> {
        self.plugins()?.ok()?.get(name)
    }

    /// Says why the code and the sidecar with these digests may not run as `plugin`.
    pub fn objection(&self, plugin: &str, digest: impl FnOnce() -> String, sidecar: Option<&str>) -> Option<String> {
        let Some(all) = self.plugins() else {
            return self.is_required.then(|| format!("--locked needs a {LOCK_FILE}, and there is none"));
        };
        let what = match all.map(|all| all.get(plugin)) {
            Err(error) => return Some(error.to_string()),
            Ok(None) => "it is not in",
            Ok(Some(accepted)) if accepted.digest != format!("sha256:{}", digest()) => match accepted.upstream {
                Some(_) => "its command or its URL is not that accepted in",
                None => "its code is not that accepted in",
            },
            Ok(Some(accepted)) if accepted.sidecar.as_deref() == sidecar => return None,
            Ok(Some(_)) if sidecar.is_none() => "it lacks the sidecar accepted in",
            Ok(Some(_)) => "its sidecar is not one accepted in",
        };
        Some(Self::advice(what))
    }

    /// The rest of a sentence that ends in the name of the lock, and how to get what it refuses accepted.
    pub fn advice(start: &str) -> String {
        format!("{start} {LOCK_FILE}. To allow it: cofferdam review, and then cofferdam accept")
    }
}
