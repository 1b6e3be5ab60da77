//! The status and the reason with which each error ends a command.

use cofferdam_internal_config::{ConfigError, WorkspaceError};
use cofferdam_internal_gate::{LedgerError, OpenError, Outcome, Stopped, misused, stopped};
use cofferdam_internal_package::{DownloadError, Error as PackageError};
use cofferdam_internal_policy::{Reason, Status};

/// A command that cannot go on, as the outcome that is printed for it.
pub(crate) struct Failure(Stopped);

pub(crate) type Result<T = Status> = std::result::Result<T, Failure>;

impl std::ops::Deref for Failure {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.0
    }
}

impl From<Stopped> for Failure {
    fn from(outcome: Stopped) -> Self {
        Self(outcome)
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        Self(Box::new(error.into()))
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self(error.into())
    }
}

impl From<WorkspaceError> for Failure {
    fn from(error: WorkspaceError) -> Self {
        OpenError::from(error).into()
    }
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        failure(Reason::Ledger, error)
    }
}

impl From<PackageError> for Failure {
    fn from(error: PackageError) -> Self {
        use PackageError::*;
        let (status, reason) = match error {
            Config(error) => return error.into(),
            InputUnreadable { .. }
            | ProjectName { .. }
            | ProjectExists { .. }
            | NoProject { .. }
            | NoTests { .. }
            | ClientFile { .. }
            | NoDirForBuild
            | NoWit { .. }
            | PackageJson(_)
            | UnknownJsEngine { .. }
            | SourceUrl(_)
            | SourceFileUrl
            | SourceScheme
            | SourceUnknown(_)
            | SourceName(_)
            | NoDirForAdd
            | NameTaken { .. }
            | ConfigIsSidecar { .. }
            | NotInstalled { .. }
            | RemoveBundled { .. }
            | PushToDigest
            | UnknownPlugin { .. }
            | AmbiguousPlugin { .. }
            | Reference(_)
            | Name(_)
            | Download(DownloadError::UrlRefused { .. }) => (Status::Invalid, Reason::Usage),
            ConfigSyntax { .. } | ConfigType { .. } | ConfigWouldBreak { .. } | StillNeeded { .. } => {
                (Status::Invalid, Reason::Config)
            }
            SourceUnusable { .. } | UploadUnusable { .. } | ArtifactUnusable { .. } => {
                (Status::Invalid, Reason::Plugin)
            }
            NeedsForce { .. } => (Status::Invalid, Reason::Exists),
            Policy { .. } => (Status::Invalid, Reason::Policy),
            // The gate refuses code that is not the pinned one with the same status and reason.
            WrongDigest { .. } | Unsigned { .. } => (Status::Denied, Reason::Digest),
            TooLarge { .. } | Download(DownloadError::TooLarge { .. }) => (Status::Limit, Reason::Size),
            Download(DownloadError::TimedOut(_)) => (Status::Limit, Reason::Time),
            NotWritten { .. }
            | NotRemoved { .. }
            | ConfigUnreadable { .. }
            | ConfigCopy(_)
            | TestFiles(_)
            | SidecarUnreadable(_) => (Status::Error, Reason::Storage),
            ToolMissing { .. } | ToolNotRun { .. } => (Status::Error, Reason::Toolchain),
            ProjectUnreadable { .. }
            | InvalidWit { .. }
            | NotOneWorld { .. }
            | ToolFailed { .. }
            | NoWasmBuilt
            | SeveralWasmBuilt => (Status::Error, Reason::Build),
            BuildUnusable { .. } | BuildNameTaken { .. } => (Status::Error, Reason::Plugin),
            Download(
                DownloadError::RedirectRefused { .. } | DownloadError::Failed { .. } | DownloadError::Status { .. },
            ) => (Status::Error, Reason::Network),
            RegistryUrl(_) | RegistryRefused { .. } | TokenService { .. } | NoUploadUrl | UploadUrl(_) => {
                (Status::Error, Reason::Registry)
            }
            LoginRefused { .. } => (Status::Error, Reason::Login),
            Component(_) | Download(DownloadError::NotRepeatable) => (Status::Error, Reason::Internal),
        };
        Self(stopped(status, reason, error.to_string()))
    }
}

pub(crate) fn usage(message: impl ToString) -> Failure {
    Failure(misused(message.to_string()))
}

pub(crate) fn unknown(reason: Reason, message: String) -> Failure {
    Failure(stopped(Status::Invalid, reason, message))
}

pub(crate) fn failure(reason: Reason, error: impl ToString) -> Failure {
    Failure(stopped(Status::Error, reason, error.to_string()))
}
