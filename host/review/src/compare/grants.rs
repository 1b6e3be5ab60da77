//! What the tools of one lock hold beyond those of another.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

use cofferdam_internal_grant::{Level, Requests, UrlIndex, UrlRule};

use super::{Excess, Gain};
use crate::held::{Levels, Sent, identity, is_covered};
use cofferdam_internal_config::lock::{Hold, LimitTerms, PluginTerms};

impl Excess<'_> {
    pub(super) fn of_grants(&mut self) {
        let (old, new) = (self.old, self.new);
        for (name, plugin) in &new.plugins {
            for (tool, terms) in &plugin.tools {
                for what in self.beyond(old.holds(None, tool).unwrap_or_default(), &terms.holds) {
                    self.add(tool, Gain::ability(what));
                }
            }
            for tool in
                plugin.calls.iter().filter(|tool| old.plugins.get(name).is_none_or(|old| !old.calls.contains(*tool)))
            {
                self.add(name, Gain::ability(format!("call {tool}")));
            }
            self.of_secrets(name, plugin);
            if let Some(before) = old.plugins.get(name) {
                self.of_plugin(name, before, plugin);
            }
        }
    }

    /// What `new` holds that `old` does not, each in words.
    pub(super) fn beyond(&self, old: &[Hold], new: &[Hold]) -> BTreeSet<String> {
        let mut beyond = BTreeSet::new();
        for hold in new.iter().filter(|hold| !old.contains(hold)) {
            let is_as_loose = |theirs: &Option<String>, ours| theirs.is_none() || theirs == ours;
            let wider = old.iter().filter(|other| {
                is_as_loose(&other.argument, &hold.argument) && is_as_loose(&other.file_name, &hold.file_name)
            });
            let (ours, of_wider) = (Levels::of(self.base, hold), Levels::of_each(self.base, wider.clone()));
            let of_any_argument = Levels::of_each(self.base, old.iter().filter(|other| other.file_name.is_none()));
            // Levels change only at these paths, so to compare them there is to compare them everywhere.
            for name in wider.clone().chain([hold]).flat_map(|hold| hold.paths.keys()) {
                let path = self.host(name);
                let level = ours.at(&path);
                let is_among = |others: &[Levels]| others.iter().any(|other| other.at(&path) >= level);
                if level != Level::None && !is_among(&of_wider) {
                    let verb = if level == Level::Write { "write" } else { "read" };
                    let only = hold.file_name.as_ref().map(|file| format!("each {file} in ")).unwrap_or_default();
                    let unbound = if is_among(&of_any_argument) { " beyond what its argument names" } else { "" };
                    beyond.insert(format!("{verb} {only}{name}{unbound}"));
                }
            }
            beyond.extend((hold.state && !old.iter().any(|other| other.state)).then(|| "keep files in /state".into()));
            let same: HashSet<_> = wider.clone().flat_map(|other| &other.requests).map(identity).collect();
            let sent = LazyCell::new(|| Sent::of(wider.clone()));
            let is_new = |requests: &&Requests| !same.contains(&identity(requests)) && !sent.include(requests);
            beyond.extend(hold.requests.iter().filter(is_new).map(|requests| format!("send {requests}")));
            let is_new =
                |(name, value): &(&String, &String)| !old.iter().any(|other| other.env.get(*name) == Some(value));
            beyond.extend(hold.env.iter().filter(is_new).map(|(name, value)| format!("see {name}={value}")));
        }
        beyond
    }

    fn of_plugin(&mut self, name: &str, old: &PluginTerms, new: &PluginTerms) {
        let (has_files, mut found) = (new.holds().any(|hold| !hold.paths.is_empty()), Vec::new());
        if has_files {
            self.of_files(name, old, new);
            let named: HashSet<_> = old.obeyed.iter().map(|named| self.host(named)).collect();
            let is_new = |path: &&String| !named.contains(&self.host(path));
            found.extend(new.obeyed.iter().filter(is_new).map(|path| format!("change {path} without approval")));
        }
        if has_requests(new) {
            found.extend((new.private_network && !old.private_network).then(|| "reach private addresses".into()));
            let route = new.proxy.as_ref().map_or("directly".into(), |proxy| format!("by way of {proxy}"));
            found.extend((new.proxy != old.proxy).then(|| format!("send its requests {route}")));
            found.extend(uncovered(&new.trusted, &old.trusted).map(|url| format!("trust {url}")));
        }
        found.extend(raised(
            &old.limits,
            &new.limits,
            has_files || new.holds().any(|hold| hold.state),
            has_requests(new),
        ));
        found.into_iter().for_each(|what| self.add(name, Gain::ability(what)));
    }

    /// A secret that is removed can no longer be sent, but neither is its value kept out of results any more.
    fn of_secrets(&mut self, name: &str, new: &PluginTerms) {
        let old = &self.old.plugins;
        for (secret, terms) in &new.secrets {
            let is_sent = has_requests(new) && old.get(name).and_then(|old| old.secrets.get(secret)) != Some(terms);
            let mut gain = match is_sent {
                true => Gain::ability(format!("send the secret {secret} {terms}")),
                false => Gain { wider: None, narrower: format!("has lost the secret {secret}") },
            };
            if old.values().all(|plugin| !plugin.secrets.contains_key(secret)) {
                gain.narrower += &format!(", and {secret} is no longer masked");
            } else if !is_sent {
                continue;
            }
            self.add(name, gain);
        }
    }
}

fn has_requests(plugin: &PluginTerms) -> bool {
    plugin.holds().any(|hold| !hold.requests.is_empty())
}

/// Those of `these` that are not among `those`, nor URL patterns that one of them covers.
pub(super) fn uncovered<'a>(
    these: &'a BTreeSet<String>,
    those: &'a BTreeSet<String>,
) -> impl Iterator<Item = &'a String> {
    let rules = LazyCell::new(|| UrlIndex::from_iter(those.iter().flat_map(|url| UrlRule::any_method(url))));
    these.difference(those).filter(move |url| !UrlRule::any_method(url).is_ok_and(|rule| is_covered(&rule, &rules)))
}

fn raised(old: &LimitTerms, new: &LimitTerms, has_files: bool, has_requests: bool) -> impl Iterator<Item = String> {
    let limits = [
        ("time", new.time.0 > old.time.0, new.time.to_string()),
        ("memory", new.memory.0 > old.memory.0, new.memory.to_string()),
        ("output", new.output.0 > old.output.0, new.output.to_string()),
        ("handles", new.handles > old.handles, new.handles.to_string()),
        ("disk", has_files && new.disk.0 > old.disk.0, new.disk.to_string()),
        ("transfer", has_requests && new.transfer.0 > old.transfer.0, new.transfer.to_string()),
        ("requests", has_requests && new.requests > old.requests, new.requests.to_string()),
        ("calls", old.calls.is_some() && new.calls > old.calls, new.calls.unwrap_or_default().to_string()),
    ];
    limits
        .into_iter()
        .filter(|(_, is_raised, _)| *is_raised)
        .map(|(name, _, value)| format!("go up to limits.{name} = {value}"))
}
