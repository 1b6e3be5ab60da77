//! The host's state for one instance.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cofferdam_internal_grant::Authority;
use cofferdam_internal_stage::Journal;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{Deterministic, HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::clock::Clock;
use crate::cut::Cuts;
use crate::descriptors::Descriptors;
use crate::fs::View;
use crate::hooks::Hooks;
use crate::kin::Kin;
use crate::memory::{MemoryMeter, MemoryPool};
use crate::net::{Clients, Sender};
use crate::recorder::Recorder;
use crate::stdio::Capture;

const MAX_RANDOM: u64 = 1 << 20;
const MAX_HEADERS: usize = 64 * 1024;
/// A floor for wasmtime's limit on component handles, which counts the resources that a guest defines itself too.
const MIN_GUEST_HANDLES: usize = 100_000;

pub(crate) struct Guest {
    wasi: WasiCtx,
    pub(crate) table: ResourceTable,
    http: WasiHttpCtx,
    sender: Sender,
    memory: MemoryMeter,
    pub(crate) clock: Clock,
    /// What a preview 1 program has in place of `table`.
    pub(crate) descriptors: Descriptors,
    /// How long such a program has spent in calls to the host since one of them made it yield.
    pub(crate) time_in_host: Duration,
    pub(crate) view: View,
    pub(crate) recorder: Recorder,
    pub(crate) cuts: Cuts,
    pub(crate) kin: Kin,
    /// How many calls it has made.
    pub(crate) children: usize,
}

/// What a guest starts with, besides its authority.
#[derive(Default)]
pub(crate) struct Start {
    pub(crate) argv: Vec<String>,
    pub(crate) stdin: Bytes,
    /// Gives a preview 1 program the root directory.
    pub(crate) preopen: bool,
    /// Stops the clocks and fixes randomness.
    pub(crate) frozen: bool,
    /// The most that the guest may hand the host at once.
    pub(crate) hostcall_bytes: usize,
    pub(crate) kin: Kin,
}

/// What a guest shares with all others.
pub(crate) struct Resources<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) memory: Arc<MemoryPool>,
}

impl Guest {
    pub(crate) fn store(
        Resources { engine, memory }: Resources<'_>,
        authority: Authority,
        start: Start,
        capture: &Capture,
        journal: Option<&Arc<Journal>>,
        clients: &Clients,
        hooks: Option<Hooks>,
    ) -> Store<Self> {
        let grant = authority.grant().clone();
        let (reach, egress, env) = authority.into_parts();
        let mut wasi = WasiCtx::builder();
        wasi.stdout(capture.stdout()).stderr(capture.stderr()).stdin(MemoryInputPipe::new(start.stdin.clone()));
        wasi.envs(&env).args(&start.argv).max_random_size(MAX_RANDOM);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        if start.frozen {
            let fixed = || Deterministic::new((0..=250).collect());
            wasi.wall_clock(Frozen).monotonic_clock(Frozen);
            wasi.secure_random(fixed()).insecure_random(fixed()).insecure_random_seed(0);
        }
        if let Kin::Parent(_, tape) = &start.kin {
            tape.install(&mut wasi);
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(grant.limits.handles);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HEADERS);
        let recorder = Recorder::new(hooks.clone());
        let clock = Clock::default();
        let mut view = View::new(reach, journal, recorder.clone());
        view.share_stage(&start.kin);
        let guest = Self {
            wasi: wasi.build(),
            table,
            http,
            sender: Sender::new(grant.clone(), egress, clients.clone(), recorder.clone(), hooks),
            memory: MemoryMeter::new(grant.limits.memory, memory, clock.clone()),
            clock,
            descriptors: Descriptors::new(start.stdin, capture, start.preopen, grant.limits.handles),
            time_in_host: Duration::ZERO,
            view,
            recorder,
            cuts: Cuts::default(),
            kin: start.kin,
            children: 0,
        };

        let mut store = Store::new(engine, guest);
        store.limiter_async(|guest| &mut guest.memory);
        store.set_hostcall_fuel(start.hostcall_bytes);
        store.set_max_component_handles(grant.limits.handles.max(MIN_GUEST_HANDLES));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(store.data().clock.clone().preempt())))
        });
        store
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.sender, table: &mut self.table, ctx: &mut self.http }
    }
}

struct Frozen;

impl HostWallClock for Frozen {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl HostMonotonicClock for Frozen {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        0
    }
}
