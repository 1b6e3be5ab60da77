//! The codes by which programs tell one ending from another.

use std::fmt;

use cofferdam_internal_grant::{Cause, Limit};
use serde::{Deserialize, Serialize};

/// The kind of ending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It succeeded.
    #[default]
    Ok,
    /// The tool or a check failed.
    Error,
    /// Bad usage, config or arguments.
    Invalid,
    /// A rule refused the call, or the tool failed after the sandbox refused it an access.
    Denied,
    /// It reached a limit, or is part of a loop.
    Limit,
    /// It waits for a person.
    Pending,
    /// A file changed meanwhile, and nothing was written.
    Conflict,
}

impl Status {
    /// Every status, in the order of the exit codes.
    pub const ALL: [Self; 7] =
        [Self::Ok, Self::Error, Self::Invalid, Self::Denied, Self::Limit, Self::Pending, Self::Conflict];

    /// The name in JSON and in the ledger.
    pub fn as_str(self) -> &'static str {
        ["ok", "error", "invalid", "denied", "limit", "pending", "conflict"][self as usize]
    }

    /// The exit code of a command that ends this way.
    pub fn exit_code(self) -> u8 {
        self as u8
    }
}

macro_rules! reasons {
    ($($name:ident = $code:literal,)*) => {
        /// Why something ended with a status other than `ok`. Ledgers hold these codes, so none is ever removed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[expect(missing_docs, reason = "docs/commands.md says what each code means")]
        pub enum Reason {
            $(#[serde(rename = $code)] $name,)*
        }

        impl Reason {
            /// The code in JSON and in the ledger.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }

            /// The reason with this code.
            pub fn from_code(code: &str) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

reasons! {
    // The kill switch and the policy.
    KillSwitch = "kill_switch", Role = "role", Rule = "rule", RuleError = "rule_error",
    PersonalData = "personal_data", Secret = "secret", LossyWrite = "lossy_write", Lock = "lock", Digest = "digest",
    MaxCalls = "max_calls", Rate = "rate", Loop = "loop",
    // Approvals.
    Approval = "approval", Approvals = "approvals", ApprovalDenied = "approval_denied",
    ApprovalExpired = "approval_expired", ApprovalStale = "approval_stale", ApprovalUsed = "approval_used",
    // What the sandbox refuses.
    NotGranted = "not_granted", Narrowed = "narrowed", ReadOnly = "read_only", NotAsked = "not_asked",
    NotNamed = "not_named", DenyRule = "deny_rule", Protected = "protected", Link = "link",
    LinkLeadsOut = "link_leads_out", PrivateAddress = "private_address", PrivateData = "private_data",
    RawSocket = "raw_socket", BadRequest = "bad_request", DryRun = "dry_run", Trial = "trial", Stopped = "stopped",
    // The limits of a call.
    Time = "time", Memory = "memory", Output = "output", Disk = "disk", Stack = "stack", Handles = "handles",
    Transfer = "transfer", Requests = "requests", Calls = "calls",
    // The tool's own failures.
    ToolError = "tool_error", ExitCode = "exit_code", Crash = "crash", OutputSchema = "output_schema",
    Upstream = "upstream",
    // Input that cannot be used.
    Usage = "usage", Config = "config", Plugin = "plugin", Arguments = "arguments", Untrusted = "untrusted",
    Erased = "erased", NothingToUndo = "nothing_to_undo", Results = "results", UnknownApproval = "unknown_approval",
    UnknownFlow = "unknown_flow", UnknownGuideline = "unknown_guideline", UnknownPath = "unknown_path",
    UnknownRoute = "unknown_route", UnknownRun = "unknown_run", UnknownToken = "unknown_token",
    UnknownTool = "unknown_tool",
    // The host.
    Cancelled = "cancelled", Interrupted = "interrupted", Conflict = "conflict", Busy = "busy", Storage = "storage",
    Ledger = "ledger", Sandbox = "sandbox", Protocol = "protocol", Internal = "internal",
    // Agents and flows.
    Engine = "engine", Refused = "refused", EmptyAnswer = "empty_answer", Specialist = "specialist", Steps = "steps",
    Tokens = "tokens", Cost = "cost", Depth = "depth", CutOff = "cut_off", Context = "context", Check = "check",
    Contract = "contract", Expression = "expression", Partial = "partial", Masked = "masked", Cut = "cut",
    Timeout = "timeout", Items = "items", Needs = "needs",
    // Commands that check something.
    Audit = "audit", Differs = "differs", NotAccepted = "not_accepted", Threshold = "threshold",
    Guidelines = "guidelines",
    // Building and installing plugins.
    Toolchain = "toolchain", Build = "build", Policy = "policy", Exists = "exists", Size = "size",
    Network = "network", Registry = "registry", Login = "login",
    // The server.
    Listen = "listen", Abandoned = "abandoned", Token = "token", Operator = "operator", OwnCall = "own_call",
    Host = "host", Origin = "origin", Csrf = "csrf", Body = "body", Ended = "ended",
    TooManyRequests = "too_many_requests", Overloaded = "overloaded",
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<&Cause> for Reason {
    fn from(cause: &Cause) -> Self {
        match cause {
            Cause::NotGranted => Self::NotGranted,
            Cause::ReadOnly => Self::ReadOnly,
            Cause::LinkLeadsOut => Self::LinkLeadsOut,
            Cause::NotAsked => Self::NotAsked,
            Cause::NotNamed => Self::NotNamed,
            Cause::Narrowed => Self::Narrowed,
            Cause::DenyRule(_) => Self::DenyRule,
            Cause::Protected => Self::Protected,
            Cause::Link => Self::Link,
            Cause::PrivateAddress(_) => Self::PrivateAddress,
            Cause::BadRequest(_) => Self::BadRequest,
            Cause::BadArgument(_) => Self::Arguments,
            Cause::RawSocket => Self::RawSocket,
            Cause::DryRun => Self::DryRun,
            Cause::Trial => Self::Trial,
            Cause::PrivateData(_) => Self::PrivateData,
            Cause::Held => Self::Approval,
            Cause::Stopped(_) => Self::Stopped,
        }
    }
}

impl From<Limit> for Reason {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Time(_) => Self::Time,
            Limit::Memory(_) => Self::Memory,
            Limit::Output(_) => Self::Output,
            Limit::Disk(_) => Self::Disk,
            Limit::Handles(_) => Self::Handles,
            Limit::Transfer(_) => Self::Transfer,
            Limit::Requests(_) => Self::Requests,
            Limit::Calls(_) => Self::Calls,
            Limit::Stack => Self::Stack,
        }
    }
}
