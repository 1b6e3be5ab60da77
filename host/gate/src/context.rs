//! Which files an agent's model may be given as context.

use std::path::PathBuf;

use cofferdam_internal_grant::{Cause, host_path, resolved};

use crate::explain::{deny_rule_place, exception_for};
use crate::gate::Gate;

/// Why no model may be given a file, and what to do about that.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ClosedFile {
    #[error("its links cannot be followed")]
    Links,
    #[error("{subject} is closed: {}. Remove it from `context`", Cause::Protected)]
    Protected { subject: String },
    #[error("{subject} matches the deny rule `{rule}`. {advice}")]
    Denied { subject: String, rule: String, advice: String },
}

impl Gate {
    /// The file to read for the context file `name`, with no link in its path. It needs no grant, but is closed by all
    /// that closes a file to every plugin, as it is spelled and after links.
    ///
    /// # Errors
    /// No model may be given it.
    pub fn context_file(&self, name: &str) -> Result<PathBuf, ClosedFile> {
        let (config, deny) = (self.config(), &self.config().denials.common.rules);
        let spelled = host_path(&config.workspace.base, name);
        let real = resolved(&spelled).ok_or(ClosedFile::Links)?;
        for path in [&spelled, &real] {
            let subject = if *path == spelled { "it".into() } else { format!("it leads to {}, which", real.display()) };
            if self.catalog.protected.hides(path) {
                return Err(ClosedFile::Protected { subject });
            }
            let Some(rule) = deny.rule_at(path) else { continue };
            let exception = exception_for(&config.portable(path), rule);
            let first = if deny.places(rule).any(|place| place.starts_with("under [")) {
                "move that rule to the top of the config, and add after it"
            } else {
                "add at the top of the config"
            };
            let place = deny_rule_place(deny, rule);
            let advice = format!(
                "{place}. Remove it from `context`, or to allow it, for every plugin too, {first}: {exception}"
            );
            return Err(ClosedFile::Denied { subject, rule: rule.into(), advice });
        }
        Ok(real)
    }
}
