//! `sbx doctor`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_args: Args) -> anyhow::Result<u8> {
    anyhow::bail!("`sbx doctor` is not built yet")
}
