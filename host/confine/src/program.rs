//! Finds the executable of a command, and the package or environment that it needs in order to run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use cofferdam_internal_grant::host_path;

use crate::system;

/// These run the file in their first argument, which therefore belongs to the program. A name may end in a version.
const INTERPRETERS: [&str; 10] = ["node", "bun", "deno", "python", "ruby", "perl", "php", "java", "sh", "bash"];
/// Each puts scripts on the `PATH` that need its whole installation, and tells which program one stands for.
const VERSION_MANAGERS: [&str; 5] = ["pyenv", "rbenv", "nodenv", "asdf", "mise"];
const MANIFESTS: [&str; 2] = ["package.json", "pyproject.toml"];
/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const MAX_INTERPRETERS: usize = 4;

/// Why a command cannot be run.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ProgramError {
    #[error("there is no program `{0}` on the PATH; install it, or give its full path")]
    NotOnPath(String),
    #[error("{} is no executable file; correct `command`", .0.display())]
    NotExecutable(PathBuf),
    #[error("{} is a version manager's stand-in for a program that it does not find; name the program itself", .0.display())]
    Shim(PathBuf),
}

/// A command, and the files outside the system's directories that it needs.
#[derive(Clone, Debug)]
pub struct Program {
    /// Absolute. Its links are kept, since Python finds its environment by the name that it is started under.
    pub executable: PathBuf,
    /// The words after that.
    pub arguments: Vec<String>,
    /// The server's own first file: the script that an interpreter is given, or else the executable.
    pub entry: PathBuf,
    /// Files and directories, with no link in their paths.
    pub(crate) code: BTreeSet<PathBuf>,
    /// The symbolic links on the way to them, each with its target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// The directories of the executable and its interpreters.
    pub(crate) path: Vec<PathBuf>,
    base: PathBuf,
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// The first executable of this name on the host's `PATH`.
pub fn find_on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(name))
        .find(|file| is_executable(file))
}

fn locate(base: &Path, name: &str) -> Result<PathBuf, ProgramError> {
    let found = if name.contains('/') {
        host_path(base, name)
    } else {
        find_on_path(name).ok_or_else(|| ProgramError::NotOnPath(name.into()))?
    };
    if !is_executable(&found) {
        return Err(ProgramError::NotExecutable(found));
    }
    let owner = found.parent().filter(|dir| dir.ends_with("shims")).and_then(Path::parent).and_then(Path::file_name);
    let manager = owner.and_then(OsStr::to_str).map(|name| name.trim_start_matches('.'));
    let Some(manager) = manager.filter(|name| VERSION_MANAGERS.contains(name)) else { return Ok(found) };
    let asked =
        Command::new(manager).arg("which").args(found.file_name()).current_dir(base).stdin(Stdio::null()).output();
    let real = asked.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    real.ok().filter(|real| is_executable(real)).ok_or(ProgramError::Shim(found))
}

/// The program that the first line of a script names.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = line.lines().next()?.split_whitespace();
    let first = words.next()?;
    let named =
        if first.ends_with("/env") { words.find(|word| !word.starts_with('-') && !word.contains('='))? } else { first };
    Some(named.into())
}

impl Program {
    /// Looks for `name` on the `PATH`, or from `base` if it has a slash. It may ask a version manager.
    ///
    /// # Errors
    /// The program or its interpreter is not there.
    pub fn find(base: &Path, name: &str, arguments: &[String]) -> Result<Self, ProgramError> {
        let executable = locate(base, name)?;
        let mut program = Self {
            entry: executable.clone(),
            executable: executable.clone(),
            arguments: arguments.into(),
            code: BTreeSet::new(),
            links: BTreeMap::new(),
            path: Vec::new(),
            base: base.into(),
        };
        let mut next = Some(executable.clone());
        while let Some(file) = next.filter(|_| program.path.len() < MAX_INTERPRETERS) {
            program.add_executable(&file);
            next = interpreter_of(&file).map(|name| locate(base, &name)).transpose()?;
        }
        let name = executable.file_name().unwrap_or_default().to_string_lossy();
        let first = arguments.iter().find(|word| !word.starts_with('-') && *word != "run");
        if INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            && let Some(script) = first.map(|word| host_path(base, word)).filter(|script| script.is_file())
        {
            program.add_script(&script);
            program.entry = script;
        }
        let all = program.code.clone();
        program.code.retain(|path| !system::holds(path) && !path.ancestors().skip(1).any(|above| all.contains(above)));
        Ok(program)
    }

