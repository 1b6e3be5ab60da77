//! The difference between two locks.
//!
//! One function lists what a lock allows that another does not. Applied one way round it gives the widenings, and the
//! other way the narrowings. Whatever it cannot prove to be covered counts as allowed.

mod agents;
mod files;
mod grants;
mod policy;
mod targets;
mod upstreams;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::host_path;
use serde::Serialize;

use cofferdam_internal_config::lock::{Lock, SchemaTerms};

/// The kind of a change. All but a narrowing need a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    /// A plugin is new, has other code or another sidecar, or no longer loads.
    Code,
    /// A model is told something else of a tool.
    Description,
    /// Something is allowed that was not.
    #[serde(rename = "wider")]
    Widens,
    /// Something is no longer allowed.
    #[serde(rename = "narrower")]
    Narrows,
}

/// One difference from the lock.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Its kind.
    #[serde(rename = "kind")]
    pub shift: Shift,
    /// The plugins, tools, roles or agents that it concerns.
    pub subjects: Vec<String>,
    /// What they can now do, or for a narrowing could before.
    pub what: String,
    /// For a description, the lines that differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.subjects.join(", "), self.what)
    }
}

/// One thing that a lock allows beyond another, in the words for each direction.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Gain {
    /// Absent where it is worth saying only once it is lost.
    wider: Option<String>,
    narrower: String,
}

impl Gain {
    fn new(wider: impl Into<String>, narrower: impl Into<String>) -> Self {
        Self { wider: Some(wider.into()), narrower: narrower.into() }
    }

    /// Of something to do.
    fn ability(what: impl Display) -> Self {
        Self::new(format!("can now {what}"), format!("can no longer {what}"))
    }

    /// Of freedom from a check.
    fn without(check: impl Display) -> Self {
        Self::new(format!("no longer has {check}"), format!("now has {check}"))
    }

    fn longer_loops() -> Self {
        Self::new("can now loop for longer", "now has its loops stopped sooner")
    }

    fn followed_by(self, more: &str) -> Self {
        Self { wider: self.wider.map(|wider| wider + more), narrower: self.narrower + more }
    }
}

/// Two locks, and what `new` allows beyond `old`.
struct Excess<'a> {
    base: &'a Path,
    old: &'a Lock,
    new: &'a Lock,
    /// Subjects, by what they can do.
    found: BTreeMap<Gain, BTreeSet<String>>,
}

impl Excess<'_> {
    fn add(&mut self, subject: impl Into<String>, gain: Gain) {
        self.found.entry(gain).or_default().insert(subject.into());
    }

    fn host(&self, name: &str) -> PathBuf {
        host_path(self.base, name)
    }
}

pub(super) fn changes(base: &Path, old: &Lock, new: &Lock, unusable: &[(&str, &str)]) -> Vec<Change> {
    let change =
        |shift, subject: &str, what: String| Change { shift, subjects: vec![subject.into()], what, diff: None };
    let mut changes: Vec<Change> =
        unusable.iter().map(|(name, why)| change(Shift::Code, name, (*why).into())).collect();
    for (name, plugin) in &new.plugins {
        let Some(before) = old.plugins.get(name) else {
            changes.push(change(
                Shift::Code,
                name,
                match &plugin.upstream {
                    Some(upstream) => format!("is new: {}", upstream.is),
                    None => format!("is new, with {}", plugin.digest),
                },
            ));
            continue;
        };
        if let Some((was, is)) = before.upstream.as_ref().zip(plugin.upstream.as_ref()) {
            changes.extend(upstreams::other_code(was, is).map(|what| change(Shift::Code, name, what)));
        } else if before.digest != plugin.digest {
            changes.push(change(
                Shift::Code,
                name,
                format!("has other code: {}, and not {}", plugin.digest, before.digest),
            ));
        }
        let sidecar = match (&before.sidecar, &plugin.sidecar) {
            (None, Some(_)) => Some("has a new sidecar"),
            (Some(_), None) => Some("has lost its sidecar"),
            (was, is) => (was != is).then_some("has another sidecar"),
        };
        changes.extend(sidecar.map(|what| change(Shift::Code, name, what.into())));
        let mut texts =
            vec![(name, "description", Some(before.description.as_str()), Some(plugin.description.as_str()))];
        for (name, tool) in &plugin.tools {
            let before = before.tools.get(name);
            texts.push((
                name,
                "description",
                before.map(|tool| tool.description.as_str()),
                Some(tool.description.as_str()),
            ));
            for (part, was, is) in [
                ("input schema", before.map(|tool| &tool.input_schema), Some(&tool.input_schema)),
                ("output schema", before.and_then(|tool| tool.output_schema.as_ref()), tool.output_schema.as_ref()),
            ] {
                if !was.zip(is).is_some_and(|(was, is)| was.is_same_as(is)) {
                    texts.push((name, part, was.map(SchemaTerms::text), is.map(SchemaTerms::text)));
                }
            }
        }
        for (subject, part, before, after) in texts.into_iter().filter(|(.., before, after)| before != after) {
            let [before, after] = [before, after].map(|text| format!("{}\n", text.map_or("", str::trim_end)));
            let diff = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(1).to_string();
            changes.push(Change {
                diff: Some(diff),
                ..change(Shift::Description, subject, format!("has another {part}"))
            });
        }
    }
    let is_gone = |name: &&String| !new.plugins.contains_key(*name) && !unusable.iter().any(|(other, _)| other == name);
    changes.extend(old.plugins.keys().filter(is_gone).map(|name| change(Shift::Narrows, name, "is removed".into())));
    for (shift, old, new) in [(Shift::Widens, old, new), (Shift::Narrows, new, old)] {
        let mut excess = Excess { base, old, new, found: BTreeMap::new() };
        excess.of_grants();
        excess.of_upstreams();
        excess.of_policy();
        excess.of_targets();
        excess.of_labels();
        excess.of_agents();
        changes.extend(excess.found.into_iter().filter_map(|(gain, subjects)| {
            let what = if shift == Shift::Widens { gain.wider? } else { gain.narrower };
            Some(Change { shift, subjects: subjects.into_iter().collect(), what, diff: None })
        }));
    }
    changes.sort_by_key(|change| change.shift);
    changes
}
