//! What all plugins and calls share: the engine, its linkers and its cache.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::cache::Cache;
use crate::compiler::Compiler;
use crate::engine::{SLOTS, code_settings, pool};
use crate::guest::Guest;
use crate::load_error::LoadError;
use crate::memory::MemoryPool;
use crate::ticker::Ticker;

const DEFAULT_MEMORY: u64 = 1 << 30;

/// What all calls together, and each compile, may consume. `None` stands for the default.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    /// Bytes in the memories and tables of all guests.
    pub memory: Option<u64>,
    /// The processor time of one compile in a child process.
    pub compile_time: Option<Duration>,
    /// The resident bytes of that process.
    pub compile_memory: Option<u64>,
}

/// Loads plugins and runs their calls. Calls need a Tokio runtime with time and I/O enabled.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    pub(crate) module_linker: wasmtime::Linker<Guest>,
    pub(crate) cache: Cache,
    pub(crate) compiler: Option<Compiler>,
    pub(crate) ticker: Ticker,
    pub(crate) slots: Semaphore,
    /// Calls that may call others hold at most half of the slots, so their children always get one.
    pub(crate) parent_slots: Semaphore,
    /// Taken in turns by the guests that run for longer than a tick.
    pub(crate) cores: Semaphore,
    /// For calls, and for their children. A parent holds its memory while it waits, so they cannot share.
    pub(crate) memory: Mutex<[Arc<MemoryPool>; 2]>,
    pub(crate) bounds: Mutex<Bounds>,
    /// By digest, a lock that is held during a compile.
    pub(crate) compiles: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Sandbox {
    /// Starts an engine that keeps compiled code in `cache`. With no `compiler`, it compiles in this process,
    /// where a compile cannot be stopped at a limit.
    ///
    /// # Errors
    /// The cache is not this user's alone, or the address space for the pool cannot be reserved.
    pub fn new(cache: &Path, compiler: Option<Compiler>) -> Result<Self, LoadError> {
        let engine = Engine::new(code_settings().allocation_strategy(pool())).map_err(LoadError::Engine)?;
        Ok(Self {
            linker: crate::linker::linker(&engine).map_err(LoadError::Engine)?,
            module_linker: crate::preview1::linker(&engine).map_err(LoadError::Engine)?,
            cache: Cache::open(cache, &engine)?,
            compiler,
            ticker: Ticker::start(&engine).map_err(|error| LoadError::Engine(error.into()))?,
            slots: Semaphore::new(SLOTS as usize),
            parent_slots: Semaphore::new(SLOTS as usize / 2),
            // At least two, so that a guest which is copying a large file holds up no other.
            cores: Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))),
            memory: Mutex::new(memory_pools(DEFAULT_MEMORY)),
            bounds: Mutex::default(),
            compiles: Mutex::default(),
            engine,
        })
    }

    /// Bounds the calls and compiles that begin from now on.
    pub fn set_bounds(&self, bounds: Bounds) {
        *self.bounds.lock() = bounds;
        let (size, mut memory) = (bounds.memory.unwrap_or(DEFAULT_MEMORY), self.memory.lock());
        if memory[0].size != size {
            *memory = memory_pools(size);
        }
    }
}

fn memory_pools(size: u64) -> [Arc<MemoryPool>; 2] {
    [size, size / 2].map(|size| MemoryPool::new(size).into())
}
