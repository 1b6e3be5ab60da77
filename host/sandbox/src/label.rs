//! The operator's labels on sources of data.

use std::path::{Path, PathBuf};

use url::Url;

use crate::net::UrlRule;

/// Which sources are private and which are untrusted.
#[derive(Debug, Default)]
pub struct Labels {
    /// What must not leave.
    pub private: Resources,
    /// What a stranger may have written. Every reply is untrusted too, unless the grant trusts its URL.
    pub untrusted: Resources,
}

/// Paths, each with all below it, and URLs.
#[derive(Debug, Default)]
pub struct Resources {
    /// Absolute host paths.
    pub paths: Vec<PathBuf>,
    /// URL patterns.
    pub urls: Vec<UrlRule>,
}

impl Resources {
    /// Whether the absolute `path` has this label.
    pub fn has_path(&self, path: &Path) -> bool {
        self.paths.iter().any(|labelled| crate::fs::is_within_any_case(path, labelled))
    }

    pub(crate) fn has_url(&self, url: &Url) -> bool {
        self.urls.iter().any(|rule| rule.matches_url(url))
    }
}
