//! The policy's part in a call while it runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use cofferdam_internal_grant::{Cause, Labels, Outgoing};
use cofferdam_internal_policy::{
    ApprovalCause, ApprovalCode, Asks, Exposure, Mode, Redactor, check_request, only_reads,
};
use cofferdam_internal_sandbox::Hooks;
use cofferdam_internal_store::{Store, Survives};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::call::{Call, Request};
use super::evidence::{Evidence, Source};
use crate::run::Run;

/// What the hooks need of their call. A backend keeps them, so they cannot borrow from it.
pub(super) struct RunningCall {
    store: Arc<Store>,
    run: Arc<Run>,
    request: Request,
    arguments: Value,
    exposure: Exposure,
    mode: Mode,
    redactor: Redactor,
    /// Whether the operator says that its requests change nothing, whatever their methods.
    is_read_only: bool,
    seen: Mutex<Seen>,
}

/// What the hooks have learnt of their call.
struct Seen {
    /// The first private source that it has read.
    private: Option<String>,
    /// The hosts that it has sent to, and whose replies are private.
    private_hosts: BTreeSet<String>,
    /// Why it needs a person. Once it has to wait, no more of its requests leave.
    asks: Asks,
    /// The host of the request that was held.
    held_host: Option<String>,
}

impl RunningCall {
    pub(super) fn new(call: &Call<'_>, evidence: &Evidence, is_read_only: bool) -> Arc<Self> {
        let seen = Seen { private: None, private_hosts: BTreeSet::new(), asks: evidence.asks.clone(), held_host: None };
        Arc::new(Self {
            store: call.gate.store.clone(),
            run: call.run.clone(),
            request: call.request.clone(),
            arguments: evidence.arguments.clone(),
            exposure: evidence.exposure.clone(),
            mode: call.gate.mode,
            redactor: call.redactor.clone(),
            is_read_only,
            seen: seen.into(),
        })
    }

    pub(super) fn hooks(self: &Arc<Self>) -> Hooks {
        let (sending, reading) = (self.clone(), self.clone());
        Hooks {
            before_send: Arc::new(move |outgoing| sending.before_send(outgoing)),
            note_read: Arc::new(move |source, labels| reading.note_read(source, labels)),
        }
    }

    /// Adds what the hooks have learnt to the evidence of a call that has ended.
    pub(super) fn hand_over(&self, evidence: &mut Evidence) {
        let mut seen = self.seen.lock();
        // With a private file among its reads, the call could not tell which of its data is whose.
        if evidence.effects.read.is_empty() {
            evidence.private_sources = std::mem::take(&mut seen.private_hosts);
        }
        let Some(host) = seen.held_host.take() else { return };
        evidence.source = Some(Source::HeldRequest);
        evidence.hosts.insert(host);
        evidence.asks.add(seen.asks.open().iter().cloned());
        if let Some(sent) = evidence.effects.changing_requests().next() {
            let text =
                format!("it has sent {} {} already, and starts afresh once it is approved", sent.method, sent.url);
            evidence.asks.add([ApprovalCause { code: ApprovalCode::Repeat, text }]);
        }
    }

    fn note_read(&self, source: &str, labels: Labels) {
        if labels.private {
            self.seen.lock().private.get_or_insert_with(|| source.into());
        }
    }

    fn ask_policy(&self, outgoing: &Outgoing<'_>) -> Result<(), Cause> {
        let mut seen = self.seen.lock();
        let method = if self.is_read_only { "GET" } else { outgoing.method };
        check_request(&Outgoing { method, ..*outgoing }, seen.private.as_deref(), self.request.dry_run, self.mode)?;
        if seen.held_host.is_some() {
            return Err(Cause::Held);
        }
        seen.asks.add(
            self.run.with_known_facts(|facts| self.exposure.check_request(outgoing, &self.arguments, &facts.vouchers)),
        );
        if seen.asks.must_wait() {
            seen.held_host = Some(outgoing.to.host().into());
            return Err(Cause::Held);
        }
        if outgoing.to.is_private {
            seen.private_hosts.insert(outgoing.to.host().into());
        }
        Ok(())
    }

    /// A request leaves only if the policy allows it, the kill switch is off, and the ledger has its intent.
    fn before_send(&self, outgoing: &Outgoing<'_>) -> Result<(), Cause> {
        self.ask_policy(outgoing)?;
        let Request { tool, key, .. } = &self.request;
        let mut intent =
            self.redactor.masked(json!({ "request": { "method": outgoing.method, "url": outgoing.to.url.as_str() } }));
        if let Some(key) = key {
            intent["key"] = key.as_str().into();
        }
        if self.is_read_only {
            intent["read_only"] = true.into();
        }
        let survives =
            if self.is_read_only || only_reads(outgoing.method) { Survives::Kill } else { Survives::PowerLoss };
        let recorded = self.store.record_intent(&self.run.identity, tool, survives, &intent);
        recorded.map_err(|stop| Cause::Stopped(stop.message))
    }
}
