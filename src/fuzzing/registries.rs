//! What a checkout says to package managers, what those print, and the words that a shim gets.

use std::ffi::OsString;

use super::{prints_safely, texts};
use crate::policy::{Group, Url};
use crate::registries::{CARGO, GO_CHECKSUMS, NPM, PIP, checkout};
use crate::shims::unfit;

/// A name and a text: a file and its content, a page and a link on it, or a tool and its words.
pub fn project(input: &[u8]) {
    let [name, text] = texts(input);
    let mut found = Vec::new();
    for group in Group::FAMILIES {
        checkout::add_from_files(&mut found, group, &|file| {
            (file == name).then(|| text.to_string())
        });
    }
    for named in found {
        is_one_place(&named.url);
        assert!(named.url.path.is_empty(), "a path may hold a token");
    }
    if let Some(page) = Url::parse(&name)
        && let Some(target) = page.follow(&text)
    {
        is_one_place(&target);
        assert!(
            text.contains("//") || target.rule() == page.rule(),
            "a relative link left its host"
        );
    }
    for question in [NPM, PIP, CARGO, GO_CHECKSUMS] {
        if let Some(url) = question.address_in(&text) {
            is_one_place(&url);
        }
    }
    if Group::of_program(&name).is_some() {
        shim(&name, &text);
    }
}

/// Its rule has no login and no wildcard, and it reads back as the same host and port.
fn is_one_place(url: &Url) {
    let rule = url.rule().to_string();
    prints_safely(&rule);
    assert!(!rule.contains(['@', '*', '/', ' ', '\n']), "{rule}");
    assert_eq!(Url::parse(&url.to_string()).map(|again| again.rule()), Some(url.rule()));
}

/// The words after `--` change nothing, and to ask for help is never refused.
fn shim(tool: &str, line: &str) {
    let judge = |line: &str| {
        let words: Vec<OsString> = line.split(' ').take(32).map(Into::into).collect();
        unfit::only_asks(&words);
        unfit::of(tool, &words, &|| false)
    };
    assert_eq!(judge(&format!("{line} -- publish --global")), judge(line));
    assert_eq!(judge(&format!("--help {line}")), None);
}
