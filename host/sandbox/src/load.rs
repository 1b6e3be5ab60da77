//! Loading one plugin.

use std::borrow::Cow;
use std::io::{self, Read};

use cofferdam_internal_grant::digest;

use crate::cached_manifest::CachedManifest;
use crate::compile_limit::CompileLimits;
use crate::docs::Section;
use crate::engine::{MEMORIES_PER_SLOT, SLOTS, TABLES_PER_SLOT};
use crate::load_error::{CompileError, LoadError, ManifestError};
use crate::plugin::Plugin;
use crate::sandbox::{Bounds, Sandbox};
use crate::shape::Shape;
use crate::sidecar::Sidecar;

/// The bytes of a `.wasm` file, and their digest.
pub struct Wasm {
    bytes: Cow<'static, [u8]>,
    digest: String,
    /// A native component under Zstandard, in place of `bytes`. It is unpacked only to be compiled.
    packed: Option<&'static [u8]>,
}

impl Wasm {
    /// Computes the digest of `bytes`.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: digest(&bytes), bytes: bytes.into(), packed: None }
    }

    /// For code that is embedded in this program. Taking its digest on trust avoids paging all of it in to hash it.
    pub fn built_in(bytes: &'static [u8], digest: &str) -> Self {
        Self { bytes: bytes.into(), digest: digest.into(), packed: None }
    }

    /// For a native component that is embedded in this program under Zstandard.
    pub fn packed(packed: &'static [u8], digest: &str) -> Self {
        Self { packed: Some(packed), ..Self::built_in(&[], digest) }
    }

    /// The SHA-256, in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

impl Sandbox {
    /// What [`Sandbox::load`] would find, if the cache knows and the plugin can be used.
    pub fn cached_manifest(&self, wasm: &Wasm, sidecar: Option<Sidecar>) -> Option<CachedManifest> {
        self.cache.manifest(&wasm.digest)?.with(sidecar).ok()
    }

    /// Loads the bytes of a `.wasm` file. `compiling` is called if they are not in the cache, and what it returns is
    /// dropped when they are.
    ///
    /// # Errors
    /// The plugin cannot be used.
    pub async fn load<Progress>(
        &self,
        Wasm { bytes: wasm, digest, packed }: Wasm,
        sidecar: Option<Sidecar>,
        compiling: impl FnOnce() -> Progress,
    ) -> Result<Plugin, LoadError> {
        let docs = Section::of(&wasm);
        let built_in = Sidecar::built_into(&wasm).map_err(LoadError::BuiltInSidecar)?;
        let is_component = packed.is_some() || wasmparser::Parser::is_component(&wasm);
        let code = match self.cache.code(&digest, is_component) {
            Some(code) => code,
            None => {
                let wasm = match packed {
                    Some(packed) => {
                        let unpacked =
                            tokio::task::spawn_blocking(|| unpack(packed)).await.map_err(CompileError::Task)?;
                        unpacked.map_err(|error| LoadError::Engine(error.into()))?.into()
                    }
                    None => wasm,
                };
                self.compile(&digest, wasm, compiling).await?;
                self.cache.code(&digest, is_component).ok_or(LoadError::TooLarge)?
            }
        };
        // One memory more, for a garbage-collected heap.
        let slots = code.needs().map_or(SLOTS, |needs| {
            (needs.num_memories + 1).div_ceil(MEMORIES_PER_SLOT).max(needs.num_tables.div_ceil(TABLES_PER_SLOT))
        });
        let (shape, manifest, skipped) = Shape::link(&code, &docs, &self.linker, &self.module_linker)?;
        let mut plugin = Plugin { digest, manifest, skipped, shape, slots };
        // It is a part of the code, so the cached manifest holds what it says, and a sidecar file applies on top.
        if let Some(built_in) = built_in {
            plugin.take_sidecar(built_in).map_err(LoadError::BuiltInSidecar)?;
        }
        let cached = match self.cache.manifest(&plugin.digest) {
            Some(cached) if plugin.is_native() => cached,
            // A call picks its export by the tool's index, so a list that could be stale must not come from the cache.
            Some(_) => self.read_manifest(&plugin).await?,
            None => {
                let cached = self.read_manifest(&plugin).await?;
                self.cache.store_manifest(&plugin.digest, &cached).map(|()| cached)?
            }
        };
        plugin.manifest = cached.with(sidecar)?.manifest;
        Ok(plugin)
    }

    async fn compile<Progress>(
        &self,
        digest: &str,
        wasm: Cow<'static, [u8]>,
        compiling: impl FnOnce() -> Progress,
    ) -> Result<(), LoadError> {
        // A compile outlives a caller that gives up, so the next caller waits for it here and starts no second one.
        let turn = self.compiles.lock().entry(digest.into()).or_default().clone();
        let turn = turn.lock_owned().await;
        if self.cache.code(digest, wasmparser::Parser::is_component(&wasm)).is_some() {
            return Ok(());
        }
        let Bounds { compile_time, compile_memory, .. } = *self.bounds.lock();
        let limits = CompileLimits::new(compile_time, compile_memory, wasm.len());
        self.cache.check_not_given_up(digest, limits)?;
        let (_progress, cache, compiler, digest) =
            (compiling(), self.cache.clone(), self.compiler.clone(), digest.to_owned());
        let compiled = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            match compiler {
                Some(compiler) => compiler.run(&cache, &wasm, limits),
                None => cache.compile(&digest, &wasm, limits),
            }
        });
        compiled.await.map_err(CompileError::Task)?
    }

    async fn read_manifest(&self, plugin: &Plugin) -> Result<CachedManifest, LoadError> {
        let (mut manifest, is_native) = (plugin.manifest.clone(), plugin.is_native());
        if is_native {
            manifest = self.describe(plugin).await?;
            for tool in &manifest.tools {
                tool.check().map_err(ManifestError::Tool)?;
            }
        }
        Ok(CachedManifest { manifest, skipped: plugin.skipped.clone(), is_native })
    }
}

fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut wasm = Vec::new();
    ruzstd::decoding::StreamingDecoder::new(packed).map_err(io::Error::other)?.read_to_end(&mut wasm)?;
    Ok(wasm)
}
