//! The process that confines a program and then takes the host's orders about it.
//!
//! Its standard input is a socket to the host, and it ends the program when that closes, however the host has ended. Its
//! standard output and error are the program's. In namespaces it is the first process, so the kernel ends all others with it.

mod layer;
mod namespaces;
mod restrict;
mod root;
mod syscalls;

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use cofferdam_internal_grant::Confinement;
use rustix::process::{Pid, Signal, WaitOptions};

use self::restrict::Restrictions;
use self::root::Root;
use crate::error::{ConfineError, During};
use crate::message::{self, ARGUMENT, Answer, Order, Plan};

/// Acts as a supervisor if this process was started as one. It has to be called before any thread is started.
pub fn supervise_if_asked() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|first| first == ARGUMENT)?;
    Some(if supervise().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Running {
    root: Option<Root>,
    /// The program, which leads a process group.
    pid: Pid,
}

fn supervise() -> io::Result<()> {
    // Ctrl-C at the terminal is for the host, which then ends the program itself.
    rustix::process::setsid()?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (Order::Start(plan), _) = message::receive(&control)? else { return Err(io::ErrorKind::InvalidData.into()) };
    let (running, files) = match start(&plan) {
        Ok(started) => started,
        Err(error) => return answer(&control, Err(error)),
    };
    let (pid, has_namespaces) = (running.pid, running.root.is_some());
    let served = answer(&control, Ok(files)).and_then(|()| {
        std::thread::Builder::new().spawn(move || reap(pid, has_namespaces))?;
        loop {
            answer(&control, running.obey(message::receive(&control)?.0))?;
        }
    });
    end_all(pid, has_namespaces);
    served
}

fn answer(control: &UnixStream, result: Result<Vec<OwnedFd>, ConfineError>) -> io::Result<()> {
    match result {
        Ok(files) => message::send(control, &Answer::Ok(()), &Vec::from_iter(files.iter().map(AsFd::as_fd))),
        Err(error) => message::send(control, &Answer::Err(error), &[]),
    }
}

fn start(plan: &Plan) -> Result<(Running, Vec<OwnedFd>), ConfineError> {
    let (mut root, mut files) = (None, Vec::new());
    if plan.confinement == Confinement::Namespaces {
        namespaces::enter()?;
        for address in &plan.network.listen {
            files.push(TcpListener::bind(address).during(format_args!("listening on {address} for it"))?.into());
        }
        let (built, layer) = Root::build(plan)?;
        files.extend(layer);
        root = Some(built);
    } else {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).during("adopting its orphans")?;
    }
    let mut restrictions = Restrictions::prepare(plan, root.as_ref().map(Root::path))?;
    let mut command = Command::new(&plan.executable);
    command.args(&plan.arguments).env_clear().envs(plan.env.iter().cloned());
    command.stdin(io::stdout().as_fd().try_clone_to_owned().during("passing on its input")?);
    #[expect(unsafe_code, reason = "the restrictions must hold for the program and not for its supervisor")]
    // SAFETY: this process has one thread, so the child of the fork may allocate and take locks.
    unsafe {
        command.pre_exec(move || restrictions.impose());
    }
    let child = command.spawn().during(format_args!("starting {}", plan.executable.display()))?;
    Ok((Running { root, pid: Pid::from_child(&child) }, files))
}

impl Running {
    fn obey(&self, order: Order) -> Result<Vec<OwnedFd>, ConfineError> {
        match (order, &self.root) {
            (Order::Swap(trees), Some(root)) => return Ok(Vec::from_iter(root.swap(&trees)?)),
            (Order::Freeze, root) => signal_all(self.pid, root.is_some(), Signal::STOP),
            (Order::Thaw, root) => signal_all(self.pid, root.is_some(), Signal::CONT),
            (Order::Start(_) | Order::Swap(_), _) => return Err("it is out of order").during("an order of the host"),
        }
        Ok(Vec::new())
    }
}

/// Signals every process of the namespace but this one, or without namespaces the program's process group.
fn signal_all(program: Pid, has_namespaces: bool, signal: Signal) {
    // The group of the first process stands for all that may be signalled, so it is used only by a first process.
    let is_first = has_namespaces && rustix::process::getpid().is_init();
    _ = rustix::process::kill_process_group(if is_first { Pid::INIT } else { program }, signal);
}

/// A process that has left the program's group becomes a child of this one once its parent has ended.
fn end_all(program: Pid, has_namespaces: bool) {
    signal_all(program, has_namespaces, Signal::KILL);
    let children = || {
        let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let lists = Vec::from_iter(threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))));
        Vec::from_iter(lists.join(" ").split_whitespace().filter_map(|number| Pid::from_raw(number.parse().ok()?)))
    };
    while let Some(children) = (!has_namespaces).then(children).filter(|children| !children.is_empty()) {
        for child in children {
            _ = rustix::process::kill_process(child, Signal::KILL);
            _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

/// Collects orphans until the program itself ends, and then says how it did.
fn reap(program: Pid, has_namespaces: bool) {
    let status = loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == program => break status,
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => std::process::exit(1),
        }
    };
    end_all(program, has_namespaces);
    _ = match status.terminating_signal() {
        Some(signal) => writeln!(io::stderr(), "[ended by signal {signal}]"),
        None => writeln!(io::stderr(), "[exited with code {}]", status.exit_status().unwrap_or_default()),
    };
    std::process::exit(0)
}
