//! What all pages share.

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

/// The day of the release, which a page's footer shows.
const DATE: &str = "2026-12-31";

pub fn titled(command: clap::Command, name: &str, section: &str) -> Man {
    let source = concat!("sbx ", env!("CARGO_PKG_VERSION"));
    Man::new(command).title(name.to_uppercase()).section(section).date(DATE).source(source)
}

/// A section whose lines keep their layout.
pub fn verbatim<'a>(roff: &mut Roff, title: &str, lines: impl IntoIterator<Item = &'a str>) {
    roff.control("SH", [title.to_uppercase().as_str()]).control("nf", []);
    lines.into_iter().for_each(|line| _ = roff.text([roman(line)]));
    roff.control("fi", []);
}

/// One page, from parts that each start with the same definitions.
pub fn join(parts: &[u8]) -> String {
    let definitions = Roff::new().render();
    let body = String::from_utf8_lossy(parts).replace(&definitions, "");
    // mandoc warns of the breaks around the blank line that leads a list of values.
    let body = body.replace("\n.br\n\n.br\n", "\n.sp\n");
    // So that what is copied from a page is what a shell expects.
    definitions + &body.replace('~', "\\(ti").replace('`', "\\(ga").replace('…', "...")
}
