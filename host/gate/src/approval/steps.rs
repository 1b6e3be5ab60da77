//! The steps of a call's path that concern approval.

use cofferdam_internal_sandbox::{Authority, ChangeSet};
use serde_json::json;

use super::store::Earlier;
use super::{Held, Staged};
use crate::guard::fingerprint;
use crate::outcome::{Status, Stop};
use crate::passage::{Found, Passage};

impl Passage<'_> {
    /// A caller that repeats a call which was pending gets its fate, once, and so never causes it twice.
    pub(crate) fn take_earlier_answer(&mut self) -> Result<bool, Stop> {
        if self.answer.is_some() || !self.run.is_shared() {
            return Ok(false);
        }
        match self.gate.state.earlier(&self.run.id, &self.fingerprint())? {
            None => Ok(false),
            Some(Earlier::Ended(outcome)) => {
                self.outcome = *outcome;
                Ok(true)
            }
            Some(Earlier::Waiting(id, reasons)) => {
                self.reasons = reasons;
                Err(self.pending(id))
            }
        }
    }

    /// A call that can write and cannot send runs first, since its diff says more than its arguments do.
    pub(crate) fn approval_before(&mut self, tool: &Found<'_>, authority: &Authority) -> Result<(), Stop> {
        if self.answer.is_some() {
            self.use_answer(tool)
        } else if self.reasons.is_empty() || (authority.can_write() && !authority.can_send()) {
            Ok(())
        } else {
            Err(self.hold(tool, None)?)
        }
    }

    pub(crate) fn approval_after(&mut self, tool: &Found<'_>) -> Result<(), Stop> {
        if self.reasons.is_empty() {
            return Ok(());
        }
        if self.request.dry_run && !self.changes.is_empty() {
            // Seeing the diff commits nothing. The result is still for a person to release.
            self.outcome.output = None;
            return Ok(());
        }
        let diff = self.redactor.secrets.text(&self.changes.diff()).into_owned();
        let (output, effects, has_changes) =
            (self.outcome.output.take(), self.outcome.effects.clone(), !self.changes.is_empty());
        Err(self.hold(tool, Some(Staged { output, effects, diff, has_changes }))?)
    }

    fn binding(&self, tool: &Found<'_>) -> String {
        let narrowing = self.narrowing().map(|narrowing| {
            let paths = [&narrowing.read, &narrowing.write]
                .map(|paths| paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
            json!([paths, narrowing.http.iter().map(ToString::to_string).collect::<Vec<_>>()])
        });
        let (plugin, grant) = (&tool.plugin.plugin, &*tool.granted.terms);
        let asks = &plugin.manifest.tools[tool.index].asks;
        fingerprint(json!([plugin.digest, asks, self.fingerprint(), grant, narrowing, self.changes.digest()]))
    }

    fn hold(&mut self, tool: &Found<'_>, staged: Option<Staged>) -> Result<Stop, Stop> {
        let held = Held {
            caller: self.run.caller(),
            tool: self.request.tool.clone(),
            arguments: self.request.arguments.clone(),
            dry_run: self.request.dry_run,
            one_off: tool.granted.one_off.clone(),
            reasons: self.reasons.clone(),
            binding: self.binding(tool),
            staged,
        };
        let expiry = self.gate.catalog.config.approval_expiry;
        let id = self.gate.state.hold(&held, &self.fingerprint(), std::mem::take(&mut self.changes), expiry)?;
        self.run.share();
        Ok(self.pending(id))
    }

    fn pending(&mut self, id: String) -> Stop {
        let (tool, reasons) = (&self.request.tool, self.reasons.join("; "));
        let message = format!(
            "{tool} waits for a person's approval: {reasons}. To decide: cofferdam approvals approve {id} (or deny)"
        );
        self.outcome.approval = Some(id);
        Stop::new(Status::Pending, "approval", message)
    }

    /// Checks that the call is still the one that the person saw, and uses the approval up.
    fn use_answer(&mut self, tool: &Found<'_>) -> Result<(), Stop> {
        let state = &self.gate.state;
        let stale = |why: &str| {
            Stop::new(
                Status::Denied,
                "approval_stale",
                format!("this approval no longer fits: {why}. Deny it, and make the call again"),
            )
        };
        if let Some(answer) =
            self.answer.as_ref().filter(|answer| answer.held.staged.as_ref().is_some_and(|staged| staged.has_changes))
        {
            let opened = ChangeSet::open(&state.held_changes(&answer.id));
            self.changes = opened.map_err(|error| stale(&format!("its stored diff cannot be used ({error})")))?;
        }
        let binding = self.binding(tool);
        let Some(answer) = &mut self.answer else { return Ok(()) };
        if answer.held.binding != binding {
            return Err(stale("the plugin, its grant or the diff has changed since it was asked for"));
        }
        state.claim(answer)?;
        self.reasons.clear();
        if let Some(staged) = &mut answer.held.staged {
            (self.outcome.output, self.outcome.effects) = (staged.output.take(), std::mem::take(&mut staged.effects));
        }
        Ok(())
    }
}
