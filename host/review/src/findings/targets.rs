//! Tools whose targets nothing checks, and `[[targets]]` entries that check less than they seem to.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_config::lock::TargetTerms;
use cofferdam_internal_gate::catalog::Loaded;
use cofferdam_internal_grant::{Level, Tool, UrlRule, host_path};
use cofferdam_internal_policy::{Known, TargetEntry, plugin_of};
use cofferdam_internal_text::did_you_mean;

use super::{Finding, Search, Severity};
use crate::arguments::{Arguments, is_free_text};
use crate::held::{Levels, Sent};
use crate::lines::Lines;
use crate::sending::{self, Sending};

/// Anyone can get an address at these.
const OPEN_MAIL_DOMAINS: &str = "163.com aol.com gmail.com gmx.com gmx.de gmx.net googlemail.com hotmail.com icloud.com \
    live.com mail.com mail.ru outlook.com proton.me protonmail.com qq.com web.de yahoo.com yandex.ru zoho.com";

/// What is known of the tools that entries name.
struct Tools<'a> {
    manifests: BTreeMap<&'a str, &'a Tool>,
    senders: BTreeMap<&'a str, Sending>,
}

impl Tools<'_> {
    fn arguments(&self, tool: &str) -> Arguments<'_> {
        self.manifests.get(tool).map(|tool| Arguments::of(tool)).unwrap_or_default()
    }

    fn changes(&self, tool: &str) -> bool {
        self.senders.get(tool).is_some_and(|sending| sending.changes())
    }
}

