//! Running a command: its walls, its streams and limits, and what sbx says about them.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/listener.rs"]
mod listener;

mod backends;
mod beside;
mod cgroups;
mod doctor;
mod gaps;
mod git;
mod git_config;
mod guards;
mod hints;
mod join;
mod kernel;
mod later_runs;
mod left_running;
mod leftovers;
mod limits;
mod lines;
mod linking;
mod make;
mod moves;
mod neighbours;
mod on_time;
mod output;
mod own_changes;
mod own_profile;
mod passed_files;
mod policy;
mod process_ids;
mod repositories;
mod settings;
mod terminal;
mod the_machine;
#[path = "../common/tmux.rs"]
mod tmux;
mod toolchains;
mod transparency;
mod walls;
mod without_mounts;
