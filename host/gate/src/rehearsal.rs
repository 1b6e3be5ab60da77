//! The verdicts that today's config gives to recorded calls. No plugin runs, and the real state is not touched.

use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_internal_config::{Config, OneOff, Workspace, WorkspaceError};
use cofferdam_internal_policy::{ApprovalCause, Consent, Mode, Reason, Scope, Status};
use cofferdam_internal_store::{Event, Ledger, LedgerError, Outcome, Store};
use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::catalog::{Catalog, Contact, Servers, UnfitPlugin};
use crate::gate::{Gate, OpenError};
use crate::path::{Call, RecordedCall, Replayed, Request, remember_consent, run_replay};
use crate::run::{Caller, Run};
use crate::runtime::Options;

/// A gate with a state of its own, which is removed on drop.
pub struct Rehearsal {
    /// Private, so that no gate of a real workspace can take its place and be given made-up results.
    gate: Gate,
    _state: tempfile::TempDir,
}

impl Rehearsal {
    /// Reads the workspace's config.
    ///
    /// # Errors
    /// The config cannot be used, or there is no temporary directory.
    pub fn open(workspace: Workspace, options: Options) -> Result<Self, OpenError> {
        Self::under(Config::load(workspace)?, options)
    }

    /// Goes by a config that has been read already.
    ///
    /// # Errors
    /// The config cannot be used, or there is no temporary directory.
    pub fn under(config: Config, options: Options) -> Result<Self, OpenError> {
        Store::check_config(&config)?;
        options.one_off.iter().try_for_each(OneOff::check)?;
        let dir =
            tempfile::tempdir().map_err(|cause| WorkspaceError::Directory { path: std::env::temp_dir(), cause })?;
        Ok(Self { gate: Gate::new(config, Store::at(dir.path())?, Mode::Replay, options)?, _state: dir })
    }

    /// The gate, for all but calls.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Takes `file` as the plugin `name`, as if it had been added in place of any of that name.
    ///
    /// # Errors
    /// No plugin file can have that name.
    pub fn substitute(&mut self, name: &str, file: PathBuf) -> Result<(), UnfitPlugin> {
        self.gate.catalog.substitute(name, file)
    }

    /// Lets a review start or reach the servers that `contact` names, with their secrets, to learn their tools.
    pub fn contact_upstreams(&mut self, contact: Contact) {
        let Catalog { config, runtime, servers, .. } = &mut self.gate.catalog;
        if !config.upstreams.is_empty() {
            let open = |config| Catalog::new(config, runtime.clone(), &self.gate.store.dir, Arc::default());
            let asker = Config::load(config.workspace.clone()).and_then(open);
            *servers = Servers::UnderReview(Some((contact, asker.map(Box::new).map_err(|error| error.to_string()))));
        }
    }

    /// A gate that needs no secret and no granted path, with the guard of its state.
    pub fn for_looking(mut self) -> (Gate, impl Sized) {
        self.gate.catalog.config.is_under_review = true;
        (self.gate, self._state)
    }

    /// Starts the caller's run from its beginning, or joins one that another caller has started.
    pub fn run(&self, caller: Caller, joins: Option<&Run>) -> Arc<Run> {
        let caller = self.gate.with_default_role(caller);
        Arc::new(match joins {
            Some(run) => run.joined_by(caller.role, caller.agent),
            None => Run::new(caller),
        })
    }

    /// Prepares to judge `run` as `recorded` has it: with the words of its task, and the files that were private when it
    /// began. This comes before all else.
    ///
    /// # Errors
    /// A ledger cannot be used.
    pub fn follow(&self, recorded: &Ledger, run: &str) -> Result<(), LedgerError> {
        self.gate.store.follow(recorded, run)
    }

    /// Does again what a `context`, `vouch` or `mandate` event of `recorded` records.
    ///
    /// # Errors
    /// A ledger cannot be used.
    pub fn note_again(&self, run: &Run, recorded: &Ledger, event: &Event) -> Result<(), LedgerError> {
        let (store, Some(payload)) = (&self.gate.store, &event.payload) else { return Ok(()) };
        match event.kind.as_str() {
            "context" => self.gate.note_context_again(run, payload),
            "vouch" => store.add_recorded_task(&run.identity, recorded, payload["batch"].as_i64().unwrap_or_default()),
            "mandate" => {
                store.add_mandate(&run.identity, payload["agent"].as_str(), &Vec::deserialize(&payload["tools"])?)
            }
            _ => Ok(()),
        }
    }

    /// Admits a call made at `time`. Calls that overlapped it can end before it is [ended](BegunCall::end).
    pub async fn begin(
        &self,
        run: &Arc<Run>,
        request: Request,
        time: Timestamp,
        recorded: Option<RecordedCall>,
    ) -> BegunCall<'_> {
        let (run, admitted, go_on) = (run.clone(), CancellationToken::new(), CancellationToken::new());
        let (has_been_admitted, may_go_on) = (admitted.clone(), go_on.clone());
        let mut rest: LocalBoxFuture<'_, _> = Box::pin(async move {
            let (tool, own) = (request.tool.clone(), request.own.clone());
            let meanwhile = async {
                has_been_admitted.cancel();
                may_go_on.cancelled().await;
            };
            let (call, arguments) = Call::new(&self.gate, &run, request);
            let Replayed { outcome, asks, arguments, hosts } =
                run_replay(&call.at(time), arguments, recorded, meanwhile).await;
            let request = Request { tool, arguments, own, ..Request::default() };
            (outcome, JudgedCall { run, request, causes: asks.open().into(), hosts })
        });
        admitted.run_until_cancelled(&mut rest).await;
        BegunCall { rest, go_on }
    }

    /// Judges later calls as if a person had approved this one.
    ///
    /// # Errors
    /// The rehearsal's own ledger cannot be used.
    pub fn approve(&self, call: &JudgedCall, scope: Scope) -> Result<(), LedgerError> {
        let JudgedCall { run, request, causes, hosts } = call;
        let (call, arguments) = Call::new(&self.gate, run, request.clone());
        remember_consent(&call, &arguments, Consent { causes, hosts, scope })
    }
}

/// A call that has been admitted or refused, and whose run does not know of its result yet.
pub struct BegunCall<'r> {
    rest: LocalBoxFuture<'r, (Outcome, JudgedCall)>,
    go_on: CancellationToken,
}

/// What a person would be asked about a call.
pub struct JudgedCall {
    run: Arc<Run>,
    request: Request,
    causes: Vec<ApprovalCause>,
    hosts: Vec<String>,
}

impl BegunCall<'_> {
    /// The verdict: `ok` if it may run, `pending` if a person has to approve, or a refusal. One that is pending gives its
    /// run what it has read all the same.
    pub async fn end(self) -> (Outcome, JudgedCall) {
        self.go_on.cancel();
        let (outcome, call) = self.rest.await;
        if outcome.status != Status::Ok || call.causes.is_empty() {
            return (outcome, call);
        }
        let causes = Vec::from_iter(call.causes.iter().map(|cause| cause.text.as_str())).join("; ");
        (Outcome::new(Status::Pending, Reason::Approval, causes), call)
    }
}
