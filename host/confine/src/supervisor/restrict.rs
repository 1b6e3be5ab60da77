//! What a program's process gives up between its fork and its start.

use std::io;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::Confinement;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::syscalls;
use crate::error::{ConfineError, During};
use crate::message::Plan;
use crate::system;

/// Threads count too. The kernel does not hold root to this.
const MAX_PROCESSES: u64 = 1024;
/// The first version that can refuse to truncate a file.
const LANDLOCK: ABI = ABI::V3;

pub(super) struct Restrictions {
    root: Option<PathBuf>,
    directory: PathBuf,
    limits: Vec<(Resource, u64)>,
    /// Absent for a program that is not confined.
    paths: Option<RulesetCreated>,
    filters: Vec<BpfProgram>,
}

impl Restrictions {
    pub(super) fn prepare(plan: &Plan, root: Option<&Path>) -> Result<Self, ConfineError> {
        let mut limits = vec![(Resource::Data, plan.memory), (Resource::Nofile, plan.handles), (Resource::Core, 0)];
        // Outside a user namespace, all processes of the user would count.
        limits.extend(root.map(|_| (Resource::Nproc, MAX_PROCESSES)));
        let paths = match (plan.confinement, root) {
            (Confinement::None, _) => None,
            (_, Some(root)) => Some(only_below(root).during("preparing Landlock")?),
            (_, None) => Some(only_held(plan).map_err(|error| ConfineError::NoLandlock(error.to_string()))?),
        };
        let filters = match plan.confinement {
            Confinement::None => Vec::new(),
            _ => syscalls::filters(root.is_some()).during("preparing its filter of system calls")?,
        };
        Ok(Self { root: root.map(Into::into), directory: plan.directory.clone(), limits, paths, filters })
    }

    /// Restricts the calling process for good.
    pub(super) fn impose(&mut self) -> io::Result<()> {
        rustix::process::setsid()?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        self.root.iter().try_for_each(rustix::process::chroot)?;
        std::env::set_current_dir(&self.directory)?;
        for (resource, limit) in &self.limits {
            let limit = Some(getrlimit(*resource).maximum.map_or(*limit, |most| most.min(*limit)));
            setrlimit(*resource, Rlimit { current: limit, maximum: limit })?;
        }
        let Some(paths) = self.paths.take() else { return Ok(()) };
        // With no new privileges, not even root gets a capability back when it starts a program.
        rustix::thread::set_no_new_privs(true)?;
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        paths.restrict_self().map_err(io::Error::other)?;
        self.filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter)).map_err(io::Error::other)
    }
}

/// A second wall behind the namespaces, where the kernel has Landlock. It also closes an overlay that has been replaced.
fn only_below(root: &Path) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(LANDLOCK);
    Ruleset::default().handle_access(all)?.create()?.add_rules(path_beneath_rules([root], all))
}

fn only_held(plan: &Plan) -> Result<RulesetCreated, RulesetError> {
    let (all, read) = (AccessFs::from_all(LANDLOCK), AccessFs::from_read(LANDLOCK));
    let special =
        AccessFs::MakeSym | AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::MakeSock | AccessFs::MakeFifo;
    let held = |is_written: bool| {
        plan.held.iter().filter(move |(_, may_write)| *may_write == is_written).map(|(path, _)| path)
    };
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all)?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(system::PATHS.iter().chain(held(false)), read))?
        .add_rules(path_beneath_rules(system::DEVICES, AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate))?
        .add_rules(path_beneath_rules(held(true), all & !special))
}
