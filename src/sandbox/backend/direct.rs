//! No walls: the limits and the timeout only.

use super::{Fault, Layout, Sandboxer};
use crate::plan::{Invocation, Plan, Variables};

pub struct Direct;

impl Sandboxer for Direct {
    fn layout(&self, _: &Plan, _: bool, _: super::OnDisk) -> Result<Layout, Fault> {
        Ok(Layout::default())
    }

    fn variables(&self, plan: &Plan, _: &Layout, invocation: &Invocation) -> Variables {
        let env = &plan.policy.env;
        let mut variables = plan.options.variables.inherited(env, true);
        variables
            .0
            .extend(plan.options.variables.get("HOME").map(|home| ("HOME".into(), home.into())));
        variables
            .0
            .extend(invocation.variables.get("PWD").map(|folder| ("PWD".into(), folder.into())));
        variables.0.extend(env.set.iter().map(|setting| setting.value.clone()));
        variables
    }

    fn weaker(&self) -> Option<String> {
        Some("there is no sandbox, only limits and the audit log".into())
    }
}
