//! `cofferdam audit`.

use cofferdam_internal_gate::{Erasure, Head, MOVED_LEDGER, OpenError, State, Status, Verified};
use serde_json::{Value, json};

use super::{Result, failure, usage};
use crate::args::{Audit, Common, Why};
use crate::terminal;

pub(super) fn run(common: &Common, command: Audit) -> Result {
    let say = |json: Value, text: String| if common.json { terminal::json(&json) } else { terminal::line(text) };
    match command {
        Audit::Verify { head } => {
            let state = common.state()?;
            let found = state.ledger.verify(head.as_deref().map(kept_head).transpose()?)?;
            let Verified { events, erased, pruned, head, fault } = &found;
            if let (Some(fault), false) = (fault, common.json) {
                return Err(failure(
                    "audit",
                    format!("the ledger fails verification: {fault}. Sound events before it: {events}"),
                ));
            }
            if *events == 0 && fault.is_none() {
                terminal::warn(&format!(
                    "the ledger in {} is empty; check the directory, or use --head",
                    state.ledger.place()
                ));
            }
            let status = if fault.is_some() { Status::Error } else { Status::Ok };
            let json = json!({ "status": status, "reason": fault.as_ref().map(|_| "audit"), "message": fault, "events": events, "erased": erased, "pruned": pruned, "head": head });
            say(
                json,
                format!("The chain is intact. Events: {events}, erased: {erased}, pruned: {pruned}.\nHead: {head}"),
            );
            return Ok(status);
        }
        Audit::Head => {
            let head = common.state()?.ledger.head()?.to_string();
            say(json!({ "head": head }), head.clone());
        }
        Audit::Erase { run, before, why: Why { reason, actor } } => {
            let state = common.state()?;
            run.iter().try_for_each(|run| super::log::check_run(&state.ledger, run))?;
            let erased = state.erase(Erasure { run, before }, &actor.name(), &reason)?;
            say(json!({ "erased": erased }), format!("Payloads erased: {erased}."));
        }
        Audit::Prune { before, why: Why { reason, actor } } => {
            let pruned = common.state()?.ledger.prune(before, &actor.name(), &reason)?;
            say(json!({ "pruned": pruned }), format!("Events removed: {pruned}."));
        }
        Audit::Migrate => {
            let Verified { events, head, .. } = State::migrate(common.workspace()?).map_err(|error| match error {
                OpenError::Ledger(error) => failure("ledger", error),
                error => error.into(),
            })?;
            say(
                json!({ "events": events, "head": head }),
                format!("Events moved and verified: {events}.\nHead: {head}"),
            );
            terminal::note(&format!(
                "The old file is now .cofferdam/{MOVED_LEDGER}. Delete it once PostgreSQL has a backup."
            ));
        }
    }
    Ok(Status::Ok)
}

fn kept_head(given: &str) -> Result<Head> {
    let from_file = |why: String| match std::fs::read_to_string(given) {
        Ok(text) => text.trim_start_matches('\u{feff}').parse(),
        Err(_) => Err(format!("{why}, or a file that holds one")),
    };
    given.parse().or_else(from_file).map_err(|why| usage(format!("--head: {why}")))
}
