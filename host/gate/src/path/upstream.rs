//! An upstream as the backend of a call: what the call can do, which labels it takes, and making it.

use std::sync::Arc;

use cofferdam_internal_config::lock::UpstreamTool;
use cofferdam_internal_grant::{Authority, Confinement, Cut, Effects, Labels, Sends, UrlRule, normalise_url};
use cofferdam_internal_policy::{Declared, Powers, Reads, Stop, Writes, source_of_upstream};
use cofferdam_internal_store::{Survives, blocking};
use cofferdam_internal_upstream::{self as upstream, Definition, Failure, Finished, Sight, Target, UpstreamError};
use serde_json::{Value, json};

use super::call::{Call, GrantedTool};
use super::evidence::{Evidence, Reply, Source, ToolResult};
use super::hooks::RunningCall;
use super::progress;
use crate::catalog::LoadedUpstream;

/// One tool of an upstream, for one caller.
pub(super) struct UpstreamCall<'a> {
    call: &'a Call<'a>,
    tool: &'a GrantedTool<'a>,
    upstream: &'a LoadedUpstream,
    definition: &'a Definition,
    said: &'a UpstreamTool,
    /// Present for a local server.
    sight: Option<Arc<Sight>>,
}

impl<'a> UpstreamCall<'a> {
    /// `None` for a tool of a plugin.
    pub(super) fn of(call: &'a Call<'a>, tool: &'a GrantedTool<'a>) -> Option<Self> {
        tool.plugin.upstream().map(|upstream| Self::new(call, tool, upstream))
    }

    pub(super) fn new(call: &'a Call<'a>, tool: &'a GrantedTool<'a>, upstream: &'a LoadedUpstream) -> Self {
        let sight = upstream.entry.endpoint.confinement().map(|_| {
            let program = upstream.program();
            let make = || Sight::new(&tool.granted.grant, call.guards.narrowing(), program).into();
            upstream.sights.lock().entry(call.run.identity.role.clone()).or_insert_with(make).clone()
        });
        let (definition, said) = &upstream.tools[tool.index];
        Self { call, tool, upstream, definition, said, sight }
    }

    fn confinement(&self) -> Option<Confinement> {
        self.upstream.entry.endpoint.confinement()
    }

    /// A private and an untrusted path that a local server can see.
    fn labelled_paths(&self) -> (Option<String>, Option<String>) {
        let labels = &self.tool.granted.grant.labels;
        match &self.sight {
            Some(_) if self.confinement() == Some(Confinement::None) => {
                let any = |is_labelled: bool| is_labelled.then(|| "whatever its user can".to_owned());
                (any(!labels.private.paths.is_empty() || labels.marked.count() > 0), None)
            }
            Some(sight) => (sight.private(), sight.untrusted()),
            None => (None, None),
        }
    }

    /// What the call can do, and where a remote one goes.
    pub(super) fn powers(&self, authority: &Authority) -> (Powers, Sends) {
        let (entry, is_read_only) = (&self.upstream.entry, self.said.read_only);
        let is_unconfined = self.confinement() == Some(Confinement::None);
        let sends = is_unconfined || entry.endpoint.url().is_some() || authority.can_send();
        let writes_real_files =
            is_unconfined || (self.confinement() == Some(Confinement::Landlock) && authority.can_write());
        let (private, untrusted) = self.labelled_paths();
        let powers = Powers {
            writes: match authority.can_write() {
                _ if is_read_only => Writes::None,
                _ if sends || writes_real_files => Writes::Direct,
                true => Writes::Staged,
                false => Writes::None,
            },
            sends,
            sends_changes: sends && !is_read_only,
            sends_beyond_trusted: sends && !entry.trusted,
            reads: Reads::Unobserved(Labels { private: private.is_some(), untrusted: untrusted.is_some() }),
            upstream: Some(Declared { is_read_only, is_trusted: entry.trusted, writes_real_files }),
        };
        let bound = Vec::from_iter(entry.endpoint.url().map(|url| authority.destination(url.clone())));
        (powers, Sends { bound, ..Sends::default() })
    }

    /// Gives a call that has reached the upstream the labels of all that it could have read.
    pub(super) fn label(&self, evidence: &mut Evidence) {
        let (effects, grant) = (&mut evidence.effects, &self.tool.granted.grant);
        let (private_path, untrusted_path) = self.labelled_paths();
        let urls =
            Vec::from_iter(effects.requests.iter().filter_map(|sent| Some((sent, normalise_url(&sent.url).ok()?))));
        // A tunnel hides its paths, so a label on any path of its host counts.
        let reached = |labelled: &[UrlRule]| {
            let has = |label: &UrlRule, method: &str, url| {
                if method == "CONNECT" { label.matches_origin(url) } else { label.matches_any_spelling(url) }
            };
            urls.iter()
                .find(|(sent, url)| labelled.iter().any(|label| has(label, &sent.method, url)))
                .map(|(sent, _)| sent.url.clone())
        };
        let whole = |is_labelled: bool| is_labelled.then(|| format!("the upstream {}", self.tool.plugin.name));
        let private_result = whole(self.said.private).or_else(|| reached(&grant.labels.private.urls));
        let untrusted = whole(self.said.untrusted).or_else(|| reached(&grant.labels.untrusted.urls)).or(untrusted_path);
        evidence.private_sources.clear();
        if private_path.is_none() && private_result.is_some() {
            evidence.private_sources.insert(source_of_upstream(&self.call.request.tool));
        }
        (effects.private, effects.untrusted) = (private_path.or(private_result), untrusted);
        effects.read = self.sight.iter().flat_map(|sight| sight.roots()).collect();
        effects.read.extend((self.confinement() == Some(Confinement::None)).then(|| "/".into()));
        effects.unobserved = self.sight.is_some();
    }

