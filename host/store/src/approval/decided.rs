//! What has become of an approval that no longer waits.

use cofferdam_internal_policy::{Reason, Stop};

use crate::ledger::{Event, Filter, LedgerError, params, timestamp};
use crate::store::Store;

/// How many events may lie between an approval's event and that of its call.
const MAX_BETWEEN: i64 = 50_000;

/// An approval and its events. An event is absent if it has not happened, or has lost its payload.
pub struct Decided {
    /// `pending`, `running`, `approved`, `denied`, `expired` or `erased`.
    pub state: String,
    /// The run that asked.
    pub run: String,
    /// The event that asked for it.
    pub requested: Option<Event>,
    /// The event that approved or denied it.
    pub decision: Option<Event>,
}

impl Decided {
    /// Who decided.
    pub fn actor(&self) -> Option<&str> {
        self.decision.as_ref()?.field("actor").as_str()
    }
}

/// How the payload of an event names an approval.
fn mention(id: &str) -> String {
    format!("\"approval\":\"{id}\"")
}

impl Store {
    /// The state of an approval, as [`Decided::state`] has it, unless it is unknown.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn state_of_approval(&self, id: &str) -> Result<Option<String>, LedgerError> {
        let sql = "SELECT CASE WHEN state = 'pending' AND expires <= ?2 THEN 'expired' ELSE state END FROM approvals WHERE id = ?1";
        self.ledger.look_up(|connection| connection.value(sql, params![id, crate::ledger::now()]))
    }

    /// Where an approval stands, unless it is unknown.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn decided(&self, id: &str) -> Result<Option<Decided>, LedgerError> {
        let sql = "SELECT run, created FROM approvals WHERE id = ?1";
        let row = self.ledger.read(|connection| connection.row(sql, params![id]))?;
        let Some((row, state)) = row.zip(self.state_of_approval(id)?) else { return Ok(None) };
        let mut decided = Decided { state, run: row.get(0)?, requested: None, decision: None };
        // The clocks of replicas may differ a little.
        let after = self.ledger.last_before(timestamp(row.get::<i64>(1)? - 60_000_000))?;
        let filter = Filter { after, holding: Some(mention(id)), ..Filter::of_run(&decided.run, &["approval"]) };
        for event in self.ledger.first(&filter, 2)? {
            match event.reason.as_deref() {
                Some("requested") => decided.requested = Some(event),
                Some("approved" | "denied") => decided.decision = Some(event),
                _ => {}
            }
        }
        Ok(Some(decided))
    }

    /// The call that follows an event of its approval: the one that waited after the request, and the one that was
    /// carried out after the decision.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn call_after(&self, event: &Event) -> Result<Option<Event>, LedgerError> {
        let filter = Filter {
            holding: event.field("approval").as_str().map(mention),
            after: event.seq,
            through: Some(event.seq + MAX_BETWEEN),
            ..Filter::of_run(event.run.as_deref().unwrap_or_default(), &["call"])
        };
        // The children of an approved script are recorded before it.
        let is_meant = |call: &Event| call.field("parent").is_null() && call.tool == event.tool;
        let mut after = filter.after;
        while let Some(call) = self.ledger.first(&Filter { after, ..filter.clone() }, 1)?.pop() {
            if is_meant(&call) {
                return Ok(Some(call));
            }
            after = call.seq;
        }
        Ok(None)
    }

    /// The call that `parent` has made, and waits for.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn waiting_child(&self, parent: &Event) -> Result<Option<Event>, LedgerError> {
        let Some(call) = parent.field("call").as_str() else { return Ok(None) };
        let children = Filter {
            holding: Some(format!("\"call\":\"{call}\"")),
            after: parent.seq - MAX_BETWEEN,
            through: Some(parent.seq - 1),
            ..Filter::of_run(parent.run.as_deref().unwrap_or_default(), &["call"])
        };
        let last = self.ledger.event(self.ledger.before_last(&children, 0)?)?;
        Ok(last.filter(|child| child.field("parent").is_object() && child.status.as_deref() == Some("pending")))
    }

    /// The refusal of a decision that comes after another.
    pub(super) fn decided_already(&self, id: &str) -> Stop {
        let decided = self.decided(id).ok().flatten();
        let how = match decided.as_ref().and_then(|decided| Some((decided.state.as_str(), decided.actor()?))) {
            Some(("denied", actor)) => format!("was already denied by {actor}"),
            Some((_, actor)) => format!("was already approved by {actor}"),
            None => "has been decided already".into(),
        };
        Stop::denied(Reason::ApprovalUsed, format!("approval {id} {how}, and each is used once"))
    }
}
