//! The fourth stage: the staged changes become real, all or none.

use cofferdam_internal_store::{blocking, output_json};
use serde_json::{Value, json};

use super::call::Call;
use super::clear::Cleared;
use super::evidence::{Evidence, Halted, Reply, Source};
use super::record::masked_output;
use super::trail::leave_trail;

/// A call that has succeeded.
pub(super) struct Committed {
    reply: Reply,
    evidence: Box<Evidence>,
}

impl Committed {
    pub(super) fn into_parts(self) -> (Reply, Box<Evidence>) {
        (self.reply, self.evidence)
    }
}

pub(super) fn commit(call: &Call<'_>, cleared: Cleared) -> Result<Committed, Halted> {
    let (mut reply, changes, evidence) = cleared.into_parts();
    if call.request.dry_run && call.child.is_none() {
        let mut diff = blocking(|| changes.diff());
        call.redactor.mask_text(&mut diff);
        (reply.diff, reply.written) = (Some(diff), Vec::new());
    } else if !changes.is_empty() {
        let (store, intent) = (&call.gate.store, intent(call, &reply, &evidence));
        let seen = &evidence;
        let committed = blocking(move || {
            leave_trail(call, &changes, seen)?;
            store.prune_undo_data(call.gate.config().undo_retention);
            store.commit(&call.run.identity, &call.request.tool, changes, intent)
        });
        if let Err(stop) = committed {
            return Err(evidence.halt(stop));
        }
    }
    Ok(Committed { reply, evidence })
}

/// For a call with a key it holds the result too, in case this process dies between the commit and the record.
fn intent(call: &Call<'_>, reply: &Reply, evidence: &Evidence) -> Value {
    let mut intent = call.redactor.masked(json!({ "changes": evidence.effects.changes }));
    if let Some(key) = &call.request.key {
        let output = masked_output(call, reply.output.as_ref());
        let (masked, ran) = (output != output_json(reply.output.as_ref()), evidence.source == Some(Source::Tool));
        intent["key"] = key.as_str().into();
        intent["written"] = json!(reply.written);
        intent["result"] = json!({ "output": output, "masked": masked, "effects": evidence.effects, "ran": ran });
        if let Some(cut) = &reply.cut {
            intent["result"]["cut"] = json!(cut);
        }
    }
    intent
}
