//! The system calls that a confined program is refused.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// Programs take these for missing from the kernel, and do without. They reach other processes, the user's keys or
/// large parts of the kernel, or have arguments that a filter cannot read. A timer could wake a frozen program.
const MISSING: [i64; 20] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_kcmp,
    libc::SYS_keyctl,
    libc::SYS_mq_notify,
    libc::SYS_mq_open,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_ptrace,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_timer_create,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];
/// Without a namespace, these would reach the shared memory and the queues of the user's other programs.
const SYSTEM_V: [i64; 9] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
];
/// Each call that sends a signal, with the place of that among its arguments.
const SIGNALLING: [(i64, u8); 6] = [
    (libc::SYS_kill, 1),
    (libc::SYS_tkill, 1),
    (libc::SYS_tgkill, 2),
    (libc::SYS_rt_sigqueueinfo, 1),
    (libc::SYS_rt_tgsigqueueinfo, 2),
    (libc::SYS_pidfd_send_signal, 1),
];
/// The bits of a socket's type that are no flags.
const SOCKET_TYPE: u64 = 0xf;

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

fn rule(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let condition = |(place, test, value): &(u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(*place, SeccompCmpArgLen::Dword, test.clone(), *value as u64)
    };
    SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
}

fn filter(rules: Rules, error: i32) -> Result<BpfProgram, BackendError> {
    let refusal = SeccompAction::Errno(error as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn always(calls: &[i64]) -> Rules {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

/// On x86-64, each call has a second number with bit 30 set, which the other filters would not know.
fn without_second_numbers() -> BpfProgram {
    let step = |code: u32, skip: u8, k: u32| sock_filter { code: code as u16, jt: 0, jf: skip, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 1 << 30),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ]
}

pub(super) fn filters(has_namespaces: bool) -> Result<Vec<BpfProgram>, BackendError> {
    let mut refused = Rules::new();
    // A network namespace holds these three families. It does not hold a Unix socket's file, or a hypervisor's socket.
    let other_family = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| (0, Ne, family));
    refused.insert(libc::SYS_socket, if has_namespaces { vec![rule(&other_family)?] } else { Vec::new() });
    // One end of a pair of datagram sockets can be pointed at any other socket. Linux takes a raw one for that too.
    let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule(&[(1, MaskedEq(SOCKET_TYPE), kind)]));
    refused.insert(libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?);
    refused.insert(libc::SYS_clone, vec![rule(&[(0, MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)])?]);
    for (call, place) in SIGNALLING {
        refused.insert(call, vec![rule(&[(place, Eq, libc::SIGCONT)])?]);
    }
    let mut filters = vec![without_second_numbers(), filter(always(&MISSING), libc::ENOSYS)?];
    if !has_namespaces {
        refused.extend(always(&SYSTEM_V));
        // Only its process group tells which processes are the program's, so leaving that succeeds and does nothing.
        filters.push(filter(always(&[libc::SYS_setsid, libc::SYS_setpgid]), 0)?);
    }
    filters.push(filter(refused, libc::EACCES)?);
    Ok(filters)
}
