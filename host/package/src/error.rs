//! Why a task of this crate fails.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use cofferdam_internal_config::ConfigError;
use cofferdam_internal_gate::MAX_WASM_BYTES;
use cofferdam_internal_http::HopError;
use cofferdam_internal_sandbox::WitError;

use crate::download::DownloadError;
use crate::escape::from_current_dir;
use crate::reference::ReferenceError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Each message names the cause, and the fix where there is one.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    // Files.
    #[error("{} cannot be read: {source}", path.display())]
    InputUnreadable { path: PathBuf, source: io::Error },
    #[error("{what} is larger than {} MiB", MAX_WASM_BYTES >> 20)]
    TooLarge { what: String },
    #[error("{} could not be written: {source}{}", path.display(), not_restored(left_changed))]
    NotWritten { path: PathBuf, source: io::Error, left_changed: Vec<(PathBuf, io::Error)> },

    // The config.
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{} cannot be read: {source}", path.display())]
    ConfigUnreadable { path: PathBuf, source: io::Error },
    #[error("{}: {source}", path.display())]
    ConfigSyntax { path: PathBuf, source: Box<toml_edit::TomlError> },
    #[error("{key} is no {expected}")]
    ConfigType { key: String, expected: &'static str },
    #[error("a temporary file cannot be written: {0}")]
    ConfigCopy(io::Error),
    #[error("the config would not be valid, so nothing was changed: {fault}")]
    ConfigWouldBreak { fault: String },

    // Starting a project.
    #[error("`{name}` cannot name a plugin: {fault}")]
    ProjectName { name: String, fault: NameFault },
    #[error("{name} exists already, and was left as it is")]
    ProjectExists { name: String },

    // Testing.
    #[error("there are no tests in {}; add a [[tests]] table with a `name`, a `tool` and its `arguments`", path.display())]
    NoTests { path: PathBuf },
    #[error("the files of a test cannot be written: {0}")]
    TestFiles(io::Error),

    // Building.
    #[error(
        "there is no Cargo.toml, app.py, app.js or app.ts in `{}`; name a project's directory, or start one with `cofferdam plugin new NAME`",
        dir.display()
    )]
    NoProject { dir: PathBuf },
    #[error("`plugin_dirs` is empty, so the plugin has nowhere to go; add one")]
    NoDirForBuild,
    #[error("{} cannot be read: {source}", path.display())]
    ProjectUnreadable { path: PathBuf, source: io::Error },
    #[error("there is no world.wit or wit/ in `{}`", dir.display())]
    NoWit { dir: PathBuf },
    #[error(transparent)]
    InvalidWit(WitError),
    #[error("{} must hold one world, which names the plugin", wit.display())]
    NotOneWorld { wit: PathBuf },
    #[error("package.json is not JSON: {0}")]
    PackageJson(serde_json::Error),
    #[error("`cofferdam.engine` in package.json is {engine}; write \"quickjs\" or \"starlingmonkey\"")]
    UnknownJsEngine { engine: String },
    #[error("{tool} is not installed. To install it: {install}")]
    ToolMissing { tool: String, install: String },
    #[error("{} cannot be run: {source}", program.display())]
    ToolNotRun { program: PathBuf, source: io::Error },
    #[error("{} failed ({status}), so nothing was installed", program.file_name().unwrap_or_default().display())]
    ToolFailed { program: PathBuf, status: ExitStatus },
    #[error("the package built no .wasm file; set `crate-type = [\"cdylib\"]` under [lib] in its Cargo.toml")]
    NoWasmBuilt,
    #[error("the package built several .wasm files; keep one library or one binary in it")]
    SeveralWasmBuilt,
    #[error("`{name}` was built, but not installed: {why}")]
    BuildUnusable { name: String, why: String },
    #[error(
        "`{name}` was built, but not installed: {} is a plugin of that name too; remove or rename it",
        from_current_dir(other)
    )]
    BuildNameTaken { name: String, other: PathBuf },

    // Adding. No message repeats the source as it was typed, since that may hold a password.
    #[error("the source is not a URL: {0}")]
    SourceUrl(url::ParseError),
    #[error("a file URL is file:///ABSOLUTE/PATH")]
    SourceFileUrl,
    #[error("a source is a file, an https:// URL or an oci:// reference")]
    SourceScheme,
    #[error("the source is no file here, and no OCI reference: {0}")]
    SourceUnknown(ReferenceError),
    #[error("{0}; choose one with --name")]
    SourceName(InvalidName),
    #[error("{origin} cannot be the plugin `{name}`: {why}")]
    SourceUnusable { origin: String, name: String, why: String },
    #[error(transparent)]
    SidecarUnreadable(io::Error),
    #[error("`plugin_dirs` is empty; name a directory there")]
    NoDirForAdd,
    #[error("{other} is the plugin `{name}` already; remove it, or pick another --name")]
    NameTaken { name: String, other: String },
    #[error("the config would be taken for the sidecar of `{name}`; pick another --name")]
    ConfigIsSidecar { name: String },
    #[error("{}. Pass --force to accept that, or pick another --name", consequences.join("; "))]
    NeedsForce { consequences: Vec<String> },
    #[error("{what} is {found}, but {expected_by} says {expected}; nothing was changed")]
    WrongDigest { what: String, found: String, expected_by: &'static str, expected: String },
    #[error(
        "{origin} {}, and [plugins.{name}] has a `signer`; nothing was changed. A file's signature lies beside it, as FILE.sigstore.json or FILE.sig",
        if *found == 0 { "has no cosign signature" } else { "is signed by another key, or has changed since" }
    )]
    Unsigned { origin: String, name: String, found: usize },

    // Removing.
    #[error("there is no plugin `{name}`, and no entry for one{hint}; `cofferdam plugin list` shows them")]
    NotInstalled { name: String, hint: String },
    #[error("`{name}` is bundled, and cannot be removed; set `enabled = false` under [plugins.{name}]")]
    RemoveBundled { name: String },
    #[error(
        "`{name}` was not removed, since the config depends on it. Set `enabled = false` under [plugins.{name}], or mend these first:{}",
        String::from_iter(ties.iter().map(|tie| format!("\n  {tie}")))
    )]
    StillNeeded { name: String, ties: Vec<ConfigError> },
    #[error("{} could not be removed: {source}", path.display())]
    NotRemoved { path: PathBuf, source: io::Error },

    // Pushing.
    #[error("a push goes to a tag, and prints the digest; leave out the `@sha256:…`")]
    PushToDigest,
    #[error("`{plugin}` is neither a file nor a plugin in a plugin directory")]
    UnknownPlugin { plugin: String },
    #[error("several files are the plugin `{plugin}`; name the one to push")]
    AmbiguousPlugin { plugin: String },
    #[error("{} is not a plugin: {why}", file.display())]
    UploadUnusable { file: PathBuf, why: String },
    #[error(transparent)]
    Component(wasmparser::BinaryReaderError),

    // Servers and registries.
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error("{reference} is no plugin: {why}")]
    ArtifactUnusable { reference: String, why: String },
    #[error(transparent)]
    RegistryUrl(url::ParseError),
    #[error("the registry answered {status} for {reference}{detail}")]
    RegistryRefused { status: String, reference: String, detail: String },
    #[error("{refusal}: {cause}; check the name, or run `docker login {registry}`")]
    LoginRefused { refusal: Box<Error>, cause: String, registry: String },
    #[error("the registry's token service cannot be used: {why}")]
    TokenService { why: TokenFault },
    #[error("the registry named no place to upload to")]
    NoUploadUrl,
    #[error(transparent)]
    UploadUrl(HopError),

    // Importing.
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error("{} cannot be imported: {why}", path.display())]
    Policy { path: PathBuf, why: PolicyFault },
    #[error("{} cannot be imported: {why}", path.display())]
    ClientFile { path: PathBuf, why: ClientFault },
}

