//! Serves the calls that a running call makes, one at a time.
//!
//! A child that needs a person before it runs ends its parent. Once they approve, the parent runs again from its start,
//! and is given the kept result of each earlier child.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::{Effects, Labels};
use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Asks, Reason, Status, Stop, fingerprint, plugin_of};
use cofferdam_internal_sandbox::{ChildCall, ChildFailure, ChildRequest, Tape, Wish};
use cofferdam_internal_stage::{LentStage, Stage};
use cofferdam_internal_store::{KeptChild, Outcome, Script, WaitingChild, new_id};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::admit::Origin;
use super::call::{Call, GrantedTool, Request};
use super::child::{Child, Occasion};
use super::child_terms::terms_of_child;
use super::evidence::{Evidence, Source};
use super::record::Recorded;
use crate::history::listed;

/// The most results that are kept in case a later child has to wait.
const MAX_KEPT_BYTES: usize = 32 << 20;

pub(super) struct Parent<'c> {
    call: &'c Call<'c>,
    /// Stops the child in flight.
    pub(super) cancel: CancellationToken,
    pub(super) tape: Tape,
    script: Script,
    /// Present in a run that follows an approval, with its id and the one-off grants of the call.
    approval: Option<(String, Option<Arc<OneOff>>)>,
    /// In such a run, the children that have yet to be made again, and then the one that has waited.
    expected: VecDeque<KeptChild>,
    approved: Option<WaitingChild>,
    /// Why the parent itself needs a person.
    own_asks: Vec<ApprovalCause>,
    ended: Vec<KeptChild>,
    kept_bytes: usize,
    /// Why it could not be brought to this point again.
    obstacle: Option<String>,
    /// Which of its own reads the run has been told of.
    told: [bool; 3],
    in_hand: HashSet<PathBuf>,
    /// Present once the host has ended it.
    end: Option<End>,
}

enum End {
    Stop(Stop),
    /// This child waits, whose call has this digest.
    Wait(String, String, Box<Evidence>),
}

impl<'c> Parent<'c> {
    /// `None` for a plugin that may call no tool, and for a child.
    pub(super) fn of(call: &'c Call<'c>, tool: &GrantedTool<'_>, evidence: &mut Evidence) -> Option<Self> {
        if !call.is_parent() {
            return None;
        }
        let mut script =
            evidence.script.take().map_or_else(|| Script { id: new_id(), ..Script::default() }, |script| *script);
        let mut approved = script.waiting.take();
        script.terms.clear();
        Some(Self {
            call,
            cancel: call.request.cancel.child_token(),
            tape: Tape::new(approved.as_mut().map(|child| std::mem::take(&mut child.readings))),
            script,
            approval: evidence.approval.clone().map(|id| (id, tool.granted.one_off.clone())),
            expected: approved.as_mut().map(|child| std::mem::take(&mut child.kept)).unwrap_or_default().into(),
            approved,
            own_asks: evidence.asks.open().into(),
            ended: Vec::new(),
            kept_bytes: 0,
            obstacle: None,
            told: [false; 3],
            in_hand: HashSet::new(),
            end: None,
        })
    }

    /// Returns once the guest has gone. To leave a request without a reply ends the guest, whatever it catches.
    pub(super) async fn serve(&mut self, mut requests: mpsc::Receiver<ChildRequest>) {
        let Call { gate, run, request, .. } = self.call;
        while let Some(ChildRequest { loading, wish }) = requests.recv().await {
            match wish {
                Wish::Search(words, reply) => {
                    let found =
                        self.cancel.run_until_cancelled(gate.search(run, plugin_of(&request.tool), &words)).await;
                    drop(loading);
                    _ = found.map(|found| reply.send(found.to_string()));
                }
                Wish::Call(child, reply) => {
                    let is_listed = gate.config().may_call(plugin_of(&request.tool), &child.tool);
                    if is_listed && !gate.has_loaded(&child.tool) {
                        self.cancel.run_until_cancelled(gate.tool(run, &child.tool)).await;
                    }
                    drop(loading);
                    match self.answer(*child).await {
                        Ok((stage, result)) => _ = reply.send((stage, result.map_err(as_failure))),
                        Err(end) => self.end = Some(end),
                    }
                }
            }
        }
    }

