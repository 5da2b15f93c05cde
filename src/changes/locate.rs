//! From a path that a user names to the path in the workspace.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use super::change::quoted;

/// Links count only on the way to the workspace. In it spelling decides, since the path may be gone.
pub fn locate(absolute: &Path, workspace: &Path) -> Result<PathBuf> {
    let mut normal = PathBuf::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    if let Ok(inside) = normal.strip_prefix(workspace) {
        return Ok(inside.into());
    }
    for start in normal.ancestors().collect::<Vec<_>>().into_iter().rev() {
        if let Ok(real) = start.canonicalize()
            && let Ok(inside) = real.strip_prefix(workspace)
        {
            return Ok(inside.iter().chain(normal.strip_prefix(start)?).collect());
        }
    }
    bail!("{} is outside the workspace {}", quoted(&normal), quoted(workspace))
}
