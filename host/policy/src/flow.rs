//! Information flow: what a run has read decides which of its calls, and which of their requests, wait for a person.
//!
//! | Once the run has read | This waits | Unless |
//! |---|---|---|
//! | Untrusted content | A call whose entry finds a target in doubt | |
//! | | A tool outside the mandate that can change something | |
//! | | A change outside the stage | Its URL is trusted, or its targets are vouched for |
//! | Any file | A request to a host that only `*` grants | It carries nothing, or a person has approved the host |
//! | Private data | A request to a URL that is not trusted | It carries nothing, has known targets, or reads that source |
//! | Both kinds | Any call that can send or write | It has known targets, or reads that source |
//!
//! A call of an upstream counts as one request, which changes something unless the operator calls its tool read-only.

use std::sync::Arc;

use cofferdam_internal_grant::{Destination, Effects, Labels, Outgoing, normalise_url};
use serde_json::{Map, Value};
use url::Url;

use crate::approval::{ApprovalCause, ApprovalCode};
use crate::call::{Call, Declared, Powers, Reads, Writes};
use crate::facts::RunFacts;
use crate::pattern::plugin_of;
use crate::request::{carries_nothing, only_reads};
use crate::targets::{NewVouchers, Scope, Shelf, TargetEntry, Targets, Vouchers, line_for_known, own_texts};

/// The scopes of the hashes of what a person has approved.
const SEEN_HOST: &str = "host";
const WHOLE_HOST: &str = "all requests to host";
const WHOLE_TOOL: &str = "all calls of tool";

/// What the run had read when one call was admitted, and how far the targets of that call are vouched for. Nothing that
/// the run reads later can have shaped the call's arguments.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    tool: String,
    is_upstream: bool,
    untrusted: Option<String>,
    private: Option<String>,
    file: Option<String>,
    /// The host that all of the run's private data has come from, if there is only one.
    only_source: Option<String>,
    has_vouched_targets: bool,
    has_known_targets: bool,
    /// What to add to the config so that the call's targets may be sent private data.
    line_for_known: Option<String>,
    /// The URLs that a flow gives literally.
    own_urls: Vec<Url>,
    /// Whether a flow gives all of the arguments literally.
    is_own: bool,
}

impl Exposure {
    /// `targets` is the verdict of the `entries` that name the tool.
    pub(crate) fn new(
        call: &Call<'_>,
        powers: Powers,
        entries: &[Arc<TargetEntry>],
        targets: &Targets,
        facts: &RunFacts,
    ) -> Self {
        let reached = if let Reads::Unobserved(labels) = powers.reads { labels } else { Labels::default() };
        let within_reach = |is_labelled: bool| is_labelled.then(|| "this call read whatever it can reach".to_owned());
        let is_own = call.own.iter().any(String::is_empty);
        let may_need_known = (facts.private.is_some() || reached.private) && !matches!(targets, Targets::Known);
        Self {
            line_for_known: if may_need_known { line_for_known(entries, call, &facts.vouchers) } else { None },
            tool: call.tool.into(),
            is_upstream: powers.upstream.is_some(),
            untrusted: facts.untrusted.clone().or_else(|| within_reach(reached.untrusted)),
            private: facts.private.clone().or_else(|| within_reach(reached.private)),
            file: facts.file.clone(),
            only_source: if facts.private_sources.len() == 1 && !reached.private {
                facts.private_sources.first().cloned()
            } else {
                None
            },
            has_vouched_targets: is_own || matches!(targets, Targets::Vouched | Targets::Known),
            has_known_targets: matches!(targets, Targets::Known),
            own_urls: own_texts(call).iter().flat_map(|text| normalise_url(text)).collect(),
            is_own,
        }
    }