    async fn answer(&mut self, asked: ChildCall) -> Result<(Stage, Result<String, Stop>), End> {
        self.call.check_not_stopped()?;
        self.tell_run_of(&asked.read)?;
        let digest = fingerprint(json!([asked.tool, asked.arguments]));
        let (stage, mut child) = if let Some(mut kept) = self.expected.pop_front() {
            let mut stage = asked.stage;
            if kept.call != digest || kept.rests_on.is_some_and(|opened| opened != asked.opened) {
                return Err(self.diverged().into());
            }
            if kept.has_staged {
                let again;
                (stage, again) = self.make(ChildCall { stage, ..asked }, digest, Occasion::Again).await?;
                if again.result.as_ref().ok() != kept.result.as_ref().ok() {
                    return Err(self.diverged().into());
                }
                kept.deferred.extend(again.deferred);
                // This run of it is not recorded, and what it reads may have been labelled since the first.
                let [private, untrusted] = [(&kept.private, again.private), (&kept.untrusted, again.untrusted)]
                    .map(|(before, now)| now.filter(|_| before.is_none()));
                self.tell_run_of(&[None, private.clone(), untrusted.clone()])?;
                (kept.private, kept.untrusted) = (kept.private.or(private), kept.untrusted.or(untrusted));
            }
            (stage, kept)
        } else {
            let occasion = match self.approved.take().zip(self.approval.as_ref()) {
                Some((waiting, _)) if waiting.call != digest => return Err(self.diverged().into()),
                Some((waiting, (id, _))) => Occasion::Approved(id.clone(), waiting.waived),
                None => Occasion::New,
            };
            self.make(asked, digest, occasion).await?
        };
        self.kept_bytes += child.result.as_ref().map_or(0, String::len);
        let result = if self.kept_bytes > MAX_KEPT_BYTES {
            self.obstacle
                .get_or_insert_with(|| "the results before it are more than the 32 MiB that can be kept".into());
            std::mem::replace(&mut child.result, Ok(String::new()))
        } else {
            child.result.clone()
        };
        self.ended.push(child);
        Ok((stage, result))
    }

    /// What the parent has read counts for its next child, as what an earlier call has read does.
    fn tell_run_of(&mut self, [file, private, untrusted]: &[Option<String>; 3]) -> Result<(), Stop> {
        let Call { gate, run, redactor, .. } = self.call;
        self.told[0] |= run.is_known_to_have_read();
        let (is_private, is_untrusted) =
            (Labels { private: true, untrusted: false }, Labels { private: false, untrusted: true });
        let sources = [(file, Labels::default()), (private, is_private), (untrusted, is_untrusted)];
        for ((source, labels), told) in sources.into_iter().zip(&mut self.told).filter(|(_, told)| !**told) {
            let Some(mut path) = source.clone() else { continue };
            redactor.mask_text(&mut path);
            gate.give_labels(run, (labels, true), &path, json!({ "path": path }))?;
            *told = true;
        }
        Ok(())
    }

    fn diverged(&self) -> Stop {
        let message = format!(
            "it ran again once it was approved, and by its call number {} it was not as before, so something that it reads has changed. The call that waited was not made, and nothing was written; run it anew",
            self.ended.len() + 1
        );
        Stop::new(Status::Conflict, Reason::Conflict, message)
    }

