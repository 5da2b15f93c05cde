//! Words for what a command does while it runs, and for what the seccomp filter did to it.

use std::cell::Cell;
use std::io::IsTerminal;

use crate::plan::Plan;
use crate::sandbox::Sign;

/// What programs print when they cannot make a user namespace.
const NO_NAMESPACE: &[&str] = &[
    "no usable sandbox",
    "failed to move to new namespace",
    "unshare failed",
    "new namespace",
    "user namespace",
    "clone_newuser",
];

/// Says each sign as it comes.
pub struct Teller<'a> {
    plan: &'a Plan,
    is_on_terminal: bool,
    say: &'a dyn Fn(String),
    has_told_of_network: Cell<bool>,
}

impl<'a> Teller<'a> {
    pub fn new(plan: &'a Plan, detached: bool, say: &'a dyn Fn(String)) -> Self {
        let is_on_terminal = !detached && std::io::stderr().is_terminal();
        Self { plan, is_on_terminal, say, has_told_of_network: Cell::new(false) }
    }

    pub fn tell(&self, sign: Sign) {
        let network = &self.plan.policy.network;
        match sign {
            Sign::TriesNetwork => {
                self.has_told_of_network.set(true);
                (self.say)(super::hints::network_is_off(network));
            }
            Sign::Listens(port) if self.is_on_terminal && network.publish.is_empty() => {
                (self.say)(format!(
                    "the command listens on port {port} of the sandbox's own network; to reach it from \
                 here, add --publish {port}"
                ))
            }
            Sign::Listens(_) => {}
        }
    }

    pub fn has_told_of_network(&self) -> bool {
        self.has_told_of_network.get()
    }
}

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
