//! Moves the supervisor into namespaces of its own.
#![expect(unsafe_code, reason = "these system calls have no safe wrappers")]

use std::io;
use std::os::fd::AsRawFd;

use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions};
use rustix::thread::UnshareFlags;

use crate::error::{ConfineError, During};
use crate::message::FIRST_NAMED;

/// Returns in the first process of the new namespaces. The process that called it waits for that one, and exits.
pub(super) fn enter() -> Result<(), ConfineError> {
    unshare().map_err(|error| ConfineError::NoNamespaces(error.to_string()))?;
    // SAFETY: this process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()).during("starting its first process"),
        0 => bring_loopback_up().during("setting its network up"),
        first => {
            _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Pid::from_raw(first), WaitOptions::empty()));
            std::process::exit(0)
        }
    }
}

/// The user keeps their own ids, so that the program finds its files owned as they really are.
fn unshare() -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let of_processes = UnshareFlags::NEWUSER | UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWCGROUP;
    // SAFETY: the flags do not unshare the table of descriptors, which is what would be unsound.
    unsafe {
        rustix::thread::unshare_unsafe(of_processes | UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWUTS)
    }?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    Ok(mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let set = |name: &str, request, ifr_ifru| {
        let mut ifr_name = [0; libc::IFNAMSIZ];
        ifr_name.iter_mut().zip(name.bytes()).for_each(|(place, letter)| *place = letter as libc::c_char);
        // SAFETY: each request reads one `ifreq`, of which it uses the name and the field that it is given with.
        match unsafe { libc::ioctl(socket.as_raw_fd(), request as _, &libc::ifreq { ifr_name, ifr_ifru }) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    set("lo", libc::SIOCSIFFLAGS, libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short })?;
    // The address follows a port of two bytes. Loopback then answers to all of that address's class.
    let mut sa_data = [0; 14];
    sa_data[2..6].copy_from_slice(&FIRST_NAMED.octets().map(|byte| byte as libc::c_char));
    let ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data };
    set("lo:named", libc::SIOCSIFADDR, libc::__c_anonymous_ifr_ifru { ifru_addr })
}
