//! What holds for one call from its start to its end. No stage changes it.

use std::sync::Arc;
use std::time::Instant;

use cofferdam_internal_grant::{Capability, Tool};
use cofferdam_internal_policy::{self as policy, Approved, Guards, Redactor, Stop, plugin_of};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::child::Child;
use crate::catalog::{Granted, Loaded, Offered};
use crate::explain::Explainer;
use crate::gate::Gate;
use crate::run::Run;

/// One call that a front door asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `PLUGIN_FUNCTION`.
    pub tool: String,
    /// A JSON object.
    pub arguments: Value,
    /// Commit nothing, send only GET and HEAD, and return the diff.
    pub dry_run: bool,
    /// Stops the call, unless its commit has begun.
    pub cancel: CancellationToken,
    /// Names this call within its run, so that [`Gate::prior_attempt`] can tell what became of it.
    pub key: Option<String>,
    /// Present if an earlier attempt may have had its effect. A person is shown this, and has to approve the repeat.
    pub doubt: Option<String>,
    /// JSON pointers to the parts of the arguments that the operator wrote, which are vouched for. Only a flow has any.
    pub own: Vec<String>,
    /// Gets each line of the tool's stderr while it has room, or `None` for one that the caller may not see yet.
    pub progress: Option<mpsc::Sender<Option<String>>>,
    /// The tool whose call has made this one. A front door leaves it out.
    pub parent: Option<String>,
}

pub(crate) struct Call<'g> {
    pub(super) gate: &'g Gate,
    pub(super) run: &'g Arc<Run>,
    /// Without its arguments, which admission mends and screens.
    pub(super) request: Request,
    /// The part of the policy that concerns this role and this tool.
    pub(super) guards: Arc<Guards>,
    pub(super) redactor: Redactor,
    /// The time that rates and loop windows go by.
    pub(super) now: Timestamp,
    pub(super) started: Instant,
    /// Present while its parent runs, and so not in a replay.
    pub(super) child: Option<Child>,
}

impl<'g> Call<'g> {
    /// The call, and its arguments.
    pub(crate) fn new(gate: &'g Gate, run: &'g Arc<Run>, mut request: Request) -> (Self, Value) {
        let mut arguments = request.arguments.take();
        let guards = gate.config().policy.guards(run.role(), &request.tool);
        let redactor = guards.redactor(run.learn_credentials(&mut arguments));
        let (now, started) = (Timestamp::now(), Instant::now());
        (Self { gate, run, request, guards, redactor, now, started, child: None }, arguments)
    }

    /// The same call, judged as if it were made at `time`.
    pub(crate) fn at(self, time: Timestamp) -> Self {
        Self { now: time, ..self }
    }

    /// Whether it may call other tools.
    pub(super) fn is_parent(&self) -> bool {
        self.request.parent.is_none() && !self.gate.config().calls_of(plugin_of(&self.request.tool)).is_empty()
    }

    /// Fails if the kill switch is on for this call, or if its caller has given it up.
    pub(super) fn check_not_stopped(&self) -> Result<(), Stop> {
        self.gate.store.check_switch(&self.run.identity, &self.request.tool)?;
        if self.request.cancel.is_cancelled() { Err(Stop::cancelled()) } else { Ok(()) }
    }

    /// Completes when its caller gives it up, or when the kill switch is on for it, whose verdict is then in `killed`.
    pub(super) async fn stopped(&self, killed: &mut Option<Stop>) {
        tokio::select! {
            () = self.request.cancel.cancelled() => {}
            stop = self.gate.store.killed(&self.run.identity, &self.request.tool) => *killed = Some(stop),
        }
    }

    pub(super) fn for_policy<'a>(&'a self, arguments: &'a Value, approved: Approved) -> policy::Call<'a> {
        let Request { tool, dry_run, own, .. } = &self.request;
        let (caller, mode) = (&self.run.identity, self.gate.mode);
        policy::Call { caller, tool, arguments, own, bound: &[], dry_run: *dry_run, approved, mode, now: self.now }
    }

    /// A digest of the caller, the tool and the arguments.
    pub(super) fn fingerprint(&self, arguments: &Value) -> String {
        self.for_policy(arguments, Approved::No).fingerprint()
    }
}

/// A tool, and the grant that one call of it has.
#[derive(Clone)]
pub(super) struct GrantedTool<'g> {
    pub(super) plugin: &'g Loaded,
    pub(super) index: usize,
    pub(super) granted: Arc<Granted>,
}

impl GrantedTool<'_> {
    pub(super) fn manifest(&self) -> &Tool {
        &self.plugin.manifest().tools[self.index]
    }

    pub(super) fn capabilities(&self) -> &[Capability] {
        &self.manifest().asks
    }

    pub(super) fn schemas(&self) -> &Offered {
        &self.plugin.tools[self.index]
    }

    pub(super) fn explainer<'a>(&'a self, call: &'a Call<'_>) -> Explainer<'a> {
        let Granted { grant, missing, .. } = &*self.granted;
        let (plugin, role) = (&self.plugin.name, call.run.role());
        let table = call.gate.config().table_of(plugin);
        Explainer { grant, narrowing: call.gate.narrowing(role, plugin), missing, plugin, table, role }
    }
}