impl Search<'_> {
    pub(super) fn targets(&mut self, plugins: &[&Loaded]) {
        let (config, lock) = (self.config, self.lock);
        let offered = plugins.iter().flat_map(|loaded| loaded.tools.iter().zip(&loaded.manifest().tools));
        let manifests = offered.map(|(offered, tool)| (offered.info.name.as_str(), tool)).collect();
        let tools = Tools { manifests, senders: sending::senders(lock, &[None]) };
        self.tools_without_entry(&tools);
        if lock.policy.targets.is_empty() {
            return;
        }
        let (lines, mut seen) = (Lines::of(&config.source), BTreeSet::new());
        for (index, (entry, terms)) in config.policy.targets.iter().zip(&lock.policy.targets).enumerate() {
            let first = self.found.len();
            self.absent_arguments(terms, &tools);
            for tool in terms.tools.iter().filter(|tool| seen.insert(*tool) && tools.changes(tool)) {
                self.targets_left_out(tool, &tools);
                self.entry_for_trusted_url(tool, &tools);
            }
            self.loose_patterns(entry, terms);
            self.loose_sources(terms, &tools);
            let place = |finding: &mut Finding| finding.line = lines.of_targets(index);
            self.found[first..].iter_mut().for_each(place);
        }
    }

    fn tools_without_entry(&mut self, tools: &Tools<'_>) {
        let (lock, mut readers) = (self.lock, BTreeMap::<&str, Vec<&str>>::new());
        let callers = lock.callers();
        for (tool, sending) in sending::without_entry(lock) {
            let mut roles = callers.iter().map(|(_, role)| *role).filter(|role| lock.holds(*role, tool).is_some());
            let (severity, outcome) = if roles.all(|role| role.is_some_and(|role| role.ask.contains(tool))) {
                (Severity::Low, "the prompt for its call does not say which target is in doubt")
            } else if sending.changes_trusted {
                (Severity::Medium, "it changes things at a trusted URL with any target, and no person is asked")
            } else if sending.changes_elsewhere {
                (Severity::Low, "each of its requests other than GET and HEAD waits for a person, however honest")
            } else if sending.reaches_wildcard {
                (Severity::Medium, "it can be made to put what a reply held in the URL of a GET to a stranger's host")
            } else {
                if tools.arguments(tool).all().next().is_some() {
                    readers.entry(plugin_of(tool)).or_default().push(tool);
                }
                continue;
            };
            let message =
                format!("{tool} has no [[targets]] entry, so once a run has read untrusted content, {outcome}");
            let fix = "Add an entry with the `arguments` that say who or what it acts on; `cofferdam review --suggest` drafts one";
            self.add("no-targets", severity, tool, None, [message, fix.into()]);
        }
        for (plugin, readers) in readers {
            let message = format!(
                "no [[targets]] entry names {}, whose GET and HEAD requests to named hosts may therefore ask for anything",
                readers.join(", ")
            );
            let fix = "Leave it so, unless a GET changes something there, or a stranger can see what is asked for";
            self.add("no-targets", Severity::Low, plugin, None, [message, fix.into()]);
        }
    }

    fn absent_arguments(&mut self, entry: &TargetTerms, tools: &Tools<'_>) {
        let (named, mut declared) = (&entry.arguments | &entry.links, BTreeSet::new());
        let mut is_reported = false;
        for tool in &entry.tools {
            let own = BTreeSet::from_iter(tools.arguments(tool).all().map(str::to_ascii_lowercase));
            if !named.is_empty() && named.is_disjoint(&own) {
                let mut others =
                    self.lock.targets_of(tool).flat_map(|other| other.arguments.iter().chain(&other.links));
                let (severity, outcome) = if tools.changes(tool) && !others.any(|name| own.contains(name)) {
                    (Severity::High, "so the entry frees its changes from approval and checks nothing")
                } else {
                    (Severity::Low, "so the entry finds no target in its calls")
                };
                let message = format!(
                    "{tool} has none of the arguments that its [[targets]] entry names ({}), {outcome}",
                    quoted(&named)
                );
                let fix = "Name its own arguments, or take it out of the entry's `tools`";
                self.add("targets-not-arguments", severity, tool, None, [message, fix.into()]);
                is_reported = true;
            }
            declared.extend(own);
        }
        if is_reported || entry.tools.is_empty() {
            return;
        }
        for name in named.difference(&declared) {
            let hint = did_you_mean(name, declared.iter().map(String::as_str));
            let message =
                format!("no tool of the [[targets]] entry for {} has an argument `{name}`{hint}", listed(entry));
            let fix = "Correct the name, or remove it".into();
            self.add("targets-not-arguments", Severity::Medium, subject(entry), None, [message, fix]);
        }
    }

    fn targets_left_out(&mut self, tool: &str, tools: &Tools<'_>) {
        let mut left_out = tools.arguments(tool).targets;
        left_out.retain(|name| {
            !self.lock.targets_of(tool).any(|entry| entry.arguments.contains(&name.to_ascii_lowercase()))
        });
        if !left_out.is_empty() {
            let message = format!(
                "{tool} takes {}, which may say who or what it acts on, and which no [[targets]] entry checks",
                quoted(left_out)
            );
            let fix = "Add it to the entry's `arguments`, if it does".into();
            self.add("target-left-out", Severity::Medium, tool, None, [message, fix]);
        }
    }

    fn entry_for_trusted_url(&mut self, tool: &str, tools: &Tools<'_>) {
        if tools.senders.get(tool).is_some_and(|sending| sending.changes_trusted) {
            let message = format!(
                "{tool} sends to a trusted URL, whose replies do not count as untrusted, so a stranger's text in one of those does not make its [[targets]] entry apply"
            );
            let fix =
                "If a stranger can write there, as to a mailbox, take the URL out of `trusted` and use `known`".into();
            self.add("loose-targets", Severity::Medium, tool, None, [message, fix]);
        }
    }

    fn loose_patterns(&mut self, entry: &TargetEntry, terms: &TargetTerms) {
        for known in &entry.known {
            let Some(reach) = reach_of_strangers(known, !entry.links.is_empty()) else { continue };
            let message = format!(
                "`{}` under `known` matches {reach}, and {} may act on those after untrusted content and send them private data",
                known.text(),
                listed(terms)
            );
            let fix = "Name the values, or a domain of your own with a dot or an @ before it".into();
            self.add("loose-targets", Severity::High, subject(terms), None, [message, fix]);
        }
    }

    fn loose_sources(&mut self, entry: &TargetTerms, tools: &Tools<'_>) {
        // To follow a link that a stranger wrote tells them no more than that it was followed.
        if entry.tools.iter().all(|tool| tools.senders.get(tool.as_str()).is_some_and(|sending| !sending.changes())) {
            return;
        }
        for (source, fields) in &entry.from {
            if !self.may_return_untrusted(source, tools) {
                continue;
            }
            for field in fields {
                let (severity, what) = match field.as_str() {
                    "*" => (Severity::High, "every value".into()),
                    "from" | "sender" | "author" => (Severity::Medium, format!("each `{field}`")),
                    _ if is_free_text(field) => (Severity::Medium, format!("each `{field}`")),
                    _ => continue,
                };
                let message = format!(
                    "{what} in the results of {source} vouches for the targets of {}, and a stranger may write those results",
                    listed(entry)
                );
                let fix = "Under `from`, name only fields that no stranger can write".into();
                self.add("loose-targets", severity, subject(entry), None, [message, fix]);
            }
        }
    }

    fn may_return_untrusted(&self, tool: &str, tools: &Tools<'_>) -> bool {
        let (base, holds) = (&self.config.workspace.base, self.lock.holds(None, tool).unwrap_or_default());
        let (levels, sent) = (Levels::of_each(base, holds.iter()), Sent::of(holds.iter()));
        let is_reached = |label: &String| match UrlRule::any_method(label) {
            Ok(url) => sent.overlapping(&url).next().is_some(),
            Err(_) => levels.iter().any(|levels| levels.within(&host_path(base, label)) != Level::None),
        };
        tools.senders.get(tool).is_some_and(|sending| sending.leaves_trusted)
            || self.lock.policy.untrusted.iter().any(is_reached)
    }
}

