//! Takes the calls of a run through the rehearsal, in order with all else that bore on their verdicts: labels from
//! elsewhere, the task, mandates and approvals.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cofferdam_internal_gate::{BegunCall, Caller, Event, Filter, JudgedCall, LedgerError, Rehearsal, Request, Run};
use cofferdam_internal_policy::{Scope, Status};
use serde::Deserialize;

use super::recording::{Place, Recorded, Recording, field_in, text_in};
use super::verdict::{Difference, Replay, Verdict};
use crate::Stopped;
use crate::flow::Format1Flow;

/// A call, and who has made it.
pub(super) struct Proposal {
    pub(super) run: Arc<Run>,
    pub(super) step: u64,
    pub(super) agent: String,
    pub(super) request: Request,
    /// Whether the ledger has masked some of them.
    pub(super) lacks_arguments: bool,
}

enum Due<'a> {
    /// A call of a flow or a client has no proposal but its event.
    Begin(Place, Option<Box<Proposal>>),
    End(Box<Open<'a>>),
    Note(Box<Event>),
}

struct Open<'a> {
    call: BegunCall<'a>,
    place: Place,
    proposal: Proposal,
    then: Verdict,
    rank: usize,
}

pub(super) struct Timeline<'a> {
    rehearsal: &'a Rehearsal,
    recording: Recording<'a>,
    whole: Arc<Run>,
    format_1_flow: Option<Format1Flow>,
    /// By event. Calls that begin before an event come first, in the order of their ranks.
    due: BTreeMap<(i64, usize), Due<'a>>,
    last_rank: usize,
    /// For each approval, the first event of its call.
    approvals: HashMap<String, i64>,
    /// The calls that have waited, by their first event.
    waited: HashMap<i64, JudgedCall>,
    differences: Vec<(usize, Difference)>,
    found: Replay,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(
        rehearsal: &'a Rehearsal,
        recording: Recording<'a>,
        whole: &Arc<Run>,
        approvals: HashMap<String, i64>,
    ) -> Result<Self, Stopped> {
        let (Recording { ledger, id }, mut due) = (recording, BTreeMap::new());
        let approved = Filter { reasons: vec!["approved".into()], ..Filter::of_run(id, &["approval"]) };
        for filter in [Filter::of_run(id, &["context", "vouch", "mandate"]), approved] {
            ledger.for_each(&filter, |event| {
                due.insert((event.seq, usize::MAX), Due::Note(event.into()));
                Ok::<_, LedgerError>(())
            })?;
        }
        let format_1_flow = Format1Flow::read(ledger, id)?;
        format_1_flow.iter().try_for_each(|flow| rehearsal.gate().add_task(whole, &flow.task))?;
        Ok(Self {
            rehearsal,
            recording,
            whole: whole.clone(),
            format_1_flow,
            due,
            last_rank: 0,
            approvals,
            waited: HashMap::new(),
            differences: Vec::new(),
            found: Replay::default(),
        })
    }

    fn next_rank(&mut self) -> usize {
        self.last_rank += 1;
        self.last_rank
    }

    pub(super) fn add_call(&mut self, place: Place, proposal: Option<Proposal>) {
        let rank = self.next_rank();
        self.due.insert((place.began, rank), Due::Begin(place, proposal.map(Box::new)));
    }

    pub(super) fn add_difference(&mut self, difference: Difference) {
        let rank = self.next_rank();
        self.differences.push((rank, difference));
    }

    /// Does all that came before the event `seq`.
    pub(super) async fn advance_to(&mut self, seq: i64) -> Result<(), Stopped> {
        while let Some(next) = self.due.first_entry()
            && next.key().0 < seq
        {
            match next.remove_entry() {
                ((_, rank), Due::Begin(place, proposal)) => self.begin(place, proposal.map(|it| (*it, rank))).await?,
                (_, Due::End(open)) => self.end(*open).await?,
                (_, Due::Note(event)) => self.note(&event)?,
            }
        }
        Ok(())
    }

    pub(super) async fn finish(mut self) -> Result<Replay, Stopped> {
        self.advance_to(i64::MAX).await?;
        self.differences.sort_by_key(|(rank, _)| *rank);
        Ok(Replay { differences: self.differences.into_iter().map(|(_, found)| found).collect(), ..self.found })
    }

    fn note(&self, event: &Event) -> Result<(), LedgerError> {
        if event.kind != "approval" {
            return self.rehearsal.note_again(&self.whole, self.recording.ledger, event);
        }
        let call = text_in(event, "approval").and_then(|id| self.waited.get(self.approvals.get(&id)?));
        let scope = field_in(event, "for_run").and_then(|scope| Scope::deserialize(scope).ok());
        call.map_or(Ok(()), |call| self.rehearsal.approve(call, scope.unwrap_or_default()))
    }

    fn direct_proposal(&self, event: &Event) -> Proposal {
        let caller =
            Caller { role: event.role.clone(), agent: text_in(event, "agent"), run: Some(self.recording.id.into()) };
        let own = match (field_in(event, "own"), &self.format_1_flow) {
            (None, Some(flow)) => flow.own(&text_in(event, "key").unwrap_or_default()),
            (own, _) => own.and_then(|own| Vec::deserialize(own).ok()).unwrap_or_default(),
        };
        let arguments = field_in(event, "arguments").cloned().unwrap_or_default();
        Proposal {
            run: self.rehearsal.run(caller, Some(&self.whole)),
            step: 0,
            agent: if field_in(event, "key").is_some() { "flow" } else { "client" }.into(),
            lacks_arguments: arguments.to_string().contains("[redacted:"),
            request: Request {
                tool: event.tool.clone().unwrap_or_default(),
                arguments,
                own,
                parent: field_in(event, "parent").and_then(|parent| parent["tool"].as_str()).map(Into::into),
                dry_run: field_in(event, "dry_run") == Some(&true.into()),
                ..Request::default()
            },
        }
    }

    async fn begin(&mut self, place: Place, proposal: Option<(Proposal, usize)>) -> Result<(), Stopped> {
        let event = self.recording.event(place.first)?;
        let (proposal, rank) = proposal.unwrap_or_else(|| (self.direct_proposal(&event), self.next_rank()));
        let Recorded { time, verdict: then, facts } = self.recording.call(place, event)?;
        let call = self.rehearsal.begin(&proposal.run, proposal.request.clone(), time, facts).await;
        self.due.insert((place.first, usize::MAX), Due::End(Open { call, place, proposal, then, rank }.into()));
        Ok(())
    }

    async fn end(&mut self, Open { call, place, proposal, then, rank }: Open<'_>) -> Result<(), Stopped> {
        let Proposal { run, step, agent, request: Request { tool, arguments, parent, .. }, lacks_arguments } = proposal;
        let (outcome, judged) = call.end().await;
        let now = Verdict::of(&outcome, false);
        if place.has_waited {
            self.waited.insert(place.first, judged);
        } else if now.status == Status::Pending {
            self.rehearsal.approve(&judged, Scope::Call)?;
        }
        let turned_on_data = then.message.as_ref().is_some_and(|message| message.contains("personal data ("));
        let lacks_data = lacks_arguments || (turned_on_data && now.status == Status::Ok);
        if !then.is_like(&now) && lacks_data && self.rehearsal.gate().screens(&run, &tool) {
            self.found.unjudged += 1;
            return Ok(());
        }
        self.found.calls += 1;
        if !then.is_like(&now) {
            self.differences.push((rank, Difference { step, agent, tool: Some(tool), parent, arguments, then, now }));
        }
        Ok(())
    }
}
