//! Why a program cannot be confined.

use std::fmt::Display;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Why a program was not started, or cannot take another call.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ConfineError {
    #[error(
        "this machine does not let it be confined, since it refuses user namespaces ({0}). On Ubuntu, load an AppArmor profile that allows `userns` for cofferdam; in Docker, run with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`; or set `confine = \"landlock\"`, which is weaker"
    )]
    NoNamespaces(String),
    #[error("this kernel has no Landlock, or one from before Linux 6.2 ({0}); upgrade it, or remove `confine`")]
    NoLandlock(String),
    #[error(
        "{} holds the mount point {}, so its changes cannot be staged; grant the directories beside or inside that one instead",
        tree.display(), mount.display()
    )]
    MountPoint { tree: PathBuf, mount: PathBuf },
    #[error(
        "{} is closed to it, and `confine = \"landlock\"` cannot close a path inside a grant; grant less, or lift the rule that closes it",
        .0.display()
    )]
    NotClosable(PathBuf),
    #[error(
        "{} lies among the system's program files, which every local server can read; move it",
        .0.display()
    )]
    AmongSystemFiles(PathBuf),
    #[error("{what}: {cause}")]
    Failed { what: String, cause: String },
}

/// Names the step that an error comes from.
pub(crate) trait During<T> {
    fn during(self, what: impl Display) -> Result<T, ConfineError>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, what: impl Display) -> Result<T, ConfineError> {
        self.map_err(|cause| ConfineError::Failed { what: format!("{what} failed"), cause: cause.to_string() })
    }
}
