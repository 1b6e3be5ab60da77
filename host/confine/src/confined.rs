//! The host's handle on one confined program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;
use cofferdam_internal_grant::path::is_within;
use cofferdam_internal_grant::{COMMIT_PREFIX, Confinement, Level, Limit, disk};
use cofferdam_internal_stage::{ChangeSet, Staged};
use tempfile::TempDir;

use crate::collect::{CollectError, Target, collect};
use crate::error::{ConfineError, During};
use crate::message::{self, ARGUMENT, Answer, Network, Order, PRIVATE_HOME, Plan, Tree};
use crate::program::Program;
use crate::sight::Sight;
use crate::survey::{News, Survey};
use crate::system;

/// A supervisor answers in milliseconds, unless a filesystem hangs.
const PATIENCE: Duration = Duration::from_secs(60);

/// How to start a program.
#[derive(Clone)]
pub struct Launch {
    /// The `cofferdam` program, which supervises it.
    pub supervisor: PathBuf,
    /// How strongly it is confined.
    pub confinement: Confinement,
    /// What to run.
    pub program: Program,
    /// Its variables besides the few that every program gets.
    pub env: Vec<(String, String)>,
    /// Its working directory.
    pub directory: PathBuf,
    /// A directory of the host's own, which no program may see.
    pub scratch: PathBuf,
    /// What it finds in its network.
    pub network: Network,
}

/// The host's ends of what a program is connected to.
pub struct Streams {
    /// Its standard input and output.
    pub stdio: UnixStream,
    /// Its standard error, to which the supervisor adds how it ended.
    pub stderr: ChildStderr,
    /// One for each address of its network.
    pub listeners: Vec<TcpListener>,
}

/// The filesystem that takes a program's writes.
struct Layer {
    dir: Dir,
    /// Every change takes an inode, so one look at this count tells whether there is any.
    free_inodes: u64,
    /// What its overlays blank out.
    hidden: BTreeSet<PathBuf>,
    /// Whether it has been written to, shows what one call has staged, or the real files have changed below it.
    is_stale: bool,
}

/// A running program. Dropping this ends it and all that it has started, and so does the death of this process.
pub struct Confined {
    control: UnixStream,
    supervisor: Option<Child>,
    confinement: Confinement,
    /// Those of the sight that it was started with.
    starts: Vec<(PathBuf, Level)>,
    survey: Survey,
    /// The last change of the marks on private files that the survey has taken in.
    marks: i64,
    layer: Option<Layer>,
    has_moved_directory: bool,
    is_frozen: bool,
    began: SystemTime,
    /// The home and the temporary files of a program that has no root of its own.
    private: Option<TempDir>,
}

impl Layer {
    fn new(file: OwnedFd, hidden: &BTreeSet<PathBuf>, staged: &[(PathBuf, Staged)]) -> Result<Self, ConfineError> {
        let free_inodes = rustix::fs::fstatvfs(&file).during("looking at the stage")?.f_ffree;
        Ok(Self { dir: file.into(), free_inodes, hidden: hidden.clone(), is_stale: !staged.is_empty() })
    }
}

fn shows(sight: &Sight, confinement: Confinement) -> impl Fn(&Path, bool) -> bool {
    move |path, is_dir| match confinement {
        Confinement::Landlock => sight.is_as_open_as_above(path, is_dir),
        _ => sight.shows(path, is_dir),
    }
}

impl Launch {
    fn environment(&self, private: Option<&Path>) -> Vec<(OsString, OsString)> {
        let own = self.program.path.iter().map(PathBuf::as_path).chain(system::PATH.map(Path::new));
        let path = std::env::join_paths(own).unwrap_or_default();
        let host = |name| std::env::var_os(name).unwrap_or_default();
        let (path, home, tmp) = match (self.confinement, private) {
            (Confinement::None, _) => (host("PATH"), host("HOME"), std::env::temp_dir().into()),
            (_, Some(private)) => (path, private.into(), private.into()),
            (_, None) => (path, PRIVATE_HOME.into(), "/tmp".into()),
        };
        // Python would leave its caches among the granted files.
        let fixed = [("LANG", "C.UTF-8".into()), ("PYTHONDONTWRITEBYTECODE", "1".into())];
        let all = [("PATH", path), ("HOME", home), ("TMPDIR", tmp)].into_iter().chain(fixed);
        let given = self.env.iter().map(|(name, value)| (name.as_str(), value.into()));
        all.chain(given).map(|(name, value)| (name.into(), value)).collect()
    }