    async fn make(&mut self, asked: ChildCall, digest: String, occasion: Occasion) -> Result<(Stage, KeptChild), End> {
        let rests_on = (!asked.stage.is_empty()).then_some(asked.opened);
        let (ChildCall { tool, arguments, stage, .. }, Call { gate, run, request, .. }) = (asked, self.call);
        let withheld = self.ended.iter().filter(|child| child.is_withheld && matches!(occasion, Occasion::New));
        let child = Child {
            stage: LentStage::new(stage),
            link: json!({ "tool": request.tool, "call": self.script.id, "index": self.ended.len() }),
            inherited: self.own_asks.iter().chain(withheld.flat_map(|child| &child.deferred)).cloned().collect(),
            one_off: self.approval.as_ref().map(|(_, one_off)| one_off.clone()),
            occasion,
        };
        let request = Request {
            // A text that is no JSON is refused as any other value that is no object is.
            arguments: serde_json::from_str(&arguments).unwrap_or(Value::String(arguments)),
            tool,
            dry_run: request.dry_run,
            cancel: self.cancel.clone(),
            key: request.key.clone(),
            parent: Some(request.tool.clone()),
            ..Request::default()
        };
        let (stage, (mut call, arguments)) = (child.stage.clone(), Call::new(gate, run, request));
        call.child = Some(child);
        let Recorded { outcome, mut evidence } = run_child(&call, arguments).await;
        let (tool, has_staged) =
            (&call.request.tool, outcome.status == Status::Ok && !outcome.effects.staged.is_empty());
        let granted = evidence.granted.take();
        if (has_staged || outcome.status == Status::Pending) && !self.script.terms.contains_key(tool) {
            self.script
                .terms
                .insert(tool.clone(), terms_of_child(&call, self.approval.as_ref().map(|(_, one_off)| one_off)).await?);
        }
        if outcome.status == Status::Pending {
            return Err(End::Wait(tool.clone(), digest, evidence));
        }
        let stage = match granted.filter(|_| outcome.status == Status::Ok) {
            Some(granted) => {
                self.in_hand.extend(std::mem::take(&mut evidence.opened.in_hand));
                stage.keep(|path| granted.grant.files.display(path))
            }
            None => stage.roll_back(),
        };
        let stage = stage.map_err(|error| {
            Stop::new(Status::Error, Reason::Storage, format!("the changes of {tool} could not be staged: {error}"))
        })?;
        if has_staged && evidence.can_leave_sandbox {
            self.obstacle.get_or_insert_with(|| {
                format!("{tool}, which has written before it, can also send and so cannot run again")
            });
        }
        let rests_on = rests_on.filter(|_| !outcome.effects.read.is_empty());
        Ok((stage, KeptChild { rests_on, ..kept(&call, digest, has_staged, outcome, *evidence) }))
    }

    /// Adds what the children mean for the parent to its evidence. Returns why the host has ended it, if that has.
    pub(super) fn hand_over(mut self, has_succeeded: bool, evidence: &mut Evidence) -> Option<Stop> {
        let effects = &mut evidence.effects;
        if effects.private.is_none() {
            evidence.private_sources = self.ended.iter().flat_map(|child| child.private_sources.clone()).collect();
        }
        effects.private = effects.private.take().or_else(|| self.ended.iter().find_map(|child| child.private.clone()));
        effects.untrusted =
            effects.untrusted.take().or_else(|| self.ended.iter().find_map(|child| child.untrusted.clone()));
        // What was sent before an approval stands, even if the second run has not got as far.
        let all = || self.ended.iter().chain(&self.expected);
        effects.unstaged = all().any(|child| child.has_acted);
        // Only the first are named, so those that may have changed something lead.
        let acted_first = all().filter(|child| child.has_acted).chain(all().filter(|child| !child.has_acted));
        let sent = Vec::from_iter(acted_first.flat_map(|child| child.sent.clone()));
        self.script.sent = (!sent.is_empty()).then(|| listed(sent.into_iter(), ", "));
        evidence.opened.in_hand.extend(std::mem::take(&mut self.in_hand));
        evidence.asks.take_over(self.ended.iter().flat_map(|child| child.deferred.clone()));
        let stop = match self.end.take() {
            Some(End::Stop(stop)) => Some(stop),
            Some(End::Wait(tool, digest, child)) => self.wait(tool, digest, *child, evidence).err(),
            None if has_succeeded && self.approved.is_some() => Some(self.diverged()),
            None => None,
        };
        evidence.script = Some(self.script.into());
        stop
    }

