//! The ways to run a case under sbx. Each case runs in all of them.

use serde::Deserialize;

/// Leads each line that `sbx stop` prints.
pub const ON_STOP: &str = "on stop, ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Plain,
    /// In a named sandbox, which is stopped afterwards.
    Joined,
    /// With a terminal, which takes stderr. Stdin and stdout stay as they are.
    Terminal,
    /// Under the restrictions of a default Docker container, and so without namespaces.
    Container,
}

impl Mode {
    const ALL: [Self; 4] = [Self::Plain, Self::Joined, Self::Terminal, Self::Container];

    /// All of them, or the one that `SBX_TEST_MODE` names.
    pub fn wanted() -> Vec<Self> {
        match std::env::var("SBX_TEST_MODE") {
            Ok(name) => vec![toml::Value::String(name).try_into().expect("SBX_TEST_MODE")],
            Err(_) => Self::ALL.into(),
        }
    }

    /// The words that start a run.
    pub fn start(self) -> &'static str {
        match self {
            Self::Plain | Self::Terminal => "sbx run -y",
            Self::Container => "SBX_BACKEND=landlock sbx run -y",
            Self::Joined => "sbx run -y --join everyday",
        }
    }

    /// The shell text around `script`, which ends with the run.
    pub fn around(self, script: &str) -> String {
        match self {
            Self::Plain | Self::Container => script.into(),
            Self::Joined => format!(
                "{script}\nstatus=$?; set -o pipefail\n\
                 sbx stop --all 2>&1 | sed 's/^/{ON_STOP}/' >&2 && exit $status"
            ),
            Self::Terminal => {
                let script = format!("exec </dev/null >&3 3>&-\n{script}");
                format!("{} 3>&1 >&2", on_a_terminal(&script))
            }
        }
    }
}

pub fn on_a_terminal(script: &str) -> String {
    format!("script -qec {} /dev/null", shlex::try_quote(script).unwrap())
}