    fn plan(&self, sight: &Sight, granted: Vec<Tree>, private: Option<&Path>) -> Plan {
        let is_granted = |code: &&PathBuf| sight.tops.iter().any(|top| is_within(code, top));
        let code = match self.confinement {
            Confinement::Namespaces => Vec::from_iter(sight.code.iter().filter(|code| !is_granted(code)).cloned()),
            _ => Vec::new(),
        };
        let held = sight.starts.iter().map(|(path, level)| (path.clone(), *level == Level::Write));
        let held = held.chain(sight.code.iter().map(|code| (code.clone(), false)));
        let (grant, program) = (sight.grant(), &self.program);
        let spelled = grant.files.other_names().map(|(host, name)| (name.into(), host.into()));
        Plan {
            confinement: self.confinement,
            executable: program.executable.clone(),
            arguments: program.arguments.clone(),
            env: self.environment(private),
            directory: self.directory.clone(),
            mount_point: self.scratch.clone(),
            code: Survey::once(code, &|path, is_dir| sight.shows(path, is_dir)).trees(),
            granted,
            held: held.chain(private.map(|dir| (dir.into(), true))).collect(),
            links: program.links.clone().into_iter().chain(spelled).collect(),
            network: self.network.clone(),
            memory: grant.limits.memory,
            disk: grant.limits.disk,
            handles: grant.limits.handles as u64,
        }
    }
}

impl Confined {
    /// Starts the program, which sees `staged` over the real files. Its first call has begun, and what it writes while it starts is part of that.
    ///
    /// # Errors
    /// It cannot be confined as it is meant to be.
    pub fn start(
        launch: &Launch,
        sight: &Sight,
        staged: &[(PathBuf, Staged)],
    ) -> Result<(Self, Streams), ConfineError> {
        let (confinement, grant) = (launch.confinement, sight.grant());
        let mut closed = grant.files.protected().hidden().chain([launch.directory.as_path()]);
        if let Some(path) = closed.find(|path| confinement != Confinement::None && system::holds(path)) {
            return Err(ConfineError::AmongSystemFiles(path.into()));
        }
        std::fs::create_dir_all(&launch.scratch).during("making a directory for it")?;
        let private = (confinement == Confinement::Landlock).then(|| TempDir::new_in(&launch.scratch));
        let private = private.transpose().during("making its home")?;
        let tops = match confinement {
            Confinement::Landlock => sight.starts.iter().map(|(path, _)| path.clone()).collect(),
            _ => sight.tops.clone(),
        };
        let (marks, began) = (grant.labels.marked.last_change(), SystemTime::now());
        let survey = Survey::following(tops, &shows(sight, confinement));

        let ((control, theirs), (stdio, its_stdio)) =
            UnixStream::pair().and_then(|first| Ok((first, UnixStream::pair()?))).during("making its sockets")?;
        control.set_read_timeout(Some(PATIENCE)).during("making its sockets")?;
        let mut supervisor = Command::new(&launch.supervisor)
            .arg(ARGUMENT)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(OwnedFd::from(its_stdio))
            .stderr(Stdio::piped())
            .spawn()
            .during(format_args!("starting {}", launch.supervisor.display()))?;
        let stderr = supervisor.stderr.take().ok_or("it has no stderr").during("starting its supervisor")?;
        let supervisor = Some(supervisor);
        let mut confined = Self {
            control,
            supervisor,
            confinement,
            starts: sight.starts.clone(),
            survey,
            marks,
            layer: None,
            has_moved_directory: false,
            is_frozen: false,
            began,
            private,
        };
        confined.check_closable()?;
        let plan = launch.plan(
            sight,
            confined.survey.trees_with(staged, &shows(sight, confinement)),
            confined.private.as_ref().map(TempDir::path),
        );
        let mut files = confined.ask(&Order::Start(plan.into()))?.into_iter();
        let listeners = files.by_ref().take(launch.network.listen.len()).map(Into::into).collect();
        confined.layer = files.next().map(|file| Layer::new(file, &confined.survey.hidden, staged)).transpose()?;
        Ok((confined, Streams { stdio, stderr, listeners }))
    }

    fn ask(&self, order: &Order) -> Result<Vec<OwnedFd>, ConfineError> {
        let exchanged =
            message::send(&self.control, order, &[]).and_then(|()| message::receive::<Answer>(&self.control));
        let (answer, files) =
            exchanged.during("talking to its supervisor, which has to be this version of cofferdam,")?;
        answer.map(|()| files)
    }

    fn check_closable(&self) -> Result<(), ConfineError> {
        let closed = match self.confinement {
            Confinement::Landlock => self.survey.hidden.first(),
            // Nothing can be blanked out of a directory that cannot be listed.
            _ => self.survey.trees().iter().find_map(|tree| self.survey.hidden.get(&tree.path)),
        };
        match closed {
            Some(path) if self.confinement == Confinement::Landlock => Err(ConfineError::NotClosable(path.clone())),
            Some(path) => Err("it cannot be read").during(format_args!("listing {}", path.display())),
            None => Ok(()),
        }
    }

