//! When the workspace is recorded.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::units::{format_duration, parse_duration};

const SHORTEST: Duration = Duration::from_secs(1);

/// `--checkpoint`. Where it is not set, only an approved loss in the workspace gets one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checkpoints {
    Off,
    /// Before the command.
    Once,
    /// Then, and at this interval.
    Every(Duration),
}

impl std::str::FromStr for Checkpoints {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(Self::Once),
            "false" | "no" | "off" | "none" => Ok(Self::Off),
            _ => match parse_duration(text) {
                Ok(interval) if interval >= SHORTEST => Ok(Self::Every(interval)),
                _ => Err(format!("`{text}` is not on, off, or an interval from 1s up, such as 5m")),
            },
        }
    }
}

impl std::fmt::Display for Checkpoints {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Once => f.write_str("on"),
            Self::Every(interval) => f.write_str(&format_duration(*interval)),
        }
    }
}
