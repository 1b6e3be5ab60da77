//! What the host and the supervisor tell each other. A message is its length, with any descriptors, and then JSON.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use cofferdam_internal_grant::Confinement;
use cofferdam_internal_stage::Staged;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::ConfineError;

/// The first argument of a supervisor. It names the version, since a library host finds the program on its `PATH`.
pub(crate) const ARGUMENT: &str = concat!("--internal-confine-", env!("CARGO_PKG_VERSION"));
/// The most that Linux passes in one message.
const MAX_DESCRIPTORS: usize = 253;
/// The home directory of a program in a root of its own.
pub(crate) const PRIVATE_HOME: &str = "/private-home";

/// From here on, the addresses of a program's own network can stand for named hosts. They are not the usual ones of
/// loopback, since a careful server refuses a name that leads to an address which is not public.
pub const FIRST_NAMED: Ipv4Addr = Ipv4Addr::new(11, 255, 0, 1);

/// What a program finds in its own network, which leads nowhere else.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    /// Addresses of its loopback device. The host gets a listener for each, in this order.
    pub listen: Vec<SocketAddr>,
    /// The lines of its `/etc/hosts`.
    pub hosts: Vec<(Ipv4Addr, String)>,
}

/// A file or a directory, with the entries below it that are blanked out. Their names need not be UTF-8.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) path: PathBuf,
    pub(crate) hidden: Vec<OsString>,
    /// What the call that has called the program has staged below it, parents first.
    pub(crate) staged: Vec<(PathBuf, Staged)>,
}

/// Everything about a program's start.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) confinement: Confinement,
    pub(crate) executable: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) directory: PathBuf,
    /// An empty directory on which the supervisor mounts what it builds.
    pub(crate) mount_point: PathBuf,
    /// The program's own files.
    pub(crate) code: Vec<Tree>,
    /// The granted directories that get an overlay.
    pub(crate) granted: Vec<Tree>,
    /// For Landlock alone: each path that it holds, and whether it may write there.
    pub(crate) held: Vec<(PathBuf, bool)>,
    /// The symbolic links on the way to those, each with its target.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    pub(crate) network: Network,
    pub(crate) memory: u64,
    pub(crate) disk: u64,
    pub(crate) handles: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Answered with the listeners and then the layer that takes the program's writes.
    Start(Box<Plan>),
    /// Replaces the overlays, and is answered with the new layer. No descriptor comes if the program has a file open in
    /// one, since its writes to that file would be lost.
    Swap(Vec<Tree>),
    Freeze,
    Thaw,
}

pub(crate) type Answer = Result<(), ConfineError>;

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let text = serde_json::to_vec(message)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(files)) {
        return Err(io::Error::other("there are too many descriptors for one message"));
    }
    let length = text.len().to_le_bytes();
    rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(socket, &[IoSlice::new(&length)], &mut attached, SendFlags::NOSIGNAL)
    })?;
    socket.write_all(&text)
}

pub(crate) fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let (mut attached, mut length) = (RecvAncillaryBuffer::new(&mut space), 0_usize.to_le_bytes());
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::WAITALL;
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut attached, flags)
    })?;
    if received.bytes < length.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let files = attached.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(files) => Vec::from_iter(files),
        _ => Vec::new(),
    });
    let (files, mut text) = (files.collect(), Vec::new());
    socket.take(usize::from_le_bytes(length) as u64).read_to_end(&mut text)?;
    Ok((serde_json::from_slice(&text)?, files))
}