    /// Leaves `evidence` as that of a call which is to be held for `child`.
    fn wait(&mut self, tool: String, call: String, child: Evidence, evidence: &mut Evidence) -> Result<(), Stop> {
        let readings =
            self.tape.readings().ok_or_else(|| "it has read the clock too often for that to be kept".to_owned());
        let readings = self.obstacle.take().map_or(readings, Err).map_err(|why| {
            let message = format!("{tool} needs a person's approval, and this call cannot wait for that, since {why}. Make that call first, or by itself");
            Stop::new(Status::Limit, Reason::Approvals, message)
        })?;
        let (parent, mut waived) = (&self.call.request.tool, evidence.asks.waived().to_vec());
        let mut note = format!("{parent} makes this call, and goes on once it is approved");
        // The person is then shown the parent's own causes too.
        if child.can_leave_sandbox && !self.own_asks.is_empty() {
            waived.extend(self.own_asks.iter().map(|cause| cause.code.clone()));
            note += &format!(". That approves {parent} too, with {}", evidence.arguments);
        }
        evidence.had_own_asks = !self.own_asks.is_empty();
        evidence.asks = Asks::new(self.call.gate.mode, waived);
        evidence.asks.take_over(child.asks.open().iter().cloned());
        (evidence.hosts, evidence.source) = (child.hosts, Some(Source::HeldRequest));
        let (kept, waived) = (std::mem::take(&mut self.ended), child.asks.waived().into());
        self.script.waiting =
            Some(WaitingChild { tool, arguments: child.arguments, call, waived, note, kept, readings });
        Ok(())
    }
}

impl From<Stop> for End {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// Boxed, since the path then holds itself.
fn run_child<'a>(call: &'a Call<'a>, arguments: Value) -> BoxFuture<'a, Recorded> {
    let tool = if call.gate.has_seen(&call.request.tool) { call.request.tool.as_str() } else { "unknown" };
    let span = tracing::info_span!(
        target: "gen_ai",
        "execute_tool",
        otel.name = format!("execute_tool {tool}"),
        gen_ai.operation.name = "execute_tool",
        gen_ai.conversation.id = call.run.id(),
        gen_ai.tool.name = tool,
        cofferdam.status = tracing::field::Empty,
    );
    let run = async move {
        let recorded = super::run(call, arguments, Origin::Caller).await;
        tracing::Span::current().record("cofferdam.status", recorded.outcome.status.as_str());
        recorded
    };
    run.instrument(span).boxed()
}

fn kept(call: &Call<'_>, digest: String, has_staged: bool, outcome: Outcome, evidence: Evidence) -> KeptChild {
    let result = match (outcome.status, outcome.reason) {
        (Status::Ok, _) | (_, None) => Ok(outcome.output_json().to_string()),
        (status, Some(reason)) => Err(Stop::new(status, reason, outcome.message.clone().unwrap_or_default())),
    };
    let (tool, open) = (
        &call.request.tool,
        if evidence.source.is_some() && evidence.asks.must_wait() { evidence.asks.own() } else { &[] },
    );
    let in_parents_terms = |cause: &ApprovalCause| ApprovalCause {
        code: cause.code.clone(),
        text: format!("it has called {tool}, and {}", cause.text),
    };
    let holds_data = open.iter().any(|cause| matches!(cause.code, ApprovalCode::PersonalData { .. }));
    let has_acted = outcome.effects.unstaged || outcome.effects.changing_requests().next().is_some();
    let Effects { read, requests, private, untrusted, .. } = outcome.effects;
    let sent = Vec::from_iter(requests.iter().map(|request| format!("{} {}", request.method, request.url)));
    KeptChild {
        call: digest,
        result,
        has_staged,
        deferred: open.iter().map(in_parents_terms).collect(),
        is_withheld: holds_data || !(read.is_empty() || call.gate.catalog.is_bundled(tool)),
        private_sources: if private.is_some() { evidence.private_sources } else { BTreeSet::new() },
        private,
        untrusted,
        sent: if sent.is_empty() && has_acted { vec![format!("a call of {tool}")] } else { sent },
        has_acted,
        rests_on: None,
    }
}

fn as_failure(Stop { status, reason, message }: Stop) -> ChildFailure {
    ChildFailure { status: status.as_str().into(), reason: reason.as_str().into(), message }
}
