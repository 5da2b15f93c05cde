//! What sbx has to tell the user about a run. These are facts; `report/notices.rs` has their words.

#[cfg(target_os = "linux")]
mod ci;

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::changes::{RunsLater, Summary};
#[cfg(unix)]
use crate::git::merge::Merged;
#[cfg(unix)]
use crate::git::settings::{Key, Values};
use crate::host::Grantee;
use crate::policy::{Backend, HostRule, Origin, PortMap, UserGrant};
#[cfg(target_os = "linux")]
pub use ci::{Ci, NotCopied};

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// The first backend of the route did not start.
    FellBack {
        fault: String,
        backend: Backend,
        weaker: Option<String>,
    },
    /// bwrap does not work on this host.
    UsesLandlock,
    /// The policy asks for no sandbox.
    LevelOne {
        origin: Origin,
        weaker: Option<String>,
    },
    NoWorkspace {
        cwd: PathBuf,
    },
    /// The command keeps trying a network that it does not have. With the gateway's refusal.
    KeepsTrying(String),
    Registry(crate::registries::Remark),
    /// Under `--ask`, a connection waits for the user's word.
    Asks {
        question: HostRule,
        grantee: Grantee,
    },
    /// A server inside has taken a port that cannot be offered on the host.
    CannotPublish {
        ports: PortMap,
        cause: String,
    },
    /// The command waits for connections on a port of the sandbox's own network.
    Listens {
        port: u16,
        /// Under a shim: whom `sbx allow` would grant the port.
        shim: Option<Grantee>,
    },
    PathDoesNotAnswer {
        folder: PathBuf,
    },
    /// A joined command ended without reading what was typed into its terminal.
    TypedLineUnread,
    ExplainIsPartial,
    /// Why the monitor could not read the calls of some process.
    ExplainCannotRead(String),
    Named {
        name: String,
        event: Named,
    },
    Protected {
        path: PathBuf,
        event: Protected,
    },
    #[cfg(unix)]
    GitConfig {
        path: PathBuf,
        event: GitConfig,
    },
    /// A command set git's hooks in `folder`, which did not last. `command` sets them outside.
    HooksNotSet {
        folder: PathBuf,
        command: String,
    },
    /// This file of git's config holds a login, and no copy could take its place.
    GitLoginReadable {
        path: PathBuf,
        backend: Backend,
    },
    WorkTreeNotMarked {
        error: String,
    },
    /// `path` starts at the home folder.
    Home {
        name: String,
        path: PathBuf,
        event: Home,
    },
    Cache {
        path: PathBuf,
        event: Cache,
    },
    Leftovers(Leftovers),
    /// The monitor cannot see the commands' calls, for this reason.
    Unwatched(String),
    /// The sandbox could not be given process ids that are unused outside.
    IdsNotApart(String),
    /// What a staged run changed, if anything.
    Staged(Option<Summary>),
    #[cfg(target_os = "linux")]
    Checkpoint(Checkpoint),
    /// Changed files that will run outside the sandbox.
    RunsLater(Vec<RunsLater>),
    /// A file of an agent's settings is not copied in. Either it cannot be read, or it is too large.
    AgentFileLeftOut {
        path: PathBuf,
        is_too_large: bool,
    },
    /// A file of a tool's settings is not copied in.
    SettingsUnreadable {
        path: PathBuf,
        why: Unreadable,
        keeps_scripts_off: bool,
    },
    /// A file of certificates that a setting names is not shown.
    AuthorityHoldsKey(PathBuf),
    /// The workspace's profile is no longer as narrow as its record.
    ProfileOverruled(crate::profile::Overruled),
    /// The record of the workspace's profile stays, since it could not be settled.
    ProfileUnsettled(String),
    /// The names of the processes that TERM did not end in time.
    Killed(Vec<String>),
    /// This may hold a repository and cannot be read, so it is read-only.
    RepositoryUnknown(PathBuf),
    /// The search for repositories met a limit in this folder.
    RepositoriesUnsearched(PathBuf),
    /// This cannot be read, so nothing is writable.
    HooksUnknown(PathBuf),
    /// The `.env` files that a whole agent does not see, as a flag would name them.
    EnvFilesHidden(Vec<PathBuf>),
    /// It appeared while commands ran.
    HiddenFromNow {
        path: PathBuf,
        rule: String,
    },
    /// It appeared while commands ran, and there are no mounts. The sandbox has been ended.
    NotHidden {
        path: PathBuf,
    },
    CannotHide(String),
    /// A `--hide` names a path in a folder that does not exist.
    HidesNothing {
        rule: String,
        folder: PathBuf,
    },
    SocketsUnknown {
        error: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unreadable {
    Syntax,
    /// The way to it has a symlink that a command could have made.
    UntrustedLink,
    Failed(String),
}

#[cfg(target_os = "linux")]
#[derive(Clone, Debug, PartialEq)]
pub enum Checkpoint {
    /// The one before the command.
    NotMade(String),
    LeftOut(crate::checkpoints::LeftOut),
    /// One during the command, or at its end.
    LaterFailed(String),
    /// So many files changed during an agent's run.
    Changed(usize),
}

/// What happened to a named sandbox.
#[derive(Clone, Debug, PartialEq)]
pub enum Named {
    /// It could not take this while it ran.
    LacksGrant(UserGrant),
    /// It starts anew, since this granted path is no longer the one that it shows.
    SourceReplaced(PathBuf),
    /// It starts anew.
    OtherBuild,
    WasKilled,
    /// A line that its last keeper had nobody to give to.
    SaidAtItsEnd(String),
    HoldsChanges,
    /// Its first command chose that, and this one did not.
    UsesLandlock,
    /// Its staged workspace could not be made to read the real one again.
    MayBeStale(String),
    /// This folder came on `PATH` after it started.
    LacksTool(PathBuf),
    /// Its commands together passed this key of `[limits]`.
    OverLimit(&'static str),
    Stopped,
    Ended,
    /// Its keeper did not answer after the command had ended.
    Unsettled,
    CannotProtect(String),
}

/// What happened to a protected path. Paths are `OsString`s, so that it can go to another process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Protected {
    /// It had been removed.
    PutBack,
    /// These entries of the folder had been removed.
    EntriesPutBack(Vec<OsString>),
    /// What had taken its place now lies here.
    SetAside(OsString),
    /// These changes to git's config are undone. The version that had them lies at `aside`.
    #[cfg(unix)]
    KeysTakenBack {
        changes: Vec<(Key, Values)>,
        aside: OsString,
    },
    /// A change to git's config stands, by which a push goes to this new address.
    PushesTo(Vec<u8>),
    /// It would have redirected git, and now lies here. The sandbox has been ended.
    Planted(OsString),
    /// The same, found before a run.
    PlantedEarlier(OsString),
    /// It has been taken back so often that the sandbox has been ended.
    KeepsChanging,
    NotPutBack(String),
    /// It stays as it is, though a command may have written it.
    Replaced,
    /// The host replaced it, and it could not be covered again.
    LeftOpen,
    /// A git hook runs it, and the project may edit it.
    HookScriptChanged,
    /// The backend could not keep it read-only.
    Changed,
}

/// What became of a command's changes to git's config.
#[cfg(unix)]
#[derive(Clone, Debug, PartialEq)]
pub enum GitConfig {
    RemoteAdded {
        name: Vec<u8>,
        url: Vec<u8>,
    },
    /// Each key with the values that it would have had.
    Refused(Vec<(Key, Values)>),
    NotKept(String),
    /// The next command sees an old version.
    NotRenewed(String),
}

/// What happened to a file of a lasting home.
#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    NotLinked(String),
    NotCopied(String),
    NotUpdated(String),
    /// It was in a mount's way, and now has this path.
    SetAside(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cache {
    Emptied {
        limit: u64,
    },
    NotTrimmed(String),
    /// Why the downloads of a stage that was applied did not reach the cache.
    NotKept(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Leftovers {
    Kept {
        id: String,
        paths: Vec<PathBuf>,
    },
    /// It holds a repository, which `restore` does not bring out. `copy` is where it lies.
    Repository {
        /// It is a linked work tree, which its repository may know by a stand-in's path.
        is_work_tree: bool,
        path: PathBuf,
        copy: PathBuf,
    },
    NotKept {
        paths: Vec<PathBuf>,
        why: Loss,
    },
    /// The originals of `from` are kept. Restoring `restore` brings all of them back.
    Moved {
        id: String,
        from: Vec<PathBuf>,
        to: Vec<PathBuf>,
        restore: Restore,
        expires: bool,
    },
    /// `guard` is what keeps a program from copying the file and deleting it instead.
    MoveRefused {
        from: PathBuf,
        to: PathBuf,
        why: Refusal,
        guard: Guard,
    },
    /// The originals of `from` lie in `folder`, and a later run will try again to list them.
    MovedUnlisted {
        from: Vec<PathBuf>,
        folder: PathBuf,
        error: String,
    },
    /// This folder could not be renamed, since it holds protected files.
    Pinned(PathBuf),
    /// These earlier runs had to make room, though they held more than scratch.
    Evicted(Vec<String>),
    /// These earlier runs hold more than scratch, and will go in a day.
    Expiring(Vec<String>),
    /// These old runs hold the only copy of something.
    StillHeld(Vec<String>),
    /// Something of a run that was killed.
    OfKilledRun(Box<Leftovers>),
    /// What the run left is in `folder`, and a later run will try again to put it in the store.
    Unfinished {
        folder: PathBuf,
        error: String,
    },
    /// The store could not be put in order.
    Untidy(String),
    /// The private folders on disk have passed this size, so the sandbox is ended.
    TooLarge(u64),
}

/// The paths to name to `sbx leftovers restore`.
#[derive(Clone, Debug, PartialEq)]
pub enum Restore {
    /// They complete the move.
    Destinations(Vec<PathBuf>),
    /// They undo it.
    Origins(Vec<PathBuf>),
}

/// Why the original of a file could not be kept before a move.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The profile keeps nothing.
    Profile(Origin),
    /// The originals that are held would pass this size.
    Full(u64),
    /// It is a private folder with some of the user's files mounted in it.
    HoldsMounts,
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    ReadOnly,
    CallerEnded,
    /// The original is kept all the same.
    Kept,
}

/// Why a file of a private folder was not kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// It is sbx's copy of a file of settings.
    CopiedSetting,
    Credential,
    PastBytes(u64),
    PastFiles(usize),
    TooDeep,
    Failed(String),
}

impl Notice {
    /// What there is to say of an edit that was merged into the config at `path`, or was not.
    #[cfg(unix)]
    pub fn of_merge(path: &std::path::Path, result: anyhow::Result<Merged>) -> Vec<Self> {
        let mut events = Vec::new();
        match result {
            Ok(Merged { new_remotes, refused, .. }) => {
                for (name, url) in new_remotes {
                    events.push(GitConfig::RemoteAdded { name, url });
                }
                if !refused.is_empty() {
                    events.push(GitConfig::Refused(refused));
                }
            }
            Err(error) => events.push(GitConfig::NotKept(format!("{error:#}"))),
        }
        events.into_iter().map(|event| Self::GitConfig { path: path.into(), event }).collect()
    }

    /// Whether something of the command's is gone because sbx failed, and not by a rule.
    pub fn is_failure(&self) -> bool {
        match self {
            Self::Leftovers(Leftovers::NotKept { why, .. }) => matches!(why, Loss::Failed(_)),
            Self::Leftovers(Leftovers::Untidy(_) | Leftovers::Unfinished { .. }) => true,
            #[cfg(unix)]
            Self::GitConfig { event, .. } => matches!(event, GitConfig::NotKept(_)),
            _ => false,
        }
    }
}