    /// Its files and directories outside the system's own.
    pub fn code(&self) -> impl Iterator<Item = &Path> {
        self.code.iter().map(PathBuf::as_path)
    }

    /// The packages that are installed for a Python itself, if the program has an environment that ignores them.
    pub(crate) fn unused(&self) -> Vec<PathBuf> {
        let is_apart = |settings: String| settings.contains("include-system-site-packages = false");
        if !self.code().any(|code| std::fs::read_to_string(code.join("pyvenv.cfg")).is_ok_and(is_apart)) {
            return Vec::new();
        }
        let versions = self.code().filter(|code| code.ends_with("lib")).flat_map(std::fs::read_dir).flatten().flatten();
        versions.map(|version| version.path().join("site-packages")).filter(|packages| packages.is_dir()).collect()
    }

    /// Resolves `path`, and notes each link on the way. Returns the names that the file itself has had, the real one last.
    fn follow(&mut self, path: &Path) -> Vec<PathBuf> {
        let parts = |path: &Path| Vec::from_iter(path.components().rev().map(|part| PathBuf::from(part.as_os_str())));
        let (mut real, mut pending, mut names, mut followed) = (PathBuf::new(), parts(path), Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => _ = real.pop(),
                Some(Component::CurDir) => {}
                _ => real.push(part),
            }
            if let Some(target) = real.read_link().ok().filter(|_| followed < MAX_LINKS) {
                names.extend(pending.is_empty().then(|| real.clone()));
                pending.extend(parts(&target));
                self.links.insert(real.clone(), target);
                real.pop();
                followed += 1;
            }
        }
        names.push(real);
        names
    }

    /// Whether a directory may be shown whole. A home or a workspace holds far more than a program.
    fn is_one_package(&self, dir: &Path) -> bool {
        let home = std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home)).unwrap_or_default();
        !(self.base.starts_with(dir)
            || home.join(".local/share").starts_with(dir)
            || std::env::temp_dir().starts_with(dir))
    }

    fn add(&mut self, path: &Path) {
        if path.exists() {
            let real = self.follow(path).pop();
            let is_usable = |real: &PathBuf| real.is_file() || self.is_one_package(real);
            let real = real.filter(is_usable);
            self.code.extend(real);
        }
    }

    fn add_executable(&mut self, file: &Path) {
        self.path.extend(file.parent().map(Into::into));
        for name in self.follow(file) {
            let prefix = name.parent().filter(|dir| dir.ends_with("bin")).and_then(Path::parent);
            match prefix.filter(|prefix| !system::holds(&name) && self.is_one_package(prefix)) {
                Some(venv) if self.code.contains(venv) => {}
                Some(venv) if venv.join("pyvenv.cfg").is_file() => {
                    self.code.insert(venv.into());
                    // A script's first line may name only a shell, which then starts the environment's Python.
                    self.add_executable(&venv.join("bin/python"));
                    self.path.pop();
                }
                Some(prefix) if prefix.join("lib").is_dir() => {
                    system::PARTS_OF_PREFIX.iter().chain(&["ssl"]).for_each(|part| self.add(&prefix.join(part)));
                }
                _ => {}
            }
        }
        if interpreter_of(file).is_some() { self.add_script(file) } else { self.add(file) }
    }

    /// A script comes with the outermost `node_modules` that it lies in, or else with the nearest project above it.
    fn add_script(&mut self, script: &Path) {
        let real = self.follow(script).pop().unwrap_or_default();
        let is_installed = self.code.iter().any(|code| real.starts_with(code));
        let modules = real.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
        let project = real.ancestors().find(|dir| MANIFESTS.iter().any(|name| dir.join(name).is_file()));
        match (modules, project) {
            _ if is_installed => {}
            (Some(modules), _) => self.add(modules),
            (None, Some(project)) if self.is_one_package(project) => self.add(project),
            (None, Some(project)) => {
                ["package.json", "node_modules"].iter().for_each(|part| self.add(&project.join(part)))
            }
            (None, None) => {}
        }
        self.add(&real);
    }
}
