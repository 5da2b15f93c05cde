//! When the workspace is recorded.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Sourced;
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

/// The policy's field, which merges in a way of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CheckpointSetting(pub Option<Sourced<Checkpoints>>);

impl CheckpointSetting {
    pub fn is_unset(&self) -> bool {
        self.0.is_none()
    }

    pub fn value(&self) -> Option<Checkpoints> {
        self.0.as_ref().map(|set| set.value)
    }

    /// Turning them on again keeps the interval that they have.
    pub fn set(&mut self, new: Sourced<Checkpoints>) {
        if new.value != Checkpoints::Once || !matches!(self.value(), Some(Checkpoints::Every(_))) {
            self.0 = Some(new);
        }
    }
}
