//! A CI job: its steps in one named sandbox, and what passes between them and the runner.

mod carried;
mod copies;
mod digest;
mod finish;
mod job;
mod paths;
mod runner;
mod shells;
mod step;
mod step_files;
mod walls;
mod workflow;

pub use finish::finish;
pub use job::Job;
pub use shells::{run_if_asked, start};
pub use step::{Step, run_step};
#[cfg(any(fuzzing, test))]
pub use {
    carried::Carried,
    paths::{names_in, respell},
    workflow::Workflows,
};
