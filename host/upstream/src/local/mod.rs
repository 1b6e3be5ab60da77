//! A local MCP server. Each owner has a process of its own, which takes one call at a time.

mod pool;
mod process;
mod relay;
mod routes;
mod streams;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_confine::{ConfineError, Confined, Launch, Network, Program, Sight, Target, find_on_path};
use cofferdam_internal_grant::{Confinement, Grant, Output};
use cofferdam_internal_stage::{ChangeSet, Staged};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::pool::{Pool, Turn};
use self::process::{Process, blocking};
use self::routes::Routes;
use crate::call::{Failure, Setup};
use crate::definition::Tools;
use crate::error::UpstreamError;
use crate::known::Known;
use crate::mcp::Question;
use crate::outbound::Outbound;
use crate::package::{self, Package};

pub(crate) struct Local {
    setup: Arc<Setup>,
    command: Vec<String>,
    confinement: Confinement,
    known: Arc<Known>,
    routes: Arc<Routes>,
    /// Made once the program has been found.
    launch: OnceCell<Arc<Launch>>,
    pool: Pool,
    /// The process that has listed the tools, if it has done nothing else and can serve the first owner.
    spare: Mutex<Option<Process>>,
}

fn supervisor(named: Option<&Path>) -> Result<PathBuf, UpstreamError> {
    named.map(Into::into).or_else(|| find_on_path("cofferdam")).ok_or(UpstreamError::NoSupervisor)
}

/// Puts the value of each `${NAME}` in a word of a command.
fn expand(word: &str, variables: &[(String, String)]) -> Result<String, UpstreamError> {
    let Some((before, name, after)) = word
        .split_once("${")
        .and_then(|(before, rest)| rest.split_once('}').map(|(name, after)| (before, name, after)))
    else {
        return Ok(word.into());
    };
    let found = variables.iter().find(|(known, _)| known == name);
    let (_, value) = found.ok_or_else(|| UpstreamError::UnknownVariable(name.into()))?;
    Ok(format!("{before}{value}{}", expand(after, variables)?))
}

/// The program of a command, or for `npx` and `uvx` the one that has been installed in `state`.
///
/// # Errors
/// It is not there.
pub fn find_program(base: &Path, state: &Path, upstream: &str, command: &[String]) -> Result<Program, UpstreamError> {
    if let Some(package) = Package::of(state, command)? {
        return Ok(Program::find(base, &package.executable(upstream)?.to_string_lossy(), &package.arguments)?);
    }
    let (name, arguments) = command.split_first().map_or(("", command), |(name, rest)| (name, rest));
    Ok(Program::find(base, name, arguments)?)
}

/// Starts a program that does nothing, to learn whether this machine can confine one so. It blocks.
///
/// # Errors
/// It cannot, and what to do about that.
pub fn check_machine(
    named_supervisor: Option<&Path>,
    cache: &Path,
    confinement: Confinement,
) -> Result<(), UpstreamError> {
    let (directory, scratch) = (PathBuf::from("/"), cache.join("confine"));
    let (supervisor, program) = (supervisor(named_supervisor)?, Program::find(&directory, "/usr/bin/true", &[])?);
    let launch =
        Launch { supervisor, confinement, program, env: Vec::new(), directory, scratch, network: Network::default() };
    Ok(Confined::start(&launch, &Sight::new(&Arc::new(Grant::default()), None, None), &[]).map(drop)?)
}

impl Local {
    pub(crate) fn new(setup: &Arc<Setup>, command: &[String], confinement: Confinement, known: &Arc<Known>) -> Self {
        Self {
            routes: Routes::new(&setup.grant.network.rules).into(),
            setup: setup.clone(),
            command: command.into(),
            confinement,
            known: known.clone(),
            launch: OnceCell::new(),
            pool: Pool::default(),
            spare: Mutex::default(),
        }
    }

