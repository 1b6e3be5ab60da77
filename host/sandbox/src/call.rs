//! One call in one fresh instance.

use std::sync::Arc;

use cofferdam_internal_grant::{Authority, Effects, Grant, Limit, Limits, Manifest, Output};
use cofferdam_internal_stage::Journal;
use futures::future::{BoxFuture, FutureExt};
use serde_json::{Value, json};
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};
use wasmtime_wasi::I32Exit;

use crate::clock::Clock;
use crate::cut::Cuts;
use crate::engine::SLOTS;
use crate::failure::Failure;
use crate::finished::Finished;
use crate::guest::{Guest, Resources, Start};
use crate::hooks::{Hooks, StderrHook};
use crate::kin::Kin;
use crate::load_error::ManifestError;
use crate::net::Clients;
use crate::plugin::Plugin;
use crate::recorder::Record;
use crate::sandbox::Sandbox;
use crate::shape::{Returned, Shape};
use crate::stdio::Capture;

/// Room for the manifest of a plugin with hundreds of tools.
const MAX_MANIFEST: usize = 8 << 20;
/// The most that one function is taken to keep on the guest's own stack.
const MAX_FRAME: u64 = 1 << 16;

/// What to run.
pub struct Call<'a> {
    /// The code.
    pub plugin: &'a Plugin,
    /// An index into the plugin's tools.
    pub tool: usize,
    /// A JSON object that satisfies the tool's input schema.
    pub arguments: &'a Value,
    /// What the call holds.
    pub authority: Authority,
    /// Where writes are staged.
    pub journal: &'a Arc<Journal>,
    /// The HTTP clients of the authority's grant.
    pub clients: &'a Clients,
    /// The caller's last word on each request. With none, no request is sent.
    pub hooks: Option<Hooks>,
    /// For a caller that shows progress.
    pub on_stderr: Option<StderrHook>,
    /// What it is to other calls.
    pub kin: Kin,
    /// Whether it runs a script, so that its output is what it has printed, with what it returns as the `value`.
    pub is_interpreter: bool,
}

impl Sandbox {
    /// Runs a call until it ends, passes a limit, or `stop` completes.
    pub async fn call(&self, call: Call<'_>, stop: impl Future<Output = ()>) -> Finished {
        let Call { plugin, tool, arguments, authority, journal, clients, hooks, on_stderr, kin, is_interpreter } = call;
        let grant = authority.grant().clone();
        let limits = &grant.limits;
        let (start, input) = match plugin.shape.prepare(&plugin.manifest.tools[tool], tool, arguments, limits) {
            Ok(prepared) => prepared,
            Err(why) => return Finished { failure: Some(Failure::Arguments(why.to_string())), ..Finished::default() },
        };
        let is_command = matches!(plugin.shape, Shape::Command(..) | Shape::Module(_));
        let capture = Capture::new((is_command || is_interpreter).then_some(limits.output));
        let (is_parent, is_child) = (matches!(kin, Kin::Parent(..)), matches!(kin, Kin::Child(_)));
        let mut store = Guest::store(
            self.resources(is_child),
            authority,
            Start { kin, ..start },
            &capture,
            Some(journal),
            clients,
            hooks,
        );
        store.data_mut().cuts = Cuts::for_call(arguments);
        if let Some(hook) = on_stderr {
            let recorder = store.data().recorder.clone();
            capture.follow_stderr(move |line| hook(line, recorder.labels()));
        }
        // Held until the store is gone, since the store holds the slot's memory.
        let (mut slot, mut parent_slot, clock) = (None, None, store.data().clock.clone());
        let returned = tokio::select! {
            biased;
            returned = async {
                if is_parent {
                    parent_slot = self.parent_slots.acquire_many(plugin.slots.min(SLOTS / 2)).await.ok();
                }
                slot = self.slots.acquire_many(plugin.slots).await.ok();
                self.within(limits, &clock, input.run(&mut store).boxed()).await
            } => returned,
            // Polled second, so a call that finishes without waiting never polls `stop`.
            () = stop => Err(Failure::Stopped),
        };
        let Guest { mut view, recorder, cuts, kin, .. } = store.into_data();
        drop((slot, parent_slot));

        let [stdout, stderr] = capture.take(&grant.network.scrubber);
        let (output, failure, logs) = match returned {
            Ok(Returned::Exit(code)) => {
                let output = json!({ "stdout": stdout, "stderr": stderr, "exit_code": code });
                (Some(Output::Json(output)), (code != 0).then_some(Failure::Exit(code)), Default::default())
            }
            Ok(Returned::Output(Output::Json(value))) if is_interpreter => {
                let output = Output::Json(json!({ "stdout": stdout, "stderr": stderr, "value": value }));
                let fits = output.size() as u64 <= limits.output;
                (fits.then_some(output), (!fits).then(|| Limit::Output(limits.output).into()), Default::default())
            }
            Ok(Returned::Output(output)) => (Some(output), None, (stdout, stderr)),
            // A command's streams may be as large as its output limit, which is too much for a log.
            Err(failure @ (Failure::Limit(_) | Failure::Stopped)) if is_command => {
                (None, Some(failure), Default::default())
            }
            Ok(Returned::Failed(failure)) | Err(failure) => (None, Some(failure), (stdout, stderr)),
        };
        // A failure that the host recorded, such as a passed limit, overrides whatever the guest returned.
        let recorded = recorder.lock().failure.take();
        let mut finished = match (recorded, failure) {
            (Some(failure), _) => Finished { failure: Some(failure), ..Finished::default() },
            (None, Some(failure)) => Finished { output, failure: Some(failure), ..Finished::default() },
            (None, None) => match view.finish() {
                Ok(changes) => Finished { output, cut: cuts.kept, changes, ..Finished::default() },
                Err(failure) => Finished { failure: Some(failure), ..Finished::default() },
            },
        };
        if let Kin::Child(lent) = kin {
            lent.swap(view.stage.take());
        }
        view.add_notes(&mut finished, arguments);
        view.opened.keep_named_in(finished.output.as_ref());
        view.opened.leave_out(&finished.changes);
        finished.opened = view.opened;
        let Record { effects, .. } = std::mem::take(&mut *recorder.lock());
        let (stdout, stderr) = logs;
        finished.effects = Effects { changes: finished.changes.summary(), stdout, stderr, ..effects };
        finished
    }