/// Text that no plugin can have as its name.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` cannot name a plugin, which takes 1 to 64 ASCII letters, digits and `-`")]
pub struct InvalidName(pub(crate) String);

/// Why a new project cannot have a name.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum NameFault {
    #[error("use words of a-z and 0-9 that start with a letter, joined by `-`: {hint}")]
    NotKebabCase { hint: String },
    #[error("use at most {max} characters, since it starts the name of each tool")]
    TooLong { max: usize },
    #[error("it is reserved in {language}; pick another, such as `{name}-tools`")]
    Reserved { language: &'static str, name: String },
    #[error("a plugin has that name already, bundled or in a plugin directory; pick another")]
    Taken,
    #[error("that is the plugin directory; pick another")]
    PluginDirectory,
}

/// Why a registry's token service gave no token.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TokenFault {
    #[error(transparent)]
    Url(url::ParseError),
    #[error(transparent)]
    Transport(HopError),
    #[error("it answered {0}")]
    Status(String),
    #[error("it sent no token")]
    Missing,
}

/// Why a Wassette policy cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum PolicyFault {
    #[error("it is larger than 64 KiB")]
    TooLarge,
    #[error("it is not UTF-8; save it as UTF-8")]
    NotUtf8,
    #[error(transparent)]
    Yaml(yaml_serde::Error),
    #[error("its version is `{0}`, and only 1.x is known")]
    Version(String),
}

/// Why a client's file gives no list of servers.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ClientFault {
    #[error("it is larger than 64 MiB")]
    TooLarge,
    #[error("it is not text; save it as UTF-8")]
    NotText,
    #[error("it is not JSON: {0}")]
    Json(jsonc_parser::errors::ParseError),
    /// The parser's own message would quote the line, which may hold a key.
    #[error("it is not TOML: {why} on line {line}")]
    Toml { why: String, line: usize },
    #[error("it lists no server under `mcpServers`, `servers` or `mcp_servers`{0}")]
    NoServers(String),
}

impl Error {
    /// A failed write that has left every other file as it was.
    pub(crate) fn not_written(path: impl Into<PathBuf>, source: io::Error) -> Self {
        Self::NotWritten { path: path.into(), source, left_changed: Vec::new() }
    }
}

fn not_restored(files: &[(PathBuf, io::Error)]) -> String {
    files.iter().map(|(path, error)| format!("; {} could not be put back: {error}", path.display())).collect()
}