    /// No stage can take its changes back, so the ledger has to know of them first.
    fn record_intent(&self) -> Result<(), Stop> {
        let (call, request) = (self.call, &self.call.request);
        let mut intent = json!({ "request": { "method": "CALL", "url": request.tool } });
        request.key.iter().for_each(|key| intent["key"] = key.as_str().into());
        blocking(|| call.gate.store.record_intent(&call.run.identity, &request.tool, Survives::PowerLoss, &intent))
    }

    pub(super) async fn run(&self, authority: Authority, evidence: &mut Evidence) -> ToolResult {
        let (call, is_read_only) = (self.call, self.said.read_only);
        let (store, caller, name) = (&call.gate.store, &call.run.identity, &call.request.tool);
        let live = self.upstream.live.as_ref().ok_or_else(Stop::cancelled)?;
        let is_direct = self.powers(&authority).0.writes == Writes::Direct;
        if is_direct {
            self.record_intent()?;
        }
        let running =
            (self.sight.is_some() && authority.can_send()).then(|| RunningCall::new(call, evidence, is_read_only));
        let (private, untrusted) = self.labelled_paths();
        let labels = Labels {
            private: self.said.private || private.is_some(),
            untrusted: self.said.untrusted || untrusted.is_some(),
        };
        let switch = (store.clone(), caller.clone(), name.clone());
        let job = upstream::Call {
            tool: self.definition,
            must_match: self.upstream.must_match,
            arguments: &evidence.arguments,
            is_read_only,
            commits: !call.request.dry_run && call.child.is_none() && !evidence.asks.must_wait(),
            egress: authority.into_parts().1,
            before_send: running.as_ref().map(|running| running.hooks().before_send),
            on_progress: progress::hook(call, evidence).map(|hook| Arc::new(move |line: &str| hook(line, labels)) as _),
            target: call
                .child
                .as_ref()
                .map_or_else(|| Target::Own(store.journal.clone()), |child| Target::Parent(child.stage.clone())),
            sight: self.sight.as_ref(),
            owner: format!("{} {}", caller.run, caller.role.as_deref().unwrap_or_default()),
            is_switched_off: Arc::new(move || switch.0.check_switch(&switch.1, &switch.2).is_err()),
        };
        let mut killed = None;
        let Finished { result, effects, was_sent, has_next_page, turn } =
            live.call(job, call.stopped(&mut killed)).await;
        let effects = Effects { read_only: is_read_only, unstaged: is_direct && was_sent, ..effects };
        (evidence.source, evidence.effects, evidence.turn) = (Some(Source::Tool), effects, turn);
        call.redactor.mask_effects(&mut evidence.effects);
        running.iter().for_each(|running| running.hand_over(evidence));
        if was_sent || self.sight.is_some() || matches!(result, Err(Failure::Broken(UpstreamError::Protocol(_)))) {
            self.label(evidence);
        }
        let (mut output, changes) = result.map_err(|mut failure| {
            match &mut failure {
                Failure::Tool(text) => call.redactor.mask_text(text),
                Failure::Refused(refusal) if !evidence.effects.refused.contains(refusal) => {
                    evidence.effects.refused.push(refusal.clone())
                }
                _ => {}
            }
            killed.unwrap_or_else(|| self.tool.explainer(call).upstream_failure(failure, &evidence.effects))
        })?;
        call.redactor.scrub_output(&mut output);
        evidence.effects.changes = changes.summary();
        call.redactor.mask_effects(&mut evidence.effects);
        // Which version of a file the server has read is not known, so none is taken for one that it has not seen.
        evidence.opened.in_hand = changes.edits().iter().map(|edit| edit.path.clone()).collect();
        let cut = has_next_page.then(|| self.next_page(&evidence.arguments)).flatten();
        Ok((Reply { output: Some(output), cut, ..Reply::default() }, changes))
    }

    /// Says that an API has more, if the tool has an argument by which to get it.
    fn next_page(&self, arguments: &Value) -> Option<Cut> {
        let names = self.definition.input_schema.get("properties")?.as_object()?.keys();
        let paging = Vec::from_iter(names.filter(|name| {
            ["page", "limit", "cursor", "offset"].iter().any(|word| name.to_lowercase().contains(word))
        }));
        let requested = paging.iter().any(|name| !arguments[name].is_null());
        Some(Cut {
            argument: Some(paging.first()?.to_string()),
            requested,
            message: "the API has a further page".into(),
        })
    }
}
