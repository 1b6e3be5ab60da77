//! `cofferdam approvals`.

use cofferdam_internal_gate::{Decision, Status, visible};
use serde_json::json;

use super::{Result, catch_interrupts};
use crate::args::{Approvals, Common, Verdict};
use crate::terminal::{self, DIM};

pub(super) async fn run(common: &Common, command: Approvals) -> Result {
    match command {
        Approvals::List => list(common),
        Approvals::Approve(Verdict { id, reason, actor }) => {
            let decision = Decision { actor: actor.name(), note: reason };
            Ok(terminal::report(&common.gate(None)?.approve(&id, decision, catch_interrupts()).await, common.json))
        }
        Approvals::Deny(Verdict { id, reason, actor }) => {
            let denied = common.state()?.deny(&id, &Decision { actor: actor.name(), note: reason })?;
            if common.json {
                terminal::json(&denied.to_json())
            } else {
                terminal::line(visible(&denied.message.unwrap_or_default()))
            }
            Ok(Status::Ok)
        }
    }
}

fn list(common: &Common) -> Result {
    let mut waiting = common.state()?.all_pending()?;
    waiting.retain(|pending| common.role.is_none() || pending.role == common.role);
    if common.json {
        terminal::json(&json!(waiting));
        return Ok(Status::Ok);
    }
    for pending in &waiting {
        let (run, expires) = (pending.run.as_deref().unwrap_or("-"), pending.expires.strftime("%Y-%m-%d %H:%M:%SZ"));
        terminal::line(format!(
            "{}  {DIM}run {run}, expires {expires}{DIM:#}\n{}\n",
            pending.id,
            terminal::coloured_prompt(&pending.prompt())
        ));
    }
    terminal::note(if waiting.is_empty() {
        "No call waits for approval."
    } else {
        "To decide: cofferdam approvals approve ID (or deny)"
    });
    Ok(Status::Ok)
}
