//! The plan for a request that is made on this machine.

use anyhow::Result;

use crate::host::Place;
use crate::host::look::Machine;
use crate::plan::{Options, Plan, Variables};
use crate::policy::Policy;

/// Those of this process, for a sandbox that is not staged.
pub fn options() -> Options {
    Options {
        variables: Variables(std::env::vars_os().collect()),
        is_root: rustix::process::geteuid().is_root(),
        #[cfg(target_os = "linux")]
        kernel_guards_sockets: crate::sandbox::kernel::Landlock::of_kernel().guards_sockets(),
        ..Options::default()
    }
}

pub fn plain(policy: &Policy, place: &Place) -> Result<Plan> {
    Plan::new(policy, place, options(), &Machine::default())
}
