//! `sbx sql`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_args: Args) -> anyhow::Result<u8> {
    anyhow::bail!("`sbx sql` is not built yet")
}
