//! No walls: the limits and the timeout only.

use super::{Fault, Sandboxer};
use crate::plan::{Invocation, Plan};
use crate::sandbox::protocol::Setting;

pub struct Direct;

impl Sandboxer for Direct {
    fn setting(&self, plan: &Plan, invocation: &Invocation) -> Result<Setting, Fault> {
        let env = &plan.policy.env;
        let mut variables = plan.options.variables.inherited(env, true);
        variables
            .0
            .extend(plan.options.variables.get("HOME").map(|home| ("HOME".into(), home.into())));
        variables
            .0
            .extend(invocation.variables.get("PWD").map(|folder| ("PWD".into(), folder.into())));
        variables.0.extend(env.set.iter().map(|setting| setting.value.clone()));
        Ok(Setting::of(invocation, variables))
    }

    fn weaker(&self) -> Option<String> {
        Some("there is no sandbox, only limits and the audit log".into())
    }
}
