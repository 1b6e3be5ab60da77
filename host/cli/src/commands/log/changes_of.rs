//! `log --path`: who has changed a file.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError, resolve};
use serde_json::Value;

use crate::failure::{Result, usage};

/// Each event with a change holds this text, so the database can pass over most of the others.
pub(super) const HAS_CHANGES: &str = r#""changes":[{"#;

/// The changes at and below one path.
pub(super) struct ChangesOf {
    base: PathBuf,
    /// The path itself, and what it leads to if it is a link.
    spellings: [PathBuf; 2],
}

impl ChangesOf {
    /// A relative path starts from the current directory. `base` is the workspace's.
    pub(super) fn new(base: &Path, given: &Path) -> Result<Self> {
        let path = std::path::absolute(given).map_err(|error| usage(format!("--path cannot be used: {error}")))?;
        let itself = path.parent().zip(path.file_name()).map(|(parent, name)| resolve(parent).join(name));
        Ok(Self { base: base.into(), spellings: [itself.unwrap_or_else(|| resolve(&path)), resolve(&path)] })
    }

    fn covers(&self, changed: &str) -> bool {
        self.spellings.iter().any(|path| self.base.join(changed).starts_with(path))
    }

    pub(super) fn are_in(&self, event: &Event) -> bool {
        event.changed_paths().any(|path| self.covers(path))
    }

    /// Only a few changes of an event are printed, and these have to be among them.
    pub(super) fn leave_out_others(&self, event: &mut Event) {
        if let Some(Value::Array(changes)) =
            event.payload.as_mut().and_then(|payload| payload.pointer_mut("/effects/changes"))
        {
            changes.retain(|change| change["path"].as_str().is_some_and(|path| self.covers(path)));
        }
    }

    /// [`Ledger::before_last`] for the events that have such a change.
    pub(super) fn before_last(&self, ledger: &Ledger, filter: &Filter, count: u32) -> Result<i64> {
        let mut last = VecDeque::from([0]);
        ledger.for_each(filter, |event| {
            last.extend(self.are_in(&event).then_some(event.seq));
            if last.len() > count as usize + 1 {
                last.pop_front();
            }
            Ok::<_, LedgerError>(())
        })?;
        Ok(last[0])
    }
}
