//! What a process sets up once, and keeps when the config is read again.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::Protected;
use cofferdam_internal_policy::Status;
use cofferdam_internal_sandbox::{Compiler, Mock, Sandbox};

/// Told of each call as it ends: its tool if there is such a tool, its status and how long it took.
pub type Observer = Box<dyn Fn(Option<&str>, Status, Duration) + Send + Sync>;

/// Called with a plugin's name when its compile starts. What it returns is dropped when the compile ends.
pub type Compiling = Box<dyn Fn(&str) -> Box<dyn Send> + Send + Sync>;

/// What a front door adds to the config.
#[derive(Default)]
pub struct Options {
    /// Grants from the command line.
    pub one_off: Option<OneOff>,
    /// Compiles plugins in a process of its own. The same program supervises local servers.
    pub compiler: Option<Compiler>,
    /// Told of each compile.
    pub compiling: Option<Compiling>,
    /// Told of each call.
    pub observer: Option<Observer>,
    /// Answers the requests of plugins in place of the network.
    pub mock: Option<Mock>,
    /// Absolute paths that no guest may read, such as that of a server's private key.
    pub hidden: Vec<PathBuf>,
}

pub(crate) struct Runtime {
    pub(crate) sandbox: Sandbox,
    pub(crate) cache: PathBuf,
    pub(crate) user_state: PathBuf,
    /// The `cofferdam` program, if this process is that.
    pub(crate) program: Option<PathBuf>,
    /// What is protected under any config.
    pub(crate) protected: Protected,
    pub(crate) one_off: Option<Arc<OneOff>>,
    pub(crate) compiling: Option<Compiling>,
    pub(crate) observer: Option<Observer>,
    pub(crate) mock: Option<Mock>,
    /// Whether a server lists every plugin in a task of its own, so that a call need wait only for those that concern it.
    pub(crate) loads_in_background: AtomicBool,
}
