//! What the tools of one lock hold beyond those of another.

use std::collections::BTreeSet;

use cofferdam_internal_sandbox::{Level, UrlRule};

use super::Excess;
use crate::review::lock::{Hold, LimitTerms, PluginTerms};

impl Excess<'_> {
    pub(super) fn of_grants(&mut self) {
        let (old, new) = (self.old, self.new);
        for (name, plugin) in &new.plugins {
            for (tool, terms) in &plugin.tools {
                for what in self.beyond(old.holds(None, tool).unwrap_or_default(), &terms.holds) {
                    self.add(tool, what);
                }
            }
            if let Some(before) = old.plugins.get(name) {
                self.of_plugin(name, before, plugin);
            }
        }
    }

    /// What `new` holds that `old` does not, each in words.
    pub(super) fn beyond(&self, old: &[Hold], new: &[Hold]) -> BTreeSet<String> {
        let mut beyond = BTreeSet::new();
        for hold in new {
            let is_as_loose = |theirs: &Option<String>, ours| theirs.is_none() || theirs == ours;
            let wider = old.iter().filter(|other| {
                is_as_loose(&other.argument, &hold.argument) && is_as_loose(&other.file_name, &hold.file_name)
            });
            // Levels change only at these paths, so to compare them there is to compare them everywhere.
            for name in wider.clone().chain([hold]).flat_map(|hold| hold.paths.keys()) {
                let path = self.host(name);
                let level_in = |hold: &Hold| hold.level_at(self.base, &path);
                if level_in(hold) > wider.clone().map(level_in).max().unwrap_or(Level::None) {
                    let verb = if level_in(hold) == Level::Write { "write" } else { "read" };
                    let only = hold.file_name.as_ref().map(|file| format!("each {file} in ")).unwrap_or_default();
                    let was_bound =
                        old.iter().any(|other| other.file_name.is_none() && level_in(other) >= level_in(hold));
                    beyond.insert(format!(
                        "{verb} {only}{name}{}",
                        if was_bound { " beyond what its argument names" } else { "" }
                    ));
                }
            }
            let is_new = |requests: &&cofferdam_internal_sandbox::Requests| {
                !requests.is_within(wider.clone().flat_map(|other| &other.requests))
            };
            beyond.extend(hold.requests.iter().filter(is_new).map(|requests| format!("send {requests}")));
            let is_new =
                |(name, value): &(&String, &String)| !old.iter().any(|other| other.env.get(*name) == Some(value));
            beyond.extend(hold.env.iter().filter(is_new).map(|(name, value)| format!("see {name}={value}")));
        }
        beyond
    }

    fn of_plugin(&mut self, name: &str, old: &PluginTerms, new: &PluginTerms) {
        let holds = || new.tools.values().flat_map(|tool| &tool.holds);
        let (has_files, has_requests) =
            (holds().any(|hold| !hold.paths.is_empty()), holds().any(|hold| !hold.requests.is_empty()));
        let mut found = Vec::new();
        if has_files {
            found.extend(lifted(&old.deny, &new.deny));
            let is_new = |(guest, host): &(&String, &String)| old.aliases.get(*guest) != Some(host);
            found.extend(new.aliases.iter().filter(is_new).map(|(guest, host)| format!("reach {host} as {guest}")));
            // Deny rules know a path by its alias too, and an alias hides what else has its name.
            let is_held = |name: &str| {
                let (path, held) = (self.host(name), holds().flat_map(|hold| hold.paths.keys()));
                held.map(|held| self.host(held)).any(|held| held.starts_with(&path) || path.starts_with(&held))
            };
            let gone = old.aliases.iter().filter(|(guest, _)| !new.aliases.contains_key(*guest));
            found.extend(
                gone.filter(|(guest, host)| is_held(guest) || is_held(host))
                    .map(|(guest, host)| format!("do without the name {guest} for {host}")),
            );
        }
        if has_requests {
            found.extend((new.private_network && !old.private_network).then(|| "reach private addresses".into()));
            found.extend(
                (new.proxy != old.proxy)
                    .then(|| format!("send its requests by way of {}", new.proxy.as_deref().unwrap_or("no proxy"))),
            );
            found.extend(uncovered(&new.trusted, &old.trusted).map(|url| format!("trust {url}")));
            let is_new = |(name, terms): &(&String, &String)| old.secrets.get(*name) != Some(terms);
            found.extend(
                new.secrets.iter().filter(is_new).map(|(name, terms)| format!("send the secret {name} {terms}")),
            );
        }
        found.extend(raised(&old.limits, &new.limits, has_files, has_requests));
        found.into_iter().for_each(|what| self.add(name, what));
    }
}

/// The URL patterns of `these` that none of `those` covers.
pub(super) fn uncovered<'a>(these: &'a BTreeSet<String>, those: &BTreeSet<String>) -> impl Iterator<Item = &'a String> {
    let those: Vec<UrlRule> = those.iter().flat_map(|url| UrlRule::any_method(url)).collect();
    these
        .iter()
        .filter(move |url| !UrlRule::any_method(url).is_ok_and(|rule| those.iter().any(|other| other.covers(&rule))))
}

/// The last pattern that matches decides. So a pattern denies what it did as long as no further exception follows it.
fn lifted(old: &[String], new: &[String]) -> Vec<String> {
    fn exceptions(patterns: &[String]) -> BTreeSet<&String> {
        patterns.iter().filter(|pattern| pattern.starts_with('!')).collect()
    }
    fn after<'a>(patterns: &'a [String], pattern: &String) -> Option<BTreeSet<&'a String>> {
        Some(exceptions(&patterns[patterns.iter().rposition(|other| other == pattern)?..]))
    }
    let added = &exceptions(new) - &exceptions(old);
    let holds = |pattern: &&String| {
        after(new, pattern).zip(after(old, pattern)).is_some_and(|(now, before)| (&now - &added).is_subset(&before))
    };
    let weakened = old.iter().filter(|pattern| !pattern.starts_with('!') && !holds(pattern));
    let weakened = weakened.map(|pattern| format!("do without the deny rule `{pattern}`"));
    weakened.chain(added.iter().map(|pattern| format!("use the exception `{pattern}` to the deny rules"))).collect()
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
    ];
    limits
        .into_iter()
        .filter(|(_, is_raised, _)| *is_raised)
        .map(|(name, _, value)| format!("go up to limits.{name} = {value}"))
}
