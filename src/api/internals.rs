//! The one way past the public API. It is for the commands that inspect a policy, such as `why` and
//! `doctor`, for SQL and for CI. `tests/manual/public_api.rs` lists the files that may use it.

use super::builder::Builder;
use super::check::Assessment;
use super::sandbox::Sandbox;
use crate::host::Place;
use crate::policy::Policy;
use crate::profile::Overrides;
use crate::remote::Target;
use crate::verdict::Judged;

impl Builder {
    pub(crate) fn internal_overrides(&self) -> &Overrides {
        &self.overrides
    }
}

impl Sandbox {
    pub(crate) fn internal_parts(&self) -> (&Policy, &Place, Option<&Target>) {
        (&self.policy, &self.place, self.target.as_ref())
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn internal_parts_mut(&mut self) -> (&mut Policy, &mut Place) {
        (&mut self.policy, &mut self.place)
    }
}

impl Assessment {
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    pub(crate) fn internal_new(judged: Judged) -> Self {
        Self { judged, file: None }
    }
}