    /// Judges a call by what it could do.
    pub(crate) fn before_running(&self, call: &Call<'_>, powers: Powers, facts: &RunFacts) -> Vec<ApprovalCause> {
        let is_approved = |to: &Destination| facts.vouchers.has(Shelf::Approved, WHOLE_HOST, to.host());
        let is_host_approved = !call.bound.is_empty() && call.bound.iter().all(is_approved);
        let Declared { is_read_only, is_trusted, .. } = powers.upstream.unwrap_or_default();
        let reads_same_source = match powers.upstream {
            Some(_) => is_read_only && self.only_source == Some(source_of_upstream(call.tool)),
            // Only its requests can show whether a plugin just reads the one private source again.
            None => self.only_source.is_some(),
        };
        let sends_elsewhere = powers.sends && !reads_same_source && !is_host_approved;
        let is_direct = powers.writes == Writes::Direct && !(self.is_upstream && is_host_approved);
        let mut causes = Vec::new();
        if let Some(untrusted) = &self.untrusted {
            if powers.writes == Writes::Staged || is_direct || sends_elsewhere {
                let action = if powers.sends { "it can send" } else { "it can write" };
                causes.extend(self.ask_if_both_seen(action, self.private.as_deref(), Some(untrusted)));
            }
            let can_change = powers.writes != Writes::None || powers.sends_changes;
            if can_change && !facts.mandate_allows(call.caller.agent.as_deref(), call.tool) {
                let text = format!(
                    "it can change something and is not in the task's mandate, and this run has read untrusted content, when {untrusted}. To allow it, add to the mandate: --mandate {}",
                    self.tool
                );
                causes.push(ApprovalCause { code: ApprovalCode::Mandate, text });
            }
            if is_direct && !is_trusted && !self.has_vouched_targets {
                causes.push(self.change("its changes cannot be taken back", untrusted));
            }
        }
        // A local server can send what it has kept or read, whatever its arguments are.
        let carries_nothing =
            is_read_only && !call.bound.is_empty() && call.arguments.as_object().is_some_and(Map::is_empty);
        if self.is_upstream && sends_elsewhere && !is_trusted && !self.has_known_targets && !carries_nothing {
            causes.extend(self.private.iter().map(|read| self.leak("it can send", "", read)));
        }
        causes
    }

    /// What could hold the requests of a call. If it waits in any case, its prompt says these too, so that one is enough.
    pub(crate) fn foresee(&self, call: &Call<'_>, powers: Powers, vouchers: &Vouchers) -> Vec<ApprovalCause> {
        if self.is_upstream {
            return Vec::new();
        }
        if !call.bound.is_empty() {
            // The method is not known yet. These words are no GET, and read well in a prompt.
            let (method, has_body) = if powers.sends_changes { ("a request", true) } else { ("GET", false) };
            let request = |to| Outgoing { method, to, headers: &[], has_body, file_read: None, redirected_from: None };
            return call
                .bound
                .iter()
                .flat_map(|to| self.check_request(&request(to), call.arguments, vouchers))
                .collect();
        }
        let mut causes = Vec::new();
        if powers.sends_changes && self.only_source.is_some() {
            causes.extend(self.ask_if_both_seen("it can send", self.private.as_deref(), self.untrusted.as_deref()));
        }
        if powers.sends_beyond_trusted {
            if powers.sends_changes && !self.has_vouched_targets {
                causes.extend(self.untrusted.iter().map(|read| self.change("it can change something elsewhere", read)));
            }
            if !self.has_known_targets {
                causes.extend(self.private.iter().map(|read| self.leak("it can send", "https://HOST", read)));
            }
        }
        causes
    }

    /// Judges one request of a running call that has these `arguments`.
    pub fn check_request(&self, request: &Outgoing<'_>, arguments: &Value, vouchers: &Vouchers) -> Vec<ApprovalCause> {
        let (to, is_read, mut causes) = (request.to, only_reads(request.method), Vec::new());
        let is_approved = |scope: &str| vouchers.has(Shelf::Approved, scope, to.host());
        if is_approved(WHOLE_HOST) {
            return causes;
        }
        let (action, origin) =
            (format!("it sends {} to {}", request.method, to.host()), to.url.origin().ascii_serialization());
        let reads_same_source = is_read && to.is_private && self.only_source.as_deref() == Some(to.host());
        // All else about a call of an upstream was judged before it ran.
        if self.only_source.is_some() && !reads_same_source && !self.is_upstream {
            causes.extend(self.ask_if_both_seen(&action, self.private.as_deref(), self.untrusted.as_deref()));
        }
        if to.is_trusted {
            return causes;
        }
        let is_own_url = self.own_urls.contains(&to.url) || (self.is_own && request.file_read.is_none());
        if !is_read && !self.has_vouched_targets && !is_own_url && !self.is_upstream {
            causes.extend(self.untrusted.iter().map(|read| self.change(&action, read)));
        }
        let file = self.file.clone().or_else(|| Some(format!("this call read {}", request.file_read?)));
        let file = if to.is_named || is_approved(SEEN_HOST) { None } else { file };
        let has_left_target = request.redirected_from.is_some_and(|from| from.authority() != to.host());
        let private = if (self.has_known_targets && !has_left_target) || reads_same_source || self.is_upstream {
            None
        } else {
            self.private.as_deref()
        };
        if (file.is_some() || private.is_some()) && !carries_nothing(request, is_own_url, arguments, vouchers) {
            causes.extend(file.map(|read| self.open_host(&action, to, &origin, &read)));
            causes.extend(private.map(|read| self.leak(&action, &origin, read)));
        }
        causes
    }

