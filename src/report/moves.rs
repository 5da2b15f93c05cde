//! An `mv` out of the user's files, to a place whose content is thrown away.

use std::path::Path;

use crate::plan::{Invocation, Plan, Reach};
use crate::policy::Access;

/// Why what is written at `to` will be lost, if it will.
pub fn why_not_kept(plan: &Plan, to: &Reach) -> Option<String> {
    match &plan.policy.filesystem.leftovers {
        _ if !to.private || plan.is_in_lasting_home(&to.path) => None,
        _ if to.cause.is_asked() => Some(to.cause.to_string()),
        kept if !kept.value => Some(format!("leftovers = false ({})", kept.origin)),
        _ => crate::secrets::is_credential(&to.path, Some(&plan.home))
            .then(|| "sbx keeps no credentials".into()),
    }
}

/// The refusal for a command that is nothing but such a move. A stage keeps the original.
pub fn would_destroy(plan: &Plan, invocation: &Invocation) -> Option<String> {
    let (program, args) = invocation.argv.split_first()?;
    (Path::new(program).ends_with("mv") && plan.options.overlay.is_none()).then_some(())?;
    let (options, paths): (Vec<_>, Vec<_>) =
        args.iter().partition(|word| word.as_encoded_bytes().starts_with(b"-"));
    let names_the_folder = options.iter().any(|option| *option == "-t");
    let (to, sources) = if names_the_folder { paths.split_first() } else { paths.split_last() }?;
    let to = invocation.cwd.join(to);
    sources.iter().find_map(|source| {
        let from = plan.reach(&invocation.cwd.join(source));
        (from.access == Access::Write && from.path.exists()).then_some(())?;
        let into = to.join(from.path.file_name()?);
        let to = plan.reach(if to.is_dir() { &into } else { &to });
        let cause = why_not_kept(plan, &to)?;
        Some(format!(
            "mv would destroy {}, as {} is thrown away with the sandbox: {cause}; move it outside the sandbox",
            from.path.display(),
            to.path.display()
        ))
    })
}
