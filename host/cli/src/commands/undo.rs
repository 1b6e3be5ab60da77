//! `cofferdam undo`.

use cofferdam_internal_gate::{Status, visible};

use super::Result;
use crate::args::{Common, Undo};
use crate::terminal;

pub(super) fn run(common: &Common, Undo { run, dry_run, actor }: Undo) -> Result {
    let outcome = common.gate(None)?.undo(&run, &actor.name(), dry_run);
    if outcome.status == Status::Ok && !dry_run && !common.json {
        outcome.effects.changes.iter().for_each(|change| terminal::line(format!("Restored {}", visible(&change.path))));
    }
    Ok(terminal::report(&outcome, common.json))
}