    /// Reads a native manifest, with no capabilities, a frozen clock and fixed randomness.
    pub(crate) async fn describe(&self, plugin: &Plugin) -> Result<Manifest, ManifestError> {
        let grant = Arc::new(Grant::default());
        let start = Start { frozen: true, hostcall_bytes: MAX_MANIFEST, ..Start::default() };
        let _slot = self.slots.acquire_many(plugin.slots).await;
        let capture = Capture::new(None);
        let mut store: Store<Guest> = Guest::store(
            self.resources(false),
            Authority::none(&grant),
            start,
            &capture,
            None,
            &Clients::default(),
            None,
        );
        let clock = store.data().clock.clone();
        match self.within(&grant.limits, &clock, plugin.shape.describe(&mut store).boxed()).await {
            Ok(manifest) => manifest,
            Err(Failure::Limit(limit)) => Err(ManifestError::Limit(limit)),
            Err(Failure::Crash(why)) => {
                let [_, stderr] = capture.take(&Default::default());
                Err(ManifestError::Crash { why, stderr })
            }
            Err(other) => Err(ManifestError::Failed(other)),
        }
    }

    fn resources(&self, is_child: bool) -> Resources<'_> {
        Resources { engine: &self.engine, memory: self.memory.lock()[usize::from(is_child)].clone() }
    }

    /// Epochs make a running guest yield, and the clock then ends it, as it ends one that sleeps in a host call.
    ///
    /// `run` is boxed so that a caller's compiler need not look through wasmtime to prove its own future `Send`. That
    /// takes more than the default recursion limit.
    async fn within<T>(
        &self,
        limits: &Limits,
        clock: &Clock,
        run: BoxFuture<'_, wasmtime::Result<T>>,
    ) -> Result<T, Failure> {
        let _ticking = self.ticker.keep_ticking();
        let ended = clock.run(&self.cores, limits.time, run).await.ok_or(Limit::Time(limits.time))?;
        ended.map_err(|error| classify(&error, limits))
    }
}

fn classify(error: &wasmtime::Error, limits: &Limits) -> Failure {
    let text = error.root_cause().to_string();
    if let Some(limit) = error.downcast_ref::<Limit>() {
        (*limit).into()
    } else if error.downcast_ref::<Trap>() == Some(&Trap::StackOverflow) || has_overflowed_own_stack(error) {
        Limit::Stack.into()
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || text.contains("handle limit exceeded") {
        Limit::Handles(limits.handles).into()
    } else if text.contains("fuel allocated for hostcalls") {
        // Wasmtime gives these two errors no type that can be matched.
        Limit::Output(limits.output).into()
    } else if let Some(I32Exit(code)) = error.downcast_ref() {
        Failure::Crash(format!("it exited with code {code} instead of returning"))
    } else {
        Failure::Crash(text)
    }
}

/// A guest keeps a second stack at the start of its memory. That grows down, so it overflows to just below 4 GiB.
fn has_overflowed_own_stack(error: &wasmtime::Error) -> bool {
    // Wasmtime gives the address only in its message.
    let address = error.chain().find_map(|cause| {
        let text = cause.to_string();
        u64::from_str_radix(text.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?, 16).ok()
    });
    address.is_some_and(|address| address.abs_diff(1 << 32) < MAX_FRAME)
}
