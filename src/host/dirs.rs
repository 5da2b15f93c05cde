//! The home folder and sbx's own folders, after the XDG base directory specification.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Each is `None` when neither its variable nor a home folder says where it is.
#[derive(Clone, Debug, Default)]
pub struct Dirs {
    pub home: Option<PathBuf>,
    pub settings: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub cache: Option<PathBuf>,
}

impl Dirs {
    pub fn from_env() -> Self {
        let home = super::user::home()
            .filter(|home| home.is_absolute())
            .map(|home| home.canonicalize().unwrap_or(home));
        let own = |variable: &str, default: &str| {
            let named = std::env::var_os(variable).map(PathBuf::from);
            let base = named.filter(|path| path.is_absolute());
            Some(base.or_else(|| Some(home.as_ref()?.join(default)))?.join("sbx"))
        };
        Self {
            settings: own("XDG_CONFIG_HOME", ".config"),
            state: own("XDG_STATE_HOME", ".local/state"),
            cache: own("XDG_CACHE_HOME", ".cache"),
            home,
        }
    }

    /// The state folder, made if it is missing, for its owner only.
    pub fn ensure_state(&self) -> Result<&Path> {
        let state = (self.state.as_deref())
            .context("there is no state folder; set HOME or XDG_STATE_HOME")?;
        create_private(state).with_context(|| format!("cannot create {}", state.display()))?;
        Ok(state)
    }
}

/// Like `mkdir -p -m 700`.
pub fn create_private(folder: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
