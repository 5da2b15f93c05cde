//! What an agent's model is told about the sandbox around it.

use crate::host::Grantee;

/// For its instructions, when the whole agent runs in the sandbox.
pub fn for_a_whole_agent(grantee: &Grantee) -> String {
    format!(
        "# You are in a sandbox\n\n\
         You and your commands run inside sbx. Files outside the workspace are hidden or read-only, \
         and only some hosts can be reached. A file that seems missing, or a host that does not \
         resolve or answers 403, may be the sandbox's doing.\n\n{}\n",
        what_to_ask_for(grantee)
    )
}

pub fn what_to_ask_for(grantee: &Grantee) -> String {
    let grants = [
        ("--host HOST", "to reach a host"),
        ("--read PATH", "to read a path"),
        ("--write PATH", "to write one"),
        ("--connect PORT", "to reach a server on the user's machine"),
        ("--publish PORT", "to let the user reach a server of yours"),
    ];
    let lines = grants.map(|(flag, what)| format!("- `{}` {what}", grantee.command(&flag)));
    format!(
        "You cannot lift a limit from inside, so do not try to work around one. Say what you need \
         and why, and ask the user to run one of these in this project's folder, in a terminal \
         outside the sandbox. Then try again.\n\n{}",
        lines.join("\n")
    )
}

/// For a command that an agent has run through sbx, after a line that names a grant.
pub fn after_a_denial(grantee: &Grantee) -> String {
    format!(
        "this ran in a sandbox, which an agent cannot widen; if you need that, ask the user to run \
         `{}` outside it",
        grantee.command(&"--last")
    )
}