/// In words, the values that `known` matches and that a stranger can come by.
fn reach_of_strangers(known: &Known, is_for_links: bool) -> Option<&'static str> {
    let text = known.text();
    if text.chars().all(|symbol| "*@/:.".contains(symbol)) && text.contains('*') {
        return Some("any value");
    }
    if OPEN_MAIL_DOMAINS.split(' ').any(|domain| known.matches(&format!("a.stranger@{domain}"))) {
        return Some("addresses that anyone can get");
    }
    let rest = match (text.split_once("://"), text.split_once('@')) {
        (Some((_, rest)), _) => rest,
        (None, Some((name, domain))) if !name.is_empty() => domain,
        _ if is_for_links && text.contains('.') => text,
        _ => return None,
    };
    let (_, after_wildcard) = rest.split(['/', '?', '#', ':']).next()?.rsplit_once('*')?;
    // The whole labels after it have to be somebody's own domain, as in `*.acme.example` and not in `*.co.uk`.
    let whole_labels = after_wildcard.split_once('.').unwrap_or_default().1;
    psl::domain_str(whole_labels).is_none().then_some("domains that anyone can register")
}

fn subject(entry: &TargetTerms) -> &str {
    entry.tools.first().map_or("config", String::as_str)
}

fn listed(entry: &TargetTerms) -> String {
    match entry.tools.len() {
        1..=6 => Vec::from_iter(entry.tools.iter().map(String::as_str)).join(", "),
        count => format!("{count} tools"),
    }
}

fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_loose_if_a_stranger_can_come_by_a_value_of_it() {
        let is_loose = |text: &str| reach_of_strangers(&Known::new(text).unwrap(), true).is_some();
        let loose = "* ** *@* *@gmail.com *@*.com *@*acme.example *@acme.* https://* https://acme.example* *.com *@*.co.uk *.github.io/*";
        for text in loose.split(' ') {
            assert!(is_loose(text), "{text}");
        }
        let tight =
            "*@acme.example *@*.acme.example bob@gmail.com https://acme.example/* http://localhost:* team-* @team-*";
        for text in tight.split(' ') {
            assert!(!is_loose(text), "{text}");
        }
    }
}
