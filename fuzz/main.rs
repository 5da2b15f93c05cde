//! libFuzzer around the target that `SBX_FUZZ_TARGET` names. One program links faster than many.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<sbx::fuzzing::Target> = LazyLock::new(|| {
    let name = std::env::var("SBX_FUZZ_TARGET").unwrap_or_default();
    let found = sbx::fuzzing::TARGETS.iter().find(|(known, _)| *known == name);
    found.expect("SBX_FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
