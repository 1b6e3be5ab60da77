//! What `npx` or `uvx` would fetch at each start. A confined server can fetch nothing, so its package is installed once,
//! in the user's own state, where no tool can change it.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cofferdam_internal_confine::find_on_path;
use cofferdam_internal_grant::digest;
use serde_json::Value;

/// Written last, with the name of the executable.
const DONE: &str = "cofferdam-installed";
/// Installers write these about the machine, or Python writes them from the sources.
const NOT_DIGESTED: [&str; 7] =
    ["__pycache__", ".package-lock.json", "RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json"];
/// They make no difference to what is installed.
const IDLE_FLAGS: [&str; 7] = ["-y", "--yes", "-q", "--quiet", "--silent", "--no-install", "--"];

/// Why a package cannot be run or installed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum PackageError {
    #[error(
        "its command has the option `{0}`, which `upstream install` does not know; install the package yourself, and name its program"
    )]
    Option(String),
    #[error("its command names no package")]
    Unnamed,
    #[error("it is not installed; run `cofferdam upstream install {0}`")]
    NotInstalled(String),
    #[error("`{0}` is needed to install it, and is not on the PATH")]
    NoInstaller(&'static str),
    #[error("`{0}` failed. If the package has to build something, pass --run-scripts. It said:\n{1}")]
    Installer(String, String),
    #[error("the package has no program `{0}`; name the right one after `--package NAME` or `--from NAME`")]
    NoProgram(String),
    #[error("it cannot be installed: {0}")]
    Io(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Registry {
    Npm,
    Pypi,
}

/// The packages that an `npx` or `uvx` command names.
#[derive(Debug)]
pub struct Package {
    registry: Registry,
    /// As the installer takes them.
    pub specs: Vec<String>,
    /// `None` for the one program of an npm package.
    program: Option<String>,
    python: Option<String>,
    /// What the program itself is given.
    pub arguments: Vec<String>,
    dir: PathBuf,
}

/// `name@1.2` is how `uvx` spells `name==1.2`.
fn requirement(spec: &str) -> String {
    match spec.split_once('@') {
        Some((name, "latest")) => name.into(),
        Some((name, version)) if version.starts_with(|c: char| c.is_ascii_digit()) && !name.contains(':') => {
            format!("{name}=={version}")
        }
        _ => spec.into(),
    }
}

impl Package {
    /// `None` for a command that runs a program itself.
    ///
    /// # Errors
    /// The command cannot be understood.
    pub fn of(state: &Path, command: &[String]) -> Result<Option<Self>, PackageError> {
        let mut words = command.iter();
        let registry = match words.next().and_then(|first| first.rsplit('/').next()) {
            Some("npx") => Registry::Npm,
            Some("uvx") => Registry::Pypi,
            _ => return Ok(None),
        };
        let (mut named, mut extras, mut python) = (Vec::new(), Vec::new(), None);
        let first = loop {
            let word = words.next().ok_or(PackageError::Unnamed)?;
            let (flag, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            let mut value = || {
                let value =
                    attached.or_else(|| words.next().map(String::as_str)).filter(|value| !value.starts_with('-'));
                value.map(String::from).ok_or(PackageError::Unnamed)
            };
            match (registry, flag) {
                _ if !word.starts_with('-') => break word,
                _ if IDLE_FLAGS.contains(&flag) => {}
                (Registry::Npm, "-p" | "--package") | (Registry::Pypi, "--from") => named.push(value()?),
                (Registry::Pypi, "--with") => extras.push(value()?),
                (Registry::Pypi, "-p" | "--python") => python = Some(value()?),
                _ => return Err(PackageError::Option(flag.into())),
            }
        };
        let program = match registry {
            _ if !named.is_empty() => Some(first.clone()),
            Registry::Npm => None,
            Registry::Pypi => first.split(['@', '=', '<', '>', '~', '[']).next().map(Into::into),
        };
        named.extend(named.is_empty().then(|| first.clone()));
        let as_installed = |spec: &String| if registry == Registry::Pypi { requirement(spec) } else { spec.clone() };
        let specs = Vec::from_iter(named.iter().chain(&extras).map(as_installed));
        let dir = state
            .join("packages")
            .join(&digest(format!("{registry:?} {specs:?} {program:?} {python:?}").as_bytes())[..32]);
        Ok(Some(Self { registry, specs, program, python, arguments: words.cloned().collect(), dir }))
    }

    fn programs(&self) -> PathBuf {
        self.dir.join(if self.registry == Registry::Npm { "node_modules/.bin" } else { "bin" })
    }

    /// Whether an installation of it has finished.
    pub fn is_installed(&self) -> bool {
        self.dir.join(DONE).exists()
    }

    pub(crate) fn executable(&self, upstream: &str) -> Result<PathBuf, PackageError> {
        let name = fs::read_to_string(self.dir.join(DONE)).map_err(|_| PackageError::NotInstalled(upstream.into()))?;
        Ok(self.programs().join(name))
    }

    /// Fetches it, in the place of any earlier installation. Unless it `runs_scripts`, no code of the package runs, since
    /// an installer would run that with all the rights of the user. It blocks.
    ///
    /// # Errors
    /// The installer is missing or has failed. An earlier installation is then left as it was.
    pub fn install(&self, runs_scripts: bool) -> Result<(), PackageError> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.dir.with_file_name(""))?;
        let turn = File::create(self.dir.with_extension("lock"))?;
        turn.lock()?;
        // A Python environment cannot be moved, so it is made in its place and the earlier one steps aside.
        let earlier = self.dir.with_extension("old");
        if self.is_installed() {
            _ = fs::remove_dir_all(&earlier);
            fs::rename(&self.dir, &earlier)?;
        }
        _ = fs::remove_dir_all(&self.dir);
        let installed = self.fetch(runs_scripts);
        if installed.is_err() {
            _ = fs::remove_dir_all(&self.dir);
            _ = fs::rename(&earlier, &self.dir);
        }
        _ = fs::remove_dir_all(&earlier);
        installed
    }

    fn fetch(&self, runs_scripts: bool) -> Result<(), PackageError> {
        fs::create_dir(&self.dir)?;
        let only_built = |flags: &'static [&'static str]| flags.iter().filter(move |_| !runs_scripts);
        let find = |name| find_on_path(name).map(Command::new).ok_or(PackageError::NoInstaller(name));
        match (self.registry, find("uv")) {
            (Registry::Npm, _) => {
                let flags = ["install", "--no-audit", "--no-fund", "--install-links", "--prefix", "."];
                self.run(find("npm")?.args(flags).args(only_built(&["--ignore-scripts"])).args(&self.specs))?;
            }
            (Registry::Pypi, Ok(mut uv)) => {
                self.run(
                    uv.args(["venv", "--no-project", "."])
                        .args(self.python.iter().flat_map(|version| ["--python", version])),
                )?;
                let flags = ["pip", "install", "--python", "bin/python", "--compile-bytecode", "--link-mode=copy"];
                self.run(find("uv")?.args(flags).args(only_built(&["--no-build"])).args(&self.specs))?;
            }
            (Registry::Pypi, Err(no_uv)) if self.python.is_some() => return Err(no_uv),
            (Registry::Pypi, Err(_)) => {
                self.run(find("python3")?.args(["-m", "venv", "."]))?;
                let mut pip = Command::new(self.dir.join("bin/python"));
                self.run(
                    pip.args(["-m", "pip", "install"]).args(only_built(&["--only-binary=:all:"])).args(&self.specs),
                )?;
            }
        }
        let program = self.program.clone().or_else(|| self.only_program()).unwrap_or_default();
        if program.contains('/') || !self.programs().join(&program).is_file() {
            return Err(PackageError::NoProgram(program));
        }
        Ok(fs::write(self.dir.join(DONE), program)?)
    }

    fn run(&self, installer: &mut Command) -> Result<(), PackageError> {
        let output = installer.current_dir(&self.dir).stdin(Stdio::null()).output()?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let lines = Vec::from_iter(said.lines());
        let name = Path::new(installer.get_program()).file_name().unwrap_or_default().to_string_lossy();
        Err(PackageError::Installer(name.into(), lines[lines.len().saturating_sub(12)..].join("\n")))
    }

    /// As `npx` chooses: the only program of the package, or else the one that has its name.
    fn only_program(&self) -> Option<String> {
        let manifest = |dir: &Path| serde_json::from_slice::<Value>(&fs::read(dir.join("package.json")).ok()?).ok();
        let name = manifest(&self.dir)?["dependencies"].as_object()?.keys().next()?.clone();
        let programs =
            manifest(&self.dir.join("node_modules").join(&name))?["bin"].as_object().cloned().unwrap_or_default();
        let is_one = BTreeSet::from_iter(programs.values().map(Value::to_string)).len() == 1;
        if is_one { programs.keys().next().cloned() } else { name.rsplit('/').next().map(Into::into) }
    }

    /// Of the names and the contents of its code.
    pub(crate) fn digest(&self) -> io::Result<String> {
        let top = self.dir.join(if self.registry == Registry::Npm { "node_modules" } else { "lib" });
        let (mut pending, mut lines) = (vec![top.clone()], BTreeSet::new());
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(dir)? {
                let (entry, path) = entry.map(|entry| (entry.file_type(), entry.path()))?;
                let contents = match entry? {
                    _ if NOT_DIGESTED.iter().any(|name| path.ends_with(name)) => continue,
                    kind if kind.is_dir() => {
                        pending.push(path);
                        continue;
                    }
                    kind if kind.is_symlink() => path.read_link()?.into_os_string().into_encoded_bytes(),
                    _ => fs::read(&path)?,
                };
                lines.insert(format!("{} {:?}\n", digest(&contents), path.strip_prefix(&top).unwrap_or(&path)));
            }
        }
        Ok(format!("sha256:{}", digest(String::from_iter(lines).as_bytes())))
    }
}

