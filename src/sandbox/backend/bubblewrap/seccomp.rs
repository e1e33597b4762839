//! The seccomp filter. It denies calls that tests do not need, and that leave a namespace or expose much of
//! the kernel.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

const DENIED: &[libc::c_long] = &[
    // Keyrings belong to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Mounts and other namespaces.
    libc::SYS_chroot,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_pivot_root,
    libc::SYS_setns,
    libc::SYS_umount2,
    // Large interfaces with a history of flaws. io_uring would also get around the rule on sockets.
    libc::SYS_bpf,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    // The machine itself.
    libc::SYS_acct,
    libc::SYS_delete_module,
    libc::SYS_finit_module,
    libc::SYS_init_module,
    libc::SYS_kexec_load,
    libc::SYS_quotactl,
    libc::SYS_reboot,
    libc::SYS_swapoff,
    libc::SYS_swapon,
    libc::SYS_syslog,
];

/// Filters this thread and all that it starts. A call of another architecture kills the caller.
pub fn apply() -> Result<(), seccompiler::Error> {
    // The kernel reads only the low half of each of these arguments, so the high half must not count.
    let when = |argument, test, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?])
    };
    let equal = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    let new_user = libc::CLONE_NEWUSER as u64;
    let makes_user_namespace = when(0, SeccompCmpOp::MaskedEq(new_user), new_user)?;

    let mut rules: BTreeMap<_, _> = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    rules.insert(libc::SYS_clone, vec![makes_user_namespace.clone()]);
    rules.insert(libc::SYS_unshare, vec![makes_user_namespace]);
    rules.insert(libc::SYS_ioctl, vec![equal(1, libc::TIOCSTI as _)?, equal(1, libc::TIOCLINUX as _)?]);
    // A vsock reaches the hypervisor from any network namespace, and AF_ALG is the kernel's own cryptography.
    rules.insert(libc::SYS_socket, vec![equal(0, libc::AF_VSOCK as u64)?, equal(0, libc::AF_ALG as u64)?]);

    let denial = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
    seccompiler::apply_filter(&unfilterable_calls())
}

/// "Not implemented" for what the rules above cannot judge: `clone3`, whose flags lie in memory and from
/// which programs fall back to `clone`, and x32, which gives every call a second number.
fn unfilterable_calls() -> [sock_filter; 5] {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_clone3 as u32, 0, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    ]
}
