//! Words for what the seccomp filter did to a command.

use crate::plan::Plan;

/// What programs print when they cannot make a user namespace.
const NO_NAMESPACE: &[&str] = &[
    "no usable sandbox",
    "failed to move to new namespace",
    "unshare failed",
    "new namespace",
    "user namespace",
    "clone_newuser",
];

/// After a failure. `stderr` is its end, where sbx could see that.
pub fn of_the_filter(status: u8, stderr: Option<&str>, plan: &Plan) -> Option<String> {
    let says = |phrase: &&str| stderr.is_some_and(|text| text.to_lowercase().contains(phrase));
    if i32::from(status) == 128 + libc::SIGSYS || says(&"bad system call") {
        let which =
            if plan.filter.is_empty() { "" } else { ", or one that `process.seccomp` forbids" };
        return Some(format!(
            "a program was killed for a 32-bit system call, which sbx's filter cannot judge{which}; \
             use a 64-bit build, or --backend direct, which has no sandbox"
        ));
    }
    (!plan.policy.process.userns.value && NO_NAMESPACE.iter().any(says))
        .then(|| "a program could not make a user namespace, as for a sandbox of its own; allow it with --userns".into())
}
