//! Recent calls and costs, kept up to date by reading only the new events.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use cofferdam_internal_agent::for_each_cost;
use cofferdam_internal_config::AutoKill;
use cofferdam_internal_gate::{Filter, Ledger, LedgerError};
use cofferdam_internal_store::Tally;
use jiff::Timestamp;

use super::rules::{Calls, Costs};

const HOUR: Duration = Duration::from_secs(3600);

/// Switching the kill switch off voids what has happened so far, or it would come on again at once.
#[derive(Default)]
pub(super) struct Samples {
    /// The last event that has been read.
    seen: Option<i64>,
    /// Of the last hour, by the second.
    calls: VecDeque<Tally>,
    /// Of the last hour.
    costs: VecDeque<(Timestamp, f64)>,
    /// Of all hours that the mean covers, by their number. Nothing voids these.
    hours: BTreeMap<i64, f64>,
}

fn hour_of(time: Timestamp) -> i64 {
    time.as_second() / HOUR.as_secs() as i64
}

fn last_off(ledger: &Ledger, after: i64, through: Option<i64>) -> Result<i64, LedgerError> {
    let off = Filter { kinds: vec!["kill".into()], reasons: vec!["off".into()], after, through, ..Filter::default() };
    ledger.before_last(&off, 0)
}

impl Samples {
    pub(super) fn catch_up(&mut self, ledger: &Ledger) -> Result<(), LedgerError> {
        let (now, newest) = (Timestamp::now(), ledger.newest()?);
        let (recent, history) = (now - HOUR, now - HOUR * AutoKill::HISTORY_HOURS);
        let start = |time| self.seen.map_or_else(|| ledger.last_before(time), Ok);
        let (recent_start, history_start) = (start(recent)?, start(history)?);
        let off = last_off(ledger, recent_start, Some(newest))?;
        let calls = ledger.tally(recent_start.max(off), newest, Duration::from_secs(1))?;
        let (mut costs, mut hours) = (Vec::new(), self.hours.clone().split_off(&hour_of(history)));
        for_each_cost(
            ledger,
            Filter { after: history_start, through: Some(newest), ..Filter::default() },
            |event, spent| {
                if spent.known_cost() > 0.0 && !event.is_trial() {
                    *hours.entry(hour_of(event.time)).or_default() += spent.known_cost();
                    costs.extend((event.seq > off && event.time > recent).then_some((event.time, spent.known_cost())));
                }
            },
        )?;
        // Only now that nothing can fail, so that no event is counted twice.
        self.calls.retain(|tally| off == 0 && tally.time > recent);
        self.costs.retain(|(time, _)| off == 0 && *time > recent);
        self.calls.extend(calls);
        self.costs.extend(costs);
        (self.hours, self.seen) = (hours, Some(newest));
        Ok(())
    }

    pub(super) fn is_void(&self, ledger: &Ledger) -> Result<bool, LedgerError> {
        Ok(last_off(ledger, self.seen.unwrap_or(0), None)? > 0)
    }

    pub(super) fn calls_since(&self, time: Timestamp) -> BTreeMap<Option<String>, Calls> {
        let mut roles = BTreeMap::<_, Calls>::new();
        for tally in self.calls.iter().filter(|tally| tally.time >= time) {
            let calls = roles.entry(tally.role.clone()).or_default();
            (calls.all, calls.failed) = (calls.all + tally.calls, calls.failed + tally.errors);
        }
        roles
    }

    /// The earlier hours are those of the clock that lie wholly before the last 60 minutes.
    pub(super) fn hourly_costs(&self, now: Timestamp) -> Costs {
        Costs {
            last_hour: self.costs.iter().map(|(_, cost)| cost).sum(),
            earlier: self.hours.range(..hour_of(now - HOUR)).map(|(_, cost)| *cost).collect(),
        }
    }
}
