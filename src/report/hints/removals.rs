//! A granted file is a mount, which cannot be renamed or removed. That takes a grant of its folder.

use super::Evidence;
use crate::policy::Access;
use crate::report::denial::Denial;
use crate::report::folders::is_wide;
use crate::scan::ProgramCall;

impl Evidence<'_> {
    pub(super) fn widen_for_a_removal(&self, denial: &mut Denial) {
        let Some(folder) = denial.grant.parent().map(std::path::Path::to_owned) else { return };
        let removes_it = |call: &ProgramCall| {
            let mut paths = removed_by(call).into_iter().filter_map(|word| call.path_of(word));
            paths.any(|path| self.plan.reach(&path).path == denial.grant)
        };
        if denial.remedy().is_err()
            || self.plan.reach(&folder).access == Access::Write
            || !self.calls.iter().any(removes_it)
        {
            return;
        }
        denial.write = true;
        if is_wide(&folder, &self.plan.place) {
            denial.needs_a_wide_folder = true;
        } else {
            denial.grant = folder;
        }
    }
}

/// The words that name what `call` moves away, removes or replaces.
fn removed_by(call: &ProgramCall) -> Vec<&str> {
    let args = call.args.iter().map(String::as_str);
    let (options, mut operands): (Vec<_>, Vec<_>) = args.partition(|word| word.starts_with('-'));
    let has = |starts: [&str; 2]| options.iter().any(|it| starts.iter().any(|s| it.starts_with(s)));
    match call.name() {
        "rm" | "rmdir" | "unlink" => {}
        "sed" if has(["-i", "--in-place"]) => {}
        "mv" => {
            let is_first = has(["-t", "--target-directory"]);
            let target = if is_first { operands.first() } else { operands.last() }.copied();
            let is_folder = |word| call.path_of(word).is_some_and(|path| path.is_dir());
            operands.retain(|word| Some(*word) != target || !is_folder(word));
        }
        _ => operands.clear(),
    }
    operands
}