    /// Judges a call by what it did. It may itself have read what completes the pair.
    pub fn check_changes(&self, effects: &Effects) -> Option<ApprovalCause> {
        effects.own_changes().next()?;
        let by_this_call = |source: &Option<String>| Some(format!("this call read {}", source.as_ref()?));
        let private = self.private.clone().or_else(|| by_this_call(&effects.private));
        let untrusted = self.untrusted.clone().or_else(|| by_this_call(&effects.untrusted));
        self.ask_if_both_seen("it writes", private.as_deref(), untrusted.as_deref())
    }

    /// Whether the files that a call with these `effects` writes may hold private data.
    pub fn makes_files_private(&self, effects: &Effects) -> bool {
        self.private.is_some() || effects.private.is_some()
    }

    pub(crate) fn has_read_untrusted(&self) -> bool {
        self.untrusted.is_some()
    }

    fn ask_if_both_seen(&self, action: &str, private: Option<&str>, untrusted: Option<&str>) -> Option<ApprovalCause> {
        if self.has_known_targets {
            return None;
        }
        let (private, untrusted, tool) = (private?, untrusted?, &self.tool);
        let any_entry = || format!("list its targets under `known` in a [[targets]] entry with tools = [\"{tool}\"]");
        let text = format!(
            "{action}, and this run has seen private data, when {private}, and untrusted content, when {untrusted}. To allow it for good, {}",
            self.line_for_known.clone().unwrap_or_else(any_entry)
        );
        Some(ApprovalCause { code: ApprovalCode::Flow, text })
    }

    fn change(&self, action: &str, read: &str) -> ApprovalCause {
        let text = format!(
            "{action}, and this run has read untrusted content, when {read}. To have its targets checked in place of this question, add a [[targets]] entry with tools = [\"{}\"] and the `arguments` that say who or what it acts on",
            self.tool
        );
        ApprovalCause { code: ApprovalCode::Change, text }
    }

    fn open_host(&self, action: &str, to: &Destination, origin: &str, read: &str) -> ApprovalCause {
        let (table, methods) = if self.is_upstream { ("upstreams", "* ") } else { ("plugins", "") };
        let text = format!(
            "{action}, a host that only `*` grants, and could carry what the run learnt when {read}. Approving allows that host for this run. To allow it for good, add under [{table}.{}]: http = [\"{methods}{origin}\"]",
            plugin_of(&self.tool)
        );
        ApprovalCause { code: ApprovalCode::OpenHost { host: to.host().into() }, text }
    }

    fn leak(&self, action: &str, origin: &str, read: &str) -> ApprovalCause {
        let advice = match &self.line_for_known {
            Some(line) => format!("To let private data go to these targets for good, {line}"),
            None if self.is_upstream => format!(
                "If no stranger can write its results, let private data go there for good by adding under [upstreams.{}]: trusted = true",
                plugin_of(&self.tool)
            ),
            None => format!(
                "If no stranger can write its replies, let private data go there for good by adding under [plugins.{}]: trusted = [\"{origin}\"]",
                plugin_of(&self.tool)
            ),
        };
        let text = format!("{action}, and this run has seen private data, when {read}. {advice}");
        ApprovalCause { code: ApprovalCode::PrivateData, text }
    }
}

/// The name among a run's private sources of the upstream that has `tool`. No host has a slash in its name.
pub fn source_of_upstream(tool: &str) -> String {
    format!("upstream/{}", plugin_of(tool))
}

fn tool_in_role(call: &Call<'_>) -> String {
    format!("{} {}", call.tool, call.caller.role.as_deref().unwrap_or_default())
}

/// Whether a person has approved the tool of `call` for the rest of the run.
pub(crate) fn is_tool_approved(call: &Call<'_>, vouchers: &Vouchers) -> bool {
    vouchers.has(Shelf::Approved, WHOLE_TOOL, &tool_in_role(call))
}

/// What one approval of a call says besides its causes.
#[derive(Clone, Copy)]
pub struct Consent<'a> {
    /// The causes that the person was shown.
    pub causes: &'a [ApprovalCause],
    /// The hosts that the call was known to send to.
    pub hosts: &'a [String],
    /// How far they let it reach.
    pub scope: Scope,
}

impl Consent<'_> {
    /// What the run remembers of it, along with the hashes of the call's `targets`.
    pub(crate) fn vouchers(&self, call: &Call<'_>, mut targets: Vec<u64>, vouchers: &Vouchers) -> NewVouchers {
        for cause in self.causes {
            if let ApprovalCode::OpenHost { host } = &cause.code {
                targets.push(vouchers.hash(SEEN_HOST, host));
            }
        }
        match self.scope {
            Scope::Call => {}
            Scope::Tool => targets.push(vouchers.hash(WHOLE_TOOL, &tool_in_role(call))),
            Scope::Host => targets.extend(self.hosts.iter().map(|host| vouchers.hash(WHOLE_HOST, host))),
        }
        let mut new = NewVouchers::default();
        new.add(Shelf::Approved, targets);
        new
    }
}
