//! An agent's limits. Steps and time count for each task, and tokens and cost for the whole run.

use std::num::NonZeroU64;
use std::time::Duration;

use cofferdam_internal_gate::{Size, Status, Time};
use serde::Deserialize;
use toml::Spanned;

use crate::cost::{Amount, Price, Spent, rounded};
use crate::{Stopped, stopped};

const STEPS: u64 = 50;
const TIME: Duration = Duration::from_secs(30 * 60);
const RESULT_BYTES: u64 = 32 << 10;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    steps: Option<NonZeroU64>,
    time: Option<Time>,
    tokens: Option<NonZeroU64>,
    pub(crate) cost: Option<Spanned<Amount>>,
    result: Option<Size>,
}

/// Limits, and the table of the config that sets them.
#[derive(Clone)]
pub(crate) struct Budget {
    pub(crate) limits: Limits,
    pub(crate) table: String,
    /// For steps that were taken before there was a price.
    pub(crate) price: Option<Price>,
}

impl Budget {
    /// The most steps of a task, and the most tokens of a run.
    pub(crate) fn counts(&self) -> (u64, Option<u64>) {
        (self.limits.steps.map_or(STEPS, NonZeroU64::get), self.limits.tokens.map(NonZeroU64::get))
    }

    pub(crate) fn time(&self) -> Duration {
        self.limits.time.map_or(TIME, |time| time.0)
    }

    /// The most of one result that a model is shown at once.
    pub(crate) fn result_bytes(&self) -> usize {
        self.limits.result.map_or(RESULT_BYTES, |size| size.0) as usize
    }

    /// Whether there is room for another step.
    pub(crate) fn check(&self, task: &Spent, run: &Spent) -> Result<(), Stopped> {
        let steps = self.limits.steps.map_or(STEPS, NonZeroU64::get);
        let cost = self.limits.cost.as_ref().map(|cost| cost.get_ref().0);
        let charged = rounded(run.charged + self.price.map_or(0.0, |price| price.of(run.unpriced)));
        if let Some(cost) = cost.filter(|cost| charged >= *cost) {
            Err(self.used_up("cost", format!("the run has cost {charged}, and its budget is {cost}")))
        } else if let Some(tokens) = self.limits.tokens.filter(|tokens| run.tokens() >= tokens.get()) {
            Err(self.used_up("tokens", format!("the run has used {} tokens, and its budget is {tokens}", run.tokens())))
        } else if task.steps >= steps {
            Err(self.used_up("steps", format!("the task has used all its steps ({steps})")))
        } else if task.time >= self.time() {
            Err(self.out_of_time())
        } else {
            Ok(())
        }
    }

    pub(crate) fn out_of_time(&self) -> Stopped {
        self.used_up("time", format!("the task has used its {}", humantime::format_duration(self.time())))
    }

    fn used_up(&self, key: &str, what: String) -> Stopped {
        stopped(
            Status::Limit,
            key,
            format!("{what}. To go on, raise limits.{key} under [{}] and resume the run", self.table),
        )
    }
}
