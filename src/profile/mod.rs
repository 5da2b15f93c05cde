//! Profiles: read, inherited, discovered and linted, into a `Policy`.

pub mod admin;
mod agent;
mod builtin;
mod chain;
mod choice;
mod credentials;
mod document;
mod files;
pub mod grants;
mod in_force;
mod init;
mod key;
mod keys;
mod layer;
mod lint;
mod list;
pub mod model_note;
pub mod nested_run;
mod outer;
mod overrides;
mod parse;
mod personal;
mod record;
mod resolve;
mod restrictions;
mod scan_rule;
mod schema;
mod shannot;
mod trust;
mod validate;
mod values;
mod widening;
mod work_trees;
mod writer;

pub use choice::Choice;
pub use files::{as_name, discover};
pub use in_force::{Overruled, Recording, put_in_force};
pub use init::init;
pub use keys::Setting;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use layer::Layer;
pub use list::list;
pub use outer::Outer;
pub use overrides::{Overrides, Variables, variable_setting};
pub use resolve::{Resolved, resolve};
pub use restrictions::LeftOut;
pub use schema::schema;
pub use trust::{Discovered, revoke};
pub use validate::validate;
pub use writer::{Listing, toml_value};

/// In a list of names, it stands for the workspace's own profile.
const PROJECT: &str = "project";
