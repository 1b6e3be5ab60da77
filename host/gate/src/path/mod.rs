//! The path of a call: [`admit`], [`execute`], [`clear`], [`commit`] and [`record`].
//!
//! Each stage returns a value whose fields are private to its module, and the next stage takes that value. So no stage
//! can be left out. The stages look things up and act, and ask the `policy` crate whether a call may go on.
//!
//! A stage that fails returns a [`Halted`]. That carries the [`Evidence`](evidence::Evidence) so far, since a call is
//! recorded with its effects and labels however it ends.

mod admit;
mod approval;
mod call;
mod child;
mod child_terms;
mod clear;
mod commit;
mod evidence;
mod execute;
mod hooks;
mod parent;
mod plugin;
mod progress;
mod record;
mod replay;
mod trail;
mod upstream;

use std::sync::Arc;

use cofferdam_internal_policy::{Reason, Stop};
use cofferdam_internal_store::{Admin, Outcome};
use cofferdam_internal_text::shorten;
use serde_json::Value;

pub(crate) use self::admit::Origin;
use self::admit::admit;
pub(crate) use self::call::Call;
pub use self::call::Request;
use self::clear::clear;
use self::commit::{Committed, commit};
use self::evidence::{Evidence, Halted};
pub use self::execute::RecordedCall;
use self::execute::execute;
pub(crate) use self::record::record_recovered;
use self::record::{Recorded, record, record_refusal};
pub(crate) use self::replay::{Replayed, remember_consent, run_replay};
use crate::gate::Gate;
use crate::run::Run;

impl Gate {
    /// Takes one call through every check, and records how it ended. To stop it, use [`Request::cancel`]: a future that
    /// is dropped half-way leaves no result in the ledger.
    #[tracing::instrument(level = "debug", skip_all, fields(tool = %shorten(&request.tool, 64), run = %run.id()))]
    pub async fn call(&self, run: &Arc<Run>, request: Request) -> Outcome {
        let (call, arguments) = Call::new(self, run, request);
        self::run(&call, arguments, Origin::Caller).await.outcome
    }

    /// Records a call that cannot be judged, because the config that it would be judged by is broken.
    pub fn refuse(&self, _: &Admin, run: &Arc<Run>, request: Request, why: &str) -> Outcome {
        let (call, arguments) = Call::new(self, run, request);
        let stop = Stop::invalid(Reason::Config, format!("every call is refused until the config is mended: {why}"));
        record_refusal(&call, Evidence::new(&call, arguments, Vec::new()).halt(stop))
    }
}

/// The whole path. A call that a person has approved takes it again from the top, under today's config.
pub(crate) async fn run(call: &Call<'_>, arguments: Value, origin: Origin<'_>) -> Recorded {
    // The events of other calls wait a moment for those in flight. A child is a part of its parent.
    let in_flight = call.child.is_none().then(|| call.gate.store.begin_call());
    let ended = run_stages(call, arguments, origin).await;
    record(call, in_flight, ended).await
}

async fn run_stages(call: &Call<'_>, arguments: Value, origin: Origin<'_>) -> Result<Committed, Halted> {
    let mut admitted = admit(call, arguments, origin).await?;
    loop {
        let retry = admitted.retry(call);
        let ended = async {
            let executed = execute(call, admitted).await?;
            let cleared = clear(call, executed)?;
            commit(call, cleared)
        };
        match (ended.await, retry) {
            (Err(halted), Some(retry)) if halted.is_conflict() => admitted = retry.readmit(call, halted)?,
            (ended, _) => return ended,
        }
    }
}
