//! Compiled code and outlines, keyed by the plugin's content and the engine's settings.

use std::fs::{DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::plugin::{LoadError, Outline};

/// Raised when a module is turned into a component differently, or an outline is made or stored differently.
const LAYOUT: u32 = 2;
const UNUSED: std::time::Duration = std::time::Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Cache {
    pub(crate) dir: PathBuf,
    engine: Engine,
}

impl Cache {
    pub(crate) fn open(dir: &Path, engine: &Engine) -> Result<Self, LoadError> {
        let mut settings = DefaultHasher::new();
        (LAYOUT, env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut settings);
        Self::at(dir.join(format!("{:016x}", settings.finish())), engine)
    }

    /// The cache of one engine's settings.
    pub(crate) fn at(dir: PathBuf, engine: &Engine) -> Result<Self, LoadError> {
        let cache = Self { dir, engine: engine.clone() };
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&cache.dir)?;
            // Whoever can write here can run native code as this user.
            let meta = cache.dir.metadata()?;
            if meta.uid() != rustix::process::geteuid().as_raw() || meta.mode() & 0o022 != 0 {
                return Err(io::Error::other("other users can write to it"));
            }
            Ok(())
        };
        open().map_err(|error| cache.failed(error))?;
        Ok(cache)
    }

    fn failed(&self, source: io::Error) -> LoadError {
        LoadError::Cache { dir: self.dir.clone(), source }
    }

    /// The compiled component, unless it is missing or damaged.
    #[expect(unsafe_code, reason = "this is where compiled code is loaded")]
    pub(crate) fn component(&self, digest: &str) -> Option<Component> {
        // SAFETY: only this user can write the directory and no guest can. Each file is what `precompile_component`
        // made, put in place whole by a rename, and never changed afterwards.
        unsafe { Component::deserialize_file(&self.engine, self.dir.join(digest).with_extension("cwasm")) }.ok()
    }

    /// Compiles `wasm` into the cache. Of several processes that want one plugin, one compiles and the rest wait.
    pub(crate) fn compile(&self, digest: &str, wasm: &[u8]) -> Result<(), LoadError> {
        // The cache may have been deleted since it was opened.
        Self::at(self.dir.clone(), &self.engine)?;
        let lock = File::create(self.dir.join(digest).with_extension("lock"));
        let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| self.failed(error))?;
        if self.component(digest).is_some() {
            return Ok(());
        }
        self.remove_unused();
        let code = self.engine.precompile_component(&crate::shape::as_component(wasm)?);
        self.store(digest, "cwasm", &code.map_err(|error| LoadError::Invalid(format!("{error:#}")))?)
    }

    /// Each rebuild of a plugin adds an entry, so each compile clears out those that nobody has opened for long.
    fn remove_unused(&self) {
        let settings = self.dir.parent().and_then(|all| all.read_dir().ok()).into_iter().flatten().flatten();
        for entry in settings.filter_map(|dir| dir.path().read_dir().ok()).flatten().flatten() {
            let used = |path: PathBuf| path.metadata().and_then(|meta| Ok(meta.accessed()?.max(meta.modified()?))).ok();
            // A listing opens only the outline.
            let used = used(entry.path()).max(used(entry.path().with_extension("json")));
            if used.is_some_and(|used| used.elapsed().is_ok_and(|age| age > UNUSED)) {
                _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// The outline of a plugin whose code is here too.
    pub(crate) fn outline(&self, digest: &str) -> Option<Outline> {
        let code = Some(self.dir.join(digest).with_extension("cwasm")).filter(|code| code.exists())?;
        serde_json::from_slice(&std::fs::read(code.with_extension("json")).ok()?).ok()
    }

    pub(crate) fn store_outline(&self, digest: &str, outline: &Outline) -> Result<(), LoadError> {
        self.store(digest, "json", &serde_json::to_vec(outline).map_err(|error| self.failed(error.into()))?)
    }

    fn store(&self, digest: &str, extension: &str, bytes: &[u8]) -> Result<(), LoadError> {
        let store = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.dir)?;
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(self.dir.join(digest).with_extension(extension))?;
            Ok(())
        };
        store().map_err(|error| self.failed(error))
    }
}
