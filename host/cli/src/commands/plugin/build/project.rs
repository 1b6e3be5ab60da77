//! A plugin's source directory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cofferdam_internal_gate::WitSource;

use super::draft::Draft;
use super::{js, python, rust, toolchain};
use crate::commands::{Failure, Result, failure, usage};
use crate::terminal;

pub(super) const SIDECAR: &str = "sidecar.toml";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    /// The file that holds the tools.
    pub(crate) fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "app.py",
            Self::Js => "app.js",
        }
    }

    /// The file that a project is known by.
    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python | Self::Js => self.source(),
        }
    }
}

pub(crate) struct Project {
    /// As the user spells it.
    pub(crate) dir: PathBuf,
    pub(crate) language: Language,
}

impl Project {
    pub(super) fn find(dir: PathBuf) -> Result<Self> {
        let languages = [Language::Rust, Language::Python, Language::Js];
        match languages.into_iter().find(|language| dir.join(language.marker()).is_file()) {
            Some(language) => Ok(Self { dir, language }),
            None => Err(usage(format!(
                "there is no Cargo.toml, app.py or app.js in `{}`; name a project's directory, or start one with `cofferdam plugin new NAME`",
                dir.display()
            ))),
        }
    }

    /// The program that builds it, or what has to be installed first.
    pub(crate) fn toolchain(&self) -> Result<PathBuf> {
        match self.language {
            Language::Rust => rust::find(&self.dir),
            Language::Python => python::find(&self.dir),
            Language::Js => js::find(&self.dir),
        }
    }

    /// The path and the text of its sidecar.
    pub(super) fn sidecar(&self) -> Result<Option<(PathBuf, String)>> {
        let path = self.dir.join(SIDECAR);
        match fs::read_to_string(&path) {
            Ok(text) => Ok(Some((path, text))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(&path, error)),
        }
    }

    /// The plugin's name, and its code with the doc comments of its WIT.
    pub(super) fn build(&self) -> Result<(String, Vec<u8>)> {
        let program = self.toolchain()?;
        let dir = std::path::absolute(&self.dir).map_err(|error| unreadable(&self.dir, error))?;
        let wit = ["wit", "world.wit"].map(|name| dir.join(name)).into_iter().find(|path| path.exists());
        let componentize = match self.language {
            Language::Rust => return build_crate(&program, &dir, wit.as_deref()),
            Language::Python => python::command,
            Language::Js => js::command,
        };
        let wit = wit.ok_or_else(|| usage(format!("there is no world.wit or wit/ in `{}`", self.dir.display())))?;
        let source = WitSource::read(&wit).map_err(|why| failure("build", why))?;
        let [name] = source.worlds.as_slice() else {
            return Err(failure("build", format!("{} must hold one world, which names the plugin", wit.display())));
        };
        let output = Draft::beside(&dir.join(name).with_extension("wasm"));
        toolchain::run(componentize(&program, &dir, &wit)?.arg("-o").arg(output.path()))?;
        let mut wasm = fs::read(output.path()).map_err(|error| unreadable(output.path(), error))?;
        source.document(&mut wasm);
        Ok((name.clone(), wasm))
    }
}

fn build_crate(cargo: &Path, dir: &Path, wit: Option<&Path>) -> Result<(String, Vec<u8>)> {
    let (name, output) = rust::build(cargo, dir)?;
    let mut wasm = fs::read(&output).map_err(|error| unreadable(&output, error))?;
    match wit.map(WitSource::read) {
        Some(Ok(source)) => source.document(&mut wasm),
        // A crate can take its WIT's dependencies from places that only its own build knows.
        Some(Err(why)) => terminal::warn(&format!("the doc comments of the WIT are left out: {why}")),
        None => {}
    }
    Ok((name, wasm))
}

fn unreadable(path: &Path, error: io::Error) -> Failure {
    failure("build", format!("{} cannot be read: {error}", path.display()))
}