    pub(crate) async fn launch(&self) -> Result<&Arc<Launch>, UpstreamError> {
        let prepare = || async {
            let (setup, command) = (self.setup.clone(), self.command.clone());
            let mut program =
                blocking(move || find_program(&setup.base, &setup.state, &setup.name, &command)).await??;
            let Setup { grant, secret_env, base, cache, .. } = &*self.setup;
            program.arguments =
                program.arguments.iter().map(|word| expand(word, secret_env)).collect::<Result<_, _>>()?;
            Ok(Arc::new(Launch {
                supervisor: supervisor(self.setup.supervisor.as_deref())?,
                confinement: self.confinement,
                program,
                env: self.routes.variables().chain(grant.env.clone()).chain(secret_env.clone()).collect(),
                directory: base.clone(),
                scratch: cache.join("confine"),
                network: self.routes.network.clone(),
            }))
        };
        self.launch.get_or_try_init(prepare).await
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        self.launch.get().map(|launch| &launch.program)
    }

    pub(crate) async fn digest(&self) -> Result<String, UpstreamError> {
        let (entry, package) =
            (self.launch().await?.program.entry.clone(), Package::of(&self.setup.state, &self.command)?);
        let digest =
            blocking(move || package.map_or_else(|| package::digest_of_entry(&entry), |package| package.digest()))
                .await?;
        Ok(digest.map_err(|cause| ConfineError::Failed {
            what: "reading its files failed".into(),
            cause: cause.to_string(),
        })?)
    }

    async fn start(&self, sight: &Arc<Sight>, staged: Vec<(PathBuf, Staged)>) -> Result<Process, Failure> {
        if let Some(accepted) = &self.setup.accepted
            && *accepted != self.digest().await?
        {
            return Err(Failure::OtherCode);
        }
        Ok(Process::start(
            self.launch().await?.clone(),
            (sight.clone(), staged),
            &self.setup,
            &self.known,
            &self.routes,
        )
        .await?)
    }

    /// Starts a process that has no network, and whose writes are discarded.
    pub(crate) async fn list(&self) -> Result<Tools, Failure> {
        let sight = Arc::new(Sight::new(&self.setup.grant, None, Some(&self.launch().await?.program)));
        let (mut process, outbound) = (self.start(&sight, Vec::new()).await?, Outbound::new(&self.setup, None, None));
        let patience = self.setup.patience;
        let Ok(listed) = tokio::time::timeout(patience, process.list(&outbound)).await else {
            return Err(UpstreamError::Silent(patience, process.last_words().await).into());
        };
        let tools = listed?;
        if self.setup.expects_call && outbound.record.lock().effects.refused.is_empty() && !process.has_written() {
            process.freeze().await;
            *self.spare.lock() = Some(process);
        }
        Ok(tools)
    }

    pub(crate) async fn wait_for_turn(
        &self,
        owner: String,
        is_switched_off: Arc<dyn Fn() -> bool + Send + Sync>,
    ) -> Turn {
        self.pool.wait_for_turn(owner, is_switched_off).await
    }

    /// The process is out of its turn for as long as this runs, so a call that is given up ends it.
    pub(crate) async fn call(
        &self,
        turn: &mut Turn,
        question: &Question<'_>,
        sight: &Arc<Sight>,
        target: &Target,
        commits: bool,
    ) -> Result<(Output, ChangeSet), Failure> {
        let staged = match target {
            Target::Parent(lent) => lent.with(|stage| stage.contents()).unwrap_or_default(),
            Target::Own(_) => Vec::new(),
        };
        let mut waiting = turn.take().or_else(|| self.spare.lock().take());
        if let Some(process) = &mut waiting
            && !process.begin(sight, staged.clone()).await
        {
            waiting = None;
        }
        let mut process = match waiting {
            Some(process) => process,
            None => self.start(sight, staged).await?,
        };
        let result = process.call(question).await;
        if matches!(result, Err(Failure::Broken(_) | Failure::Limit(_))) {
            return result.map(|output| (output, ChangeSet::default()));
        }
        let (has_written, keeps_writes) = (process.has_written(), result.is_ok() && !question.is_read_only);
        let changes = process.end(sight, keeps_writes.then(|| target.clone())).await?;
        // A server may remember what it has written, and write that again in a later call that is allowed.
        if !has_written || question.is_read_only || (keeps_writes && commits) {
            turn.put(process);
        }
        Ok((result?, changes))
    }
}
