//! Where `plugin add` gets its code.

use std::fmt;
use std::path::{Path, PathBuf};

use cofferdam_internal_gate::MAX_WASM_BYTES;
use url::Url;

use super::registry::{self, Reference};
use super::{download, shelf};
use crate::commands::{Result, usage};

pub(super) enum Origin {
    File(PathBuf),
    Web(Url),
    Registry(Reference),
}

impl Origin {
    pub(super) fn parse(text: &str) -> Result<Self> {
        // The text is not repeated, since it may hold a password.
        let url = || Url::parse(text).map_err(|error| usage(format!("the source is not a URL: {error}")));
        match text.split_once("://").map(|(scheme, _)| scheme.to_lowercase()).as_deref() {
            Some("http" | "https") => url().map(Self::Web),
            Some("file") => {
                url()?.to_file_path().map(Self::File).map_err(|()| usage("a file URL is file:///ABSOLUTE/PATH"))
            }
            Some("oci") => Reference::parse(text).map(Self::Registry).map_err(usage),
            Some(_) => Err(usage("a source is a file, an https:// URL or an oci:// reference")),
            // A mistyped path must not turn into a request.
            None if Path::new(text).exists() || text.starts_with(['.', '/', '~']) || shelf::is_wasm(text.as_ref()) => {
                Ok(Self::File(text.into()))
            }
            None => Reference::parse(text)
                .map(Self::Registry)
                .map_err(|why| usage(format!("the source is no file here, and no OCI reference: {why}"))),
        }
    }

    /// The name that the plugin gets unless it is given one.
    pub(super) fn name(&self) -> String {
        shelf::name_of(match self {
            Self::File(path) => path,
            Self::Web(url) => Path::new(url.path()),
            Self::Registry(reference) => Path::new(&reference.repository),
        })
    }

    pub(super) fn sidecar(&self) -> Option<PathBuf> {
        match self {
            Self::File(path) => Some(path.with_extension("toml")).filter(|sidecar| sidecar.exists()),
            Self::Web(_) | Self::Registry(_) => None,
        }
    }

    /// The code. A reference gains the digest of the manifest that its tag led to.
    pub(super) async fn fetch(&mut self, pinned: bool) -> Result<Vec<u8>> {
        match self {
            Self::File(path) => shelf::read_wasm(path),
            Self::Web(url) => download::get(url, pinned, MAX_WASM_BYTES).await,
            Self::Registry(reference) => {
                let (wasm, manifest) = registry::pull(reference).await?;
                reference.digest = Some(manifest);
                Ok(wasm)
            }
        }
    }
}

/// Holds no credential.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Web(url) => download::public(url).fmt(f),
            Self::Registry(reference) => write!(f, "oci://{reference}"),
        }
    }
}
