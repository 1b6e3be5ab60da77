//! What a gate goes by, and how that differs from the accepted lock. A review and `--locked` share this, so they agree.

use std::sync::Arc;

use cofferdam_internal_config::lock::{AgentTerms, HarnessTerms, Lock};
use cofferdam_internal_config::{Config, ConfigError};
use cofferdam_internal_gate::catalog::{Loaded, Plugins};
use cofferdam_internal_gate::{Gate, LockCheck};
use cofferdam_internal_policy::{Reason, Stop};

use crate::compare::{self, Change, Shift};
use crate::terms::{self, Holds};

pub(crate) struct Today<'a> {
    pub(crate) plugins: Vec<&'a Loaded>,
    /// Each plugin that does not load, with why.
    pub(crate) unusable: Vec<(&'a str, &'a str)>,
    /// Each context file that no model is given: its agent, its name and why it is closed.
    pub(crate) closed: Vec<[String; 3]>,
    pub(crate) holds: Holds<'a>,
    pub(crate) lock: Lock,
}

impl<'a> Today<'a> {
    pub(crate) fn of(gate: &'a Gate, all: &Plugins<'a>, mut harness: HarnessTerms) -> Self {
        let (mut plugins, mut unusable) = (Vec::new(), Vec::new());
        for &(name, loaded) in all {
            match loaded {
                Ok(loaded) => plugins.push(loaded),
                Err(stop) => unusable.push((name, stop.message.as_str())),
            }
        }
        let (closed, holds) = (take_closed_context(gate, &mut harness), Holds::new(gate.config()));
        let lock = terms::of(&holds, &plugins, harness);
        Self { plugins, unusable, closed, holds, lock }
    }
}

/// Takes out the context files that no model is given, so that to open one later is a widening.
fn take_closed_context(gate: &Gate, harness: &mut HarnessTerms) -> Vec<[String; 3]> {
    let mut closed = Vec::new();
    for AgentTerms { name, context, .. } in &mut harness.agents {
        context.retain(|file| {
            let Err(why) = gate.context_file(file) else { return true };
            closed.push([name.clone(), file.clone(), why.to_string()]);
            false
        });
    }
    closed
}

pub(crate) fn changes(gate: &Gate, accepted: &Lock, today: &Lock, unusable: &[(&str, &str)]) -> Vec<Change> {
    let (config, catalog) = (gate.config(), gate.catalog());
    // A checkout that lacks a plugin's file says nothing of what the plugin holds where it is there.
    let absent = config.configured().filter(|name| accepted.plugins.contains_key(*name) && !catalog.has_plugin(name));
    let why = "still has its entry in the config, but no file; restore the file, or remove the entry";
    let unknown: Vec<_> = unusable.iter().copied().chain(absent.map(|name| (name, why))).collect();
    compare::changes(&config.workspace.base, accepted, today, &unknown)
}

/// The comparison for a gate under `--locked`. `harness` reads the agents and engines of a config.
pub fn lock_check(harness: fn(&Config) -> Result<HarnessTerms, ConfigError>) -> LockCheck {
    Arc::new(move |gate: &Gate, accepted: &Lock, all: &Plugins<'_>| {
        // A review needs no secret and no granted path. A plugin that lacks one holds nothing, and stops no other.
        // Nor does an upstream that is down. It is compared once it is up, since the gate is then opened again.
        let holds_nothing = |name: &str, stop: &Stop| {
            stop.reason == Reason::Config || (stop.reason != Reason::Lock && gate.config().upstreams.contains_key(name))
        };
        let all = Vec::from_iter(
            all.iter().copied().filter(|(name, loaded)| !loaded.as_ref().is_err_and(|stop| holds_nothing(name, stop))),
        );
        let Today { lock, unusable, .. } = Today::of(gate, &all, harness(gate.config())?);
        let mut changes = changes(gate, accepted, &lock, &unusable);
        changes.retain(|change| change.shift != Shift::Narrows);
        Ok(changes.iter().map(ToString::to_string).collect())
    })
}
