//! Drives the recorded turns of a run through today's policy. No model is asked and no plugin runs.
//!
//! A first pass notes where each call and record is. The second reads them one at a time, so no output is held for long.

mod recording;
mod timeline;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_internal_gate::{Caller, Ledger, Outcome, Rehearsal, Request, Run, misused};
use cofferdam_internal_policy::{Reason, Status};
use jiff::Timestamp;
use serde_json::Value;

use self::recording::{CLIENT_PREFIX, Places, Recording};
use self::timeline::{Proposal, Timeline};
pub use self::verdict::{Difference, Replay, Verdict};
use crate::budget::Budget;
use crate::config::{Agent, Settings};
use crate::context::Context;
use crate::conversation::{Conversation, gone, visit};
use crate::flow::KEY_PREFIX;
use crate::record::{Entry, Mandate, Record, Step};
use crate::{Stopped, stopped};

/// One conversation under today's config.
struct Thread {
    agent: Agent,
    budget: Budget,
    run: Arc<Run>,
    conversation: Conversation,
    /// Whether a stop of this task has been reported.
    is_stopped: bool,
}

impl Thread {
    fn stop_rules(&self, rehearsal: &Rehearsal, time: Timestamp) -> Verdict {
        let Conversation { setup, task, run, open, .. } = &self.conversation;
        let (calls, loops) = (
            open.as_ref().map_or(&[][..], |turn| &turn.calls),
            self.agent.loops(&setup.agent, rehearsal.gate(), &self.run),
        );
        let checked = self.budget.check(task, run).and_then(|()| self.conversation.check_loops(calls, &loops, time));
        Verdict::of(&checked.err().unwrap_or_default(), false)
    }
}

/// Replays the run `id` of `ledger`.
///
/// # Errors
/// There is no such run, part of it is gone, or today's config cannot be used or lacks its agent.
pub async fn replay(ledger: &Ledger, rehearsal: &Rehearsal, id: &str) -> Result<Replay, Stopped> {
    let (settings, recording) = (Settings::read(rehearsal.gate().config())?, Recording { ledger, id });
    let (Places { by_key: mut calls, by_approval }, mut entries) = (recording.places()?, Vec::new());
    visit(ledger, id, |event, _| entries.push(event.seq))?;
    // No model has proposed the calls of a flow, or those of a client.
    let is_direct = |key: &str| key.starts_with(KEY_PREFIX) || key.starts_with(CLIENT_PREFIX);
    let mut direct = Vec::from_iter(calls.extract_if(|key, _| is_direct(key)).map(|(_, call)| call));
    direct.sort_by_key(|call| call.first);
    if entries.is_empty() && direct.is_empty() {
        let message = format!("the ledger has no step and no call of a run `{id}`; `cofferdam runs` lists the runs");
        return Err(stopped(Status::Invalid, Reason::UnknownRun, message));
    }

    rehearsal.follow(ledger, id)?;
    let whole = rehearsal.run(Caller { run: Some(id.into()), ..Caller::default() }, None);
    let mut timeline = Timeline::new(rehearsal, recording, &whole, by_approval)?;
    direct.into_iter().for_each(|place| timeline.add_call(place, None));
    let (mut steps, mut threads) = (0, BTreeMap::<String, Thread>::new());
    for seq in entries {
        timeline.advance_to(seq).await?;
        let mut event = recording.event(seq)?;
        let (mut entry, time, role) = (Entry::read(&mut event).ok_or_else(|| gone(id))?, event.time, event.role);
        if let (Record::Agent(setup), false) = (&entry.record, threads.contains_key(&entry.thread)) {
            let (agent, conversation) = (
                if setup.is_bare { Agent::default() } else { settings.agent(&setup.agent).map_err(misused)? },
                Conversation::of_role(role),
            );
            let run = rehearsal.run(agent.resuming_caller(&setup.agent, id, conversation.role.clone()), Some(&whole));
            threads.insert(
                entry.thread.clone(),
                Thread {
                    budget: Budget::of_agent(&setup.agent, &agent, &settings),
                    agent,
                    run,
                    conversation,
                    is_stopped: false,
                },
            );
        }
        let Some(thread) = threads.get_mut(&entry.thread) else { continue };
        if let Record::Task { text, vouches: None } = &entry.record
            && entry.thread.is_empty()
        {
            rehearsal.gate().add_task(&whole, text)?;
        }
        let then = match &entry.record {
            Record::Model(_) | Record::Mandate(_) | Record::Results { .. } => {
                Some(Verdict::of(&Outcome::default(), false))
            }
            Record::End { status: Status::Limit, reason, message }
                if !matches!(reason, Some(Reason::Time | Reason::CutOff | Reason::Context)) =>
            {
                Some(Verdict { status: Status::Limit, reason: *reason, message: message.clone() })
            }
            _ => None,
        };
        thread.is_stopped &= !matches!(entry.record, Record::Task { .. });
        let (step, agent) = (thread.conversation.run.steps, thread.conversation.setup.agent.clone());
        if !thread.is_stopped
            && let Some((then, now)) = then.map(|then| (then, thread.stop_rules(rehearsal, time)))
            && !then.is_like(&now)
        {
            thread.is_stopped = now.status != Status::Ok;
            timeline.add_difference(Difference {
                step,
                agent: agent.clone(),
                tool: None,
                parent: None,
                arguments: Value::Null,
                then,
                now,
            });
        }
        let (is_step, was_masked) = (matches!(entry.record, Record::Model(_)), entry.masked);
        if let Record::Model(Step { usage, cost, .. }) | Record::Mandate(Mandate { usage, cost, .. }) =
            &mut entry.record
        {
            *cost = thread.budget.price.map(|price| price.of(*usage));
            steps += 1;
        }
        thread.conversation.apply(seq, time, entry);
        // No verdict depends on what a model is sent.
        thread.conversation.context = Context::default();
        if !is_step {
            continue;
        }
        let Some(turn) = &thread.conversation.open else { continue };
        // The calls of a turn are admitted in order, however they end.
        let (mut made, mut next_began) = (Vec::new(), i64::MAX);
        for (index, call) in turn.calls.iter().enumerate().rev() {
            let Some(mut place) = calls.remove(&turn.key(index)) else { continue };
            next_began = next_began.min(place.began);
            if place.went_ahead {
                place.began = next_began;
            }
            made.push((place, call));
        }
        for (place, call) in made.into_iter().rev() {
            let request = Request { tool: call.name.clone(), arguments: call.arguments.clone(), ..Request::default() };
            let (run, lacks_arguments) = (thread.run.clone(), was_masked && call.broken.is_some());
            timeline.add_call(
                place,
                Some(Proposal { run, step: step + 1, agent: agent.clone(), request, lacks_arguments }),
            );
        }
    }
    Ok(Replay { steps, ..timeline.finish().await? })
}
