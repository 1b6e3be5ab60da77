//! What each tool can send, in the terms that information flow goes by.

use std::collections::BTreeMap;

use cofferdam_internal_config::lock::{Lock, PluginTerms, RoleTerms};
use cofferdam_internal_grant::{Requests, UrlIndex, UrlRule};

use crate::held::is_covered;

/// The kinds of request that one tool can send.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sending {
    /// One other than GET and HEAD to a trusted URL, which untrusted content does not hold.
    pub(crate) changes_trusted: bool,
    /// One other than GET and HEAD to any other URL.
    pub(crate) changes_elsewhere: bool,
    /// One to a URL that is not trusted.
    pub(crate) leaves_trusted: bool,
    /// One to a host that a wildcard grants.
    pub(crate) reaches_wildcard: bool,
    /// One to a host that only `*` grants.
    pub(crate) reaches_any_host: bool,
}

impl Sending {
    pub(crate) fn changes(self) -> bool {
        self.changes_trusted || self.changes_elsewhere
    }

    /// For a tool of an upstream, `is_read_only` decides whether it changes something, and not its method.
    fn add(&mut self, requests: &Requests, trusted: &UrlIndex<UrlRule>, is_read_only: Option<bool>) {
        let may_change = is_read_only.map_or_else(|| requests.may_change(), |is_read_only| !is_read_only);
        let rules = requests.rules();
        let is_trusted = rules.iter().any(|rule| is_covered(rule, trusted));
        let may_be_trusted = || rules.iter().all(|rule| trusted.near(rule).any(|other| other.may_overlap(rule)));
        self.changes_trusted |= may_change && (is_trusted || may_be_trusted());
        self.changes_elsewhere |= may_change && !is_trusted;
        self.leaves_trusted |= !is_trusted;
        self.reaches_wildcard |= rules.iter().all(UrlRule::has_wildcard_host);
        self.reaches_any_host |= !is_trusted && rules.iter().all(UrlRule::is_for_any_host);
    }
}

pub(crate) fn trusted_by(plugin: &PluginTerms) -> UrlIndex<UrlRule> {
    plugin.trusted.iter().flat_map(|url| UrlRule::any_method(url)).collect()
}

/// Each tool that can send under one of `roles`. `None` stands for the whole grant.
pub(crate) fn senders<'a>(lock: &'a Lock, roles: &[Option<&'a RoleTerms>]) -> BTreeMap<&'a str, Sending> {
    let mut senders = BTreeMap::<&str, Sending>::new();
    for plugin in lock.plugins.values() {
        let trusted = trusted_by(plugin);
        for (tool, terms) in &plugin.tools {
            let mut held = Vec::from_iter(roles.iter().filter_map(|role| lock.holds(*role, tool)));
            held.dedup_by(|a, b| std::ptr::eq(*a, *b));
            for requests in held.into_iter().flatten().flat_map(|hold| &hold.requests) {
                senders.entry(tool).or_default().add(
                    requests,
                    &trusted,
                    terms.upstream.as_ref().map(|said| said.read_only),
                );
            }
        }
    }
    senders
}

/// Each tool that some role can send with, and that no `[[targets]]` entry names.
pub(crate) fn without_entry(lock: &Lock) -> BTreeMap<&str, Sending> {
    let roles = Vec::from_iter(lock.callers().into_iter().map(|(_, role)| role));
    let mut senders = senders(lock, &roles);
    senders.retain(|tool, _| lock.targets_of(tool).next().is_none());
    senders
}
