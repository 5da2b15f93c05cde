//! What to run, as `sbx run` and `sbx profile learn` take it.

use std::ffi::OsString;

use clap::ValueHint;

#[derive(Debug, Default, clap::Args)]
#[group(skip)]
pub struct CommandArgs {
    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required_unless_present = "text")]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// Run this shell text, with bash
    #[arg(
        short = 'c',
        value_name = "TEXT",
        conflicts_with = "command",
        allow_hyphen_values = true
    )]
    pub text: Option<OsString>,
}
