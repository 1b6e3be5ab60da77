//! The values of secrets, from the environment or from files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_grant::{Scrubber, ScrubberError, host_path};
use cofferdam_internal_text::read_text;

use super::file::{Plugin, Text};

/// Why a secret has no value.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum MissingSecret {
    #[error("it is not configured")]
    NotConfigured,
    #[error("the secret {name} cannot be read from {}: {cause}", file.display())]
    Unreadable { name: String, file: PathBuf, cause: Arc<std::io::Error> },
    #[error("the secret {0} has no value; set the environment variable {0}, or give it a `file`")]
    Unset(String),
    #[error("the secret {0} is empty")]
    Empty(String),
}

/// Read once, for all plugins, since any plugin's output is scrubbed of every secret.
pub(super) struct Values {
    /// By plugin and name: the value, or why there is none.
    values: BTreeMap<(String, String), Result<String, MissingSecret>>,
    /// The forms of the logins of proxies.
    logins: Vec<String>,
    pub(super) files: Vec<PathBuf>,
}

impl Values {
    /// A review reads no value, since it runs on configs that nobody has trusted yet.
    pub(super) fn read(base: &Path, plugins: &BTreeMap<Text, Plugin>, is_under_review: bool) -> Self {
        let (mut values, mut files) = (BTreeMap::new(), Vec::new());
        for (plugin, entry) in plugins {
            for (name, secret) in &entry.secrets {
                let file = secret.file.as_ref().map(|file| host_path(base, file));
                if !is_under_review {
                    values.insert((plugin.to_string(), name.to_string()), value(name.get_ref(), file.as_deref()));
                }
                files.extend(file);
            }
            for name in entry.secret_env.iter().filter(|_| !is_under_review) {
                values.insert((plugin.to_string(), name.to_string()), value(name.get_ref(), None));
            }
        }
        let proxies = plugins.values().flat_map(|entry| &entry.proxy);
        let logins =
            if is_under_review { Vec::new() } else { proxies.flat_map(|proxy| proxy.get_ref().secrets()).collect() };
        Self { values, logins, files }
    }

    pub(super) fn get(&self, plugin: &str, name: &str) -> Result<&str, MissingSecret> {
        self.values
            .get(&(plugin.into(), name.into()))
            .ok_or(MissingSecret::NotConfigured)?
            .as_deref()
            .map_err(Clone::clone)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.values().map(|value| value.as_deref().unwrap_or_default())
    }

    pub(super) fn scrubber(&self) -> Result<Scrubber, ScrubberError> {
        let values = self.values.iter().filter_map(|((_, name), value)| Some((name.as_str(), value.as_deref().ok()?)));
        Scrubber::new(values.chain(self.logins.iter().map(|login| ("proxy", login.as_str()))))
    }
}

fn value(name: &str, file: Option<&Path>) -> Result<String, MissingSecret> {
    let value = match file {
        Some(file) => std::fs::File::open(file).and_then(read_text).map_err(|cause| MissingSecret::Unreadable {
            name: name.into(),
            file: file.into(),
            cause: cause.into(),
        })?,
        None => std::env::var(name).map_err(|_| MissingSecret::Unset(name.into()))?,
    };
    match value.trim() {
        "" => Err(MissingSecret::Empty(name.into())),
        value => Ok(value.into()),
    }
}