    fn update(&mut self, sight: &Sight) -> News {
        let (shows, marks) = (shows(sight, self.confinement), sight.grant().labels.marked.last_change());
        let mut news = self.survey.update(&shows);
        if marks > self.marks {
            self.survey.walk_again(&shows);
            (self.marks, news.is_incomplete) = (marks, true);
        }
        self.has_moved_directory |= news.has_moved_directory;
        if let Some(layer) = &mut self.layer {
            layer.is_stale |= news.is_incomplete || !news.touched.is_empty();
        }
        news
    }

    /// Shows the program the files as they are now, with `staged` over them, and lets it run. `false` if it has to be started afresh instead,
    /// since it has ended or could hold on to something that it must no longer see.
    pub fn begin(&mut self, sight: &Sight, staged: &[(PathBuf, Staged)]) -> bool {
        self.began = SystemTime::now();
        self.update(sight);
        if self.has_moved_directory
            || self.starts != sight.starts
            || (self.confinement == Confinement::Landlock && self.check_closable().is_err())
        {
            return false;
        }
        if let Some(layer) = self.layer.as_ref().filter(|layer| layer.is_stale || !staged.is_empty()) {
            if !self.survey.hidden.is_subset(&layer.hidden) {
                return false;
            }
            let file = self
                .ask(&Order::Swap(self.survey.trees_with(staged, &shows(sight, self.confinement))))
                .ok()
                .and_then(|mut files| files.pop());
            let Some(Ok(layer)) = file.map(|file| Layer::new(file, &self.survey.hidden, staged)) else { return false };
            self.layer = Some(layer);
        }
        !std::mem::take(&mut self.is_frozen) || self.ask(&Order::Thaw).is_ok()
    }

    /// Stops every process of the program until the next call begins.
    pub fn freeze(&mut self) {
        if !std::mem::replace(&mut self.is_frozen, true) {
            // A supervisor that does not answer has ended, and the program with it.
            _ = self.ask(&Order::Freeze);
        }
    }

    /// Whether it waits for its next call with every process stopped.
    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    /// Whether [`Self::begin`] or [`Self::end`] has more to do than a few system calls that return at once.
    pub fn has_work(&self, sight: &Sight) -> bool {
        let is_stale = self.layer.as_ref().is_some_and(|layer| layer.is_stale);
        let has_new_marks = sight.grant().labels.marked.last_change() > self.marks;
        self.is_frozen || is_stale || has_new_marks || self.survey.has_news() || self.has_written()
    }

    /// Whether the program has left anything in its overlays.
    pub fn has_written(&self) -> bool {
        let is_unused =
            |layer: &Layer| rustix::fs::fstatvfs(&layer.dir).is_ok_and(|now| now.f_ffree == layer.free_inodes);
        self.layer.as_ref().is_some_and(|layer| !is_unused(layer))
    }

    /// Ends a call. Its writes go to `target`, or with none are discarded.
    ///
    /// # Errors
    /// Neither its changes nor its result may be used.
    pub fn end(&mut self, sight: &Sight, target: Option<&Target>) -> Result<ChangeSet, CollectError> {
        let (mut changes, mut changed) = (ChangeSet::default(), Vec::new());
        if self.has_written() {
            self.freeze();
            if let Some(layer) = &mut self.layer {
                layer.is_stale = true;
                if let Some(target) = target {
                    // A program that ignores the error of a write would commit half a file.
                    let room = rustix::fs::fstatvfs(&layer.dir).map_err(std::io::Error::from)?;
                    if room.f_bavail == 0 || room.f_ffree == 0 {
                        return Err(CollectError::Limit(Limit::Disk(sight.grant().limits.disk)));
                    }
                    (changes, changed) = collect(&layer.dir, sight, &self.survey.hidden, target)?;
                }
            }
        }
        // The stage has taken its look at the real files, so a change that is not found here fails the commit.
        let news = self.update(sight);
        let is_of_commit =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(COMMIT_PREFIX));
        if let Some(layer) = self.layer.as_ref().filter(|layer| layer.is_stale)
            && let Some(new) = self.survey.hidden.difference(&layer.hidden).find(|path| !is_of_commit(path))
        {
            return Err(CollectError::Appeared(sight.grant().files.display(new)));
        }
        let is_newer = |path: &Path| {
            disk::stat(path).ok().flatten().is_some_and(|meta| SystemTime::UNIX_EPOCH + meta.changed > self.began)
        };
        let has_changed = |path: &Path| news.touched.contains(path) || (news.is_incomplete && is_newer(path));
        match changed.iter().find(|path| has_changed(path)) {
            Some(path) => Err(CollectError::Conflict(sight.grant().files.display(path))),
            None => Ok(changes),
        }
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        _ = self.control.shutdown(Shutdown::Both);
        let (supervisor, private) = (self.supervisor.take(), self.private.take());
        // The kernel takes tens of milliseconds to take namespaces down.
        _ = std::thread::Builder::new().spawn(move || (supervisor.map(|mut supervisor| supervisor.wait()), private));
    }
}
