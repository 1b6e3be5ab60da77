//! Ways out for data and credentials.

use std::cell::LazyCell;
use std::cmp::Reverse;

use cofferdam_internal_grant::{Level, Requests, UrlRule, host_path};

use super::{Search, Severity};
use crate::held::{Levels, Sent, identity, is_covered};
use crate::sending::trusted_by;
use cofferdam_internal_config::PluginEntry;
use cofferdam_internal_config::lock::{Hold, RoleTerms, ToolTerms};
use cofferdam_internal_policy::plugin_of;

/// A request that a caller can send to a wildcard host, or to one that is not trusted.
struct Exit<'a> {
    tool: &'a str,
    requests: &'a Requests,
    /// Whether a wildcard grants its host.
    is_open: bool,
    is_for_any_host: bool,
    is_trusted: bool,
    needs_approval: bool,
    has_known_targets: bool,
}

impl Exit<'_> {
    /// How much it matters that data can take this way, and what holds it back.
    fn risk(&self, is_labelled: bool) -> (Severity, &'static str) {
        match (self.needs_approval, is_labelled) {
            (true, _) => (Severity::Low, "once a person approves the call"),
            (false, _) if self.is_trusted => (Severity::High, "with no approval, since all of those hosts are trusted"),
            (false, true) if self.has_known_targets => {
                (Severity::Medium, "with no approval if its targets are `known`")
            }
            (false, true) => (Severity::Low, "once a person approves the request"),
            (false, false) if self.is_for_any_host => (Severity::Medium, "once a person approves the host for the run"),
            (false, false) => (Severity::High, "with no approval, since no label holds it back"),
        }
    }
}

impl<'a> Search<'a> {
    pub(super) fn private_data_and_egress(&mut self) {
        for (name, role) in self.lock.callers() {
            let Some((data, is_labelled)) = self.readable(role) else { continue };
            let exits = self.exits(role).into_iter().filter(|exit| exit.is_open || is_labelled);
            let worst = exits.max_by_key(|exit| (Reverse(exit.risk(is_labelled).0), exit.is_open));
            let Some(exit @ Exit { tool, requests, .. }) = worst else { continue };
            let (severity, condition) = exit.risk(is_labelled);
            let subject = name.map_or("any caller".into(), |name| format!("role {name}"));
            let message =
                format!("{subject} can read {data}, and {tool} can carry it out in a request, {condition}: {requests}");
            let label = if is_labelled { "" } else { ", and label what must not leave as `private`" };
            let fix = format!(
                "Name the hosts that are needed, or list {tool} under `ask`, or give reading and sending to different roles{label}"
            );
            let rules = self.config.entry(plugin_of(tool)).into_iter().flat_map(|entry| &entry.http);
            let at = rules.into_iter().find(|rule| requests.urls.iter().any(|url| rule.get_ref().ends_with(url)));
            self.add("private-data-and-egress", severity, &subject, at, [message, fix]);
        }
    }

    /// Something private that the role can read, and whether a label says so. Where none does, any file may be.
    fn readable(&self, role: Option<&'a RoleTerms>) -> Option<(String, bool)> {
        let holds: Vec<&Hold> =
            self.lock.tools().filter_map(|(tool, _)| self.lock.holds(role, tool)).flatten().collect();
        let base = &self.config.workspace.base;
        let mut paths =
            holds.iter().flat_map(|hold| &hold.paths).filter(|(_, level)| **level != Level::None).map(|(name, _)| name);
        let levels = LazyCell::new(|| Levels::of_each(base, holds.iter().copied()));
        let sent = LazyCell::new(|| Sent::of(holds.iter().copied()));
        let is_reached = |label: &&String| match UrlRule::any_method(label) {
            Ok(url) => sent.overlapping(&url).next().is_some(),
            Err(_) => levels.iter().any(|levels| levels.within(&host_path(base, label)) != Level::None),
        };
        let has_private_results = |(tool, terms): &(&String, &ToolTerms)| {
            terms.upstream.as_ref().is_some_and(|said| said.private) && self.lock.holds(role, tool).is_some()
        };
        let results = || self.lock.tools().find(has_private_results).map(|(tool, _)| format!("what {tool} returns"));
        match self.lock.policy.private.iter().find(is_reached).cloned().or_else(results) {
            Some(label) => Some((format!("{label}, which is private"), true)),
            None => Some((format!("the files in {}", paths.next()?), false)),
        }
    }

    fn exits(&self, role: Option<&'a RoleTerms>) -> Vec<Exit<'a>> {
        let mut exits = Vec::new();
        for plugin in self.lock.plugins.values() {
            let trusted = trusted_by(plugin);
            for tool in plugin.tools.keys() {
                for requests in self.lock.holds(role, tool).into_iter().flatten().flat_map(|hold| &hold.requests) {
                    let rules = requests.rules();
                    let is_open = rules.iter().all(UrlRule::has_wildcard_host);
                    let is_trusted = rules.iter().any(|rule| is_covered(rule, &trusted));
                    if is_open || !is_trusted {
                        exits.push(Exit {
                            tool,
                            requests,
                            is_open,
                            is_trusted,
                            is_for_any_host: rules.iter().all(UrlRule::is_for_any_host),
                            has_known_targets: self.lock.targets_of(tool).any(|entry| !entry.known.is_empty()),
                            needs_approval: role.is_some_and(|role| role.ask.contains(tool)),
                        });
                    }
                }
            }
        }
        exits
    }

    pub(super) fn wildcard_hosts(&mut self, plugin: &str, entry: &PluginEntry) {
        for (text, rule) in entry.http.iter().filter_map(|text| Some((text, UrlRule::parse(text.get_ref()).ok()?))) {
            let (severity, reach) = match (rule.is_for_any_host(), entry.private_network) {
                _ if !rule.has_wildcard_host() => continue,
                (true, true) => (Severity::High, "every host, those of the private network included"),
                (true, false) => (Severity::High, "every public host"),
                (false, _) => {
                    (Severity::Medium, "every name below that domain, which strangers may be able to register")
                }
            };
            let texts = [
                format!("the rule `{text}` of {plugin} reaches {reach}"),
                "Name each host; `cofferdam review --suggest` shows those in use".into(),
            ];
            self.add("wildcard-host", severity, plugin, Some(text), texts);
        }
    }

    pub(super) fn wide_secrets(&mut self, plugin: &str, entry: &PluginEntry) {
        let holds = Self::holds_of(self.lock, plugin);
        let sent = LazyCell::new(|| Sent::of(holds.clone()));
        for (name, secret) in &entry.secrets {
            let carrying = sent.carrying(&secret.hosts());
            let is_wide = |requests: &&Requests| {
                carrying.contains(&identity(requests))
                    && (requests.methods.is_empty() || requests.rules().iter().all(UrlRule::has_open_path))
            };
            let wide = holds.clone().flat_map(|hold| &hold.requests).filter(is_wide);
            let Some(requests) = wide.max_by_key(|requests| requests.may_change()) else { continue };
            let (severity, verb) =
                if requests.may_change() { (Severity::High, "do") } else { (Severity::Medium, "read") };
            let message = format!(
                "the secret {name} goes with every request of `{requests}`, so {plugin} can {verb} there whatever the secret allows"
            );
            self.add(
                "secret-with-wide-rule",
                severity,
                plugin,
                Some(name),
                [message, "Name the methods and the paths that are needed".into()],
            );
        }
    }
}
