//! What one call may consume.

use std::time::Duration;

use bytesize::ByteSize;

const MIB: u64 = 1 << 20;

/// The bounds of one call. Passing any of them fails the call, even if the guest carries on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time, sleeping and waiting included. Time spent queued for a free slot is not counted.
    pub time: Duration,
    /// Bytes in all of the guest's memories and tables together.
    pub memory: u64,
    /// Bytes in the result, or in a command's stdout and stderr together.
    pub output: u64,
    /// Bytes staged: copies, growth, holes, and a fixed charge for each entry.
    pub disk: u64,
    /// Files, streams and other resources open at once.
    pub handles: usize,
    /// Bytes in the bodies of all requests and replies together.
    pub transfer: u64,
    /// Requests sent.
    pub requests: usize,
    /// Calls of other tools.
    pub calls: usize,
}

impl Limits {
    /// The most memory that a call can be given, which is all that a 32-bit guest can address.
    pub const MAX_MEMORY: u64 = 4096 * MIB;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory: 256 * MIB,
            output: MIB,
            disk: 100 * MIB,
            handles: 1024,
            transfer: 16 * MIB,
            requests: 100,
            calls: 1000,
        }
    }
}

/// A bound that a call passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Limit {
    #[error("the time limit of {}", humantime::format_duration(*.0))]
    Time(Duration),
    #[error("the memory limit of {}", ByteSize(*.0))]
    Memory(u64),
    #[error("the output limit of {}", ByteSize(*.0))]
    Output(u64),
    #[error("the disk limit of {}", ByteSize(*.0))]
    Disk(u64),
    #[error("the limit of {0} open handles")]
    Handles(usize),
    #[error("the transfer limit of {}", ByteSize(*.0))]
    Transfer(u64),
    #[error("the limit of {0} requests")]
    Requests(usize),
    #[error("the limit of {0} calls of other tools")]
    Calls(usize),
    #[error("the stack limit, as endless recursion does")]
    Stack,
}

impl Limit {
    /// The name of the bound, as in [`Limits`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Time(_) => "time",
            Self::Memory(_) => "memory",
            Self::Output(_) => "output",
            Self::Disk(_) => "disk",
            Self::Handles(_) => "handles",
            Self::Transfer(_) => "transfer",
            Self::Requests(_) => "requests",
            Self::Calls(_) => "calls",
            Self::Stack => "stack",
        }
    }
}
