//! When the kill switch comes on by itself, for whom, and in which words.

use std::collections::BTreeMap;

use cofferdam_internal_gate::{AutoKill, SwitchScope};

#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub(super) all: u64,
    pub(super) failed: u64,
}

pub(super) struct Costs {
    pub(super) last_hour: f64,
    /// Only the hours that had any cost, so that nights and weekends do not pull the mean down.
    pub(super) earlier: Vec<f64>,
}

pub(super) fn cost(settings: &AutoKill, Costs { last_hour, earlier }: &Costs) -> Option<(SwitchScope, String)> {
    let (hours, ratio) = (earlier.len(), settings.cost_ratio);
    let mean = earlier.iter().sum::<f64>() / hours as f64;
    (settings.on_cost && hours >= settings.min_hours.get() as usize && *last_hour > ratio * mean).then(|| {
        let why = format!(
            "the last hour cost {last_hour:.4}, over {ratio} times the mean of {mean:.4} in {hours} earlier hours"
        );
        (SwitchScope::All, why)
    })
}

/// If the other roles are sound, only the role with the most failures is stopped, so that it cannot stop everyone.
pub(super) fn errors(settings: &AutoKill, roles: &BTreeMap<Option<String>, Calls>) -> Option<(SwitchScope, String)> {
    let is_high = |all: u64, failed: u64| failed as f64 > settings.error_rate * all as f64;
    let (all, failed) = roles.values().fold((0, 0), |(all, failed), role| (all + role.all, failed + role.failed));
    if !settings.on_errors || all < settings.min_calls.get().into() || !is_high(all, failed) {
        return None;
    }
    let scope = match roles.iter().max_by_key(|(_, calls)| calls.failed)? {
        (Some(role), worst) if !is_high(all - worst.all, failed - worst.failed) => SwitchScope::Role(role.clone()),
        _ => SwitchScope::All,
    };
    let (window, percent) = (settings.window, (settings.error_rate * 1e4).round() / 100.0);
    Some((scope, format!("{failed} of the {all} calls in the last {window} failed, which is over {percent}%")))
}