/// Of a server's first file. The first line of a script is left out, since an installer puts a path of this machine there.
pub(crate) fn digest_of_entry(entry: &Path) -> io::Result<String> {
    let bytes = fs::read(entry)?;
    let start = bytes.iter().position(|byte| *byte == b'\n').filter(|_| bytes.starts_with(b"#!")).unwrap_or_default();
    Ok(format!("sha256:{}", digest(&bytes[start..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(command: &str) -> Result<Option<Package>, PackageError> {
        Package::of(Path::new("/state"), &Vec::from_iter(command.split(' ').map(Into::into)))
    }

    #[test]
    fn a_command_gives_its_packages_its_program_and_its_arguments() {
        for (command, specs, program, arguments) in [
            ("npx -y @acme/files@2 docs -y", "@acme/files@2", None, "docs -y"),
            ("/usr/bin/npx --package=a -p b run --port=1", "a b", Some("run"), "--port=1"),
            ("uvx git-server@1.2 --repository .", "git-server==1.2", Some("git-server"), "--repository ."),
            ("uvx tool[all]>=2", "tool[all]>=2", Some("tool"), ""),
            ("uvx --with six --from git+https://a.example/b@1 run", "git+https://a.example/b@1 six", Some("run"), ""),
        ] {
            let package = parsed(command).unwrap().unwrap();
            assert_eq!(
                (&*package.specs.join(" "), package.program.as_deref(), &*package.arguments.join(" ")),
                (specs, program, arguments)
            );
        }
    }

    #[test]
    fn an_option_that_could_change_what_is_installed_is_refused() {
        assert!(matches!(parsed("npx --registry=https://a.example x"), Err(PackageError::Option(_))));
        assert!(matches!(parsed("npx -p --global x"), Err(PackageError::Unnamed)));
        assert!(parsed("node x.js").unwrap().is_none());
    }
}
