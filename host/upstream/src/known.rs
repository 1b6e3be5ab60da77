//! The last list of tools that a server has given. It is kept in the user's cache too, so that a host can offer the tools
//! of a server that it has not started or reached yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use cofferdam_internal_grant::{Endpoint, digest};
use cofferdam_internal_stage::{FileMode, replace_file};
use parking_lot::Mutex;

use crate::call::Setup;
use crate::definition::{Definition, Tools};

pub(crate) struct Known {
    file: PathBuf,
    /// `None` until the first attempt to list, and then what the last one has given.
    last: Mutex<Option<Option<Tools>>>,
    changes: Arc<AtomicU64>,
}

/// A file name for what is kept about one upstream of one workspace.
pub(crate) fn file_name(base: &Path, name: &str, endpoint: &Endpoint) -> String {
    format!("{}.json", digest(format!("{}\0{name}\0{endpoint}", base.display()).as_bytes()))
}

fn read(file: &Path) -> Option<Tools> {
    serde_json::from_slice::<Vec<Definition>>(&std::fs::read(file).ok()?).ok().map(Into::into)
}

/// The tools that this upstream of the workspace in `base` had when it was last asked on this machine.
pub fn cached_tools(cache: &Path, base: &Path, name: &str, endpoint: &Endpoint) -> Option<Tools> {
    read(&cache.join("upstreams").join(file_name(base, name, endpoint)))
}

impl Known {
    pub(crate) fn new(Setup { cache, home, name, endpoint, changes, .. }: &Setup) -> Self {
        let file = cache.join("upstreams").join(file_name(home, name, endpoint));
        Self { file, last: Mutex::default(), changes: changes.clone() }
    }

    /// What this process has been told or has taken from the cache.
    pub(crate) fn get(&self) -> Option<Tools> {
        self.last.lock().clone().flatten()
    }

    /// Takes the list in the cache, unless that is older than the file `program`.
    pub(crate) fn take_cached(&self, program: Option<&Path>) -> Option<Tools> {
        let modified = |path: &Path| path.metadata().and_then(|meta| meta.modified()).ok();
        let tools =
            read(&self.file).filter(|_| program.is_none_or(|program| modified(program) < modified(&self.file)))?;
        self.last.lock().get_or_insert(Some(tools)).clone()
    }

    pub(crate) fn note_failure(&self) {
        self.last.lock().get_or_insert(None);
    }

    pub(crate) fn publish(&self, tools: &Tools) {
        let before = self.last.lock().replace(Some(tools.clone()));
        if before.as_ref().is_some_and(|before| before.as_ref() == Some(tools)) {
            return;
        }
        // A cache that cannot be written only makes the next start slower.
        _ = std::fs::create_dir_all(self.file.with_file_name(""))
            .and_then(|()| replace_file(&self.file, &serde_json::to_vec(tools)?, FileMode::Private));
        if before.is_some() {
            self.changes.fetch_add(1, SeqCst);
        }
    }
}
