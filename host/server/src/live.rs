//! A workspace that follows its files.

use std::sync::Arc;
use std::time::SystemTime;

use cofferdam_internal_agent::Harness;
use cofferdam_internal_gate::{OpenError, Outcome, Watch};
use parking_lot::Mutex;

/// A file that never stops changing is taken as it is after this many looks.
const MAX_LOOKS: usize = 25;

/// The config, the lock and the plugins, as they are whenever one asks.
pub struct Live {
    current: Mutex<Arc<Loaded>>,
    reloading: tokio::sync::Mutex<()>,
}

/// One reading of the files.
pub(crate) struct Loaded {
    /// The last that could be opened. While there is a `fault`, it may list tools and record refusals, and no more.
    pub(crate) harness: Arc<Harness>,
    pub(crate) fault: Option<String>,
    watch: Watch,
}

impl Live {
    /// Starts from a harness that began to open at `began`.
    pub async fn new(harness: Arc<Harness>, began: SystemTime) -> Self {
        let loaded = Loaded { watch: harness.gate.watch(), harness, fault: None };
        let loaded = if loaded.watch.was_settled_by(began) { loaded } else { reload(&loaded.harness).await };
        Self { current: Mutex::new(loaded.into()), reloading: tokio::sync::Mutex::new(()) }
    }

    /// As it was when someone last asked.
    pub(crate) fn last(&self) -> Arc<Loaded> {
        self.current.lock().clone()
    }

    /// Up to date in all files, or with a `tool` in those that a call of it depends on.
    pub(crate) async fn now(&self, tool: Option<&str>) -> Arc<Loaded> {
        let unchanged = || {
            let current = self.last();
            // The watch is that of the last good config, and knows nothing of what a broken one is waiting for.
            if current.fault.is_some() || current.watch.has_changed(tool) { Err(current) } else { Ok(current) }
        };
        if let Ok(current) = unchanged() {
            return current;
        }
        let _turn = self.reloading.lock().await;
        match unchanged() {
            Ok(current) => current,
            Err(stale) => {
                let fresh = Arc::new(reload(&stale.harness).await);
                self.current.lock().clone_from(&fresh);
                fresh
            }
        }
    }
}

/// An editor may empty a file before it writes it, and an empty config is a valid one with no rules. So a reading counts
/// only if nothing had changed shortly before it.
async fn reload(last: &Arc<Harness>) -> Loaded {
    let mut looks = 0;
    loop {
        let began = SystemTime::now();
        let opened = last.gate.reopen().and_then(|gate| Harness::new(gate.into()).map_err(OpenError::from));
        let (harness, fault) = match opened {
            Ok(harness) => (harness, None),
            Err(error) => (last.clone(), Outcome::from(error).message),
        };
        let watch = harness.gate.watch();
        looks += 1;
        if watch.was_settled_by(began) || looks == MAX_LOOKS {
            return Loaded { harness, fault, watch };
        }
        tokio::time::sleep(Watch::PATIENCE).await;
    }
}
