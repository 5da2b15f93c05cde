//! The state of one scan: where it is, what it has found, and how much work it has left.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use super::files::FileSystem;
use super::location::{self, Map};
use super::rules::{Entry, reading};
use super::state::{Frame, Shell};
use super::syntax::MAX_DEPTH;
use super::{Hit, Needs, PathUse, Rule, Scan, Source, value};
use crate::host::Place;
use crate::policy::{Policy, Tier};

/// Work is counted in bytes expanded or parsed. Past the first figure, the scan stops following
/// calls and loops with their known values. Past the second, it gives up, which blocks.
const SPARE_WORK: usize = 2 << 20;
const MOST_WORK: usize = 8 << 20;
/// What each byte of a source adds to the second figure.
const WORK_PER_BYTE: usize = 24;
/// What a command costs beyond its words.
const COMMAND_WORK: usize = 32;
/// One source gives no more findings than this that differ only in their place.
const MOST_ALIKE: usize = 1000;

pub struct Scanner<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub files: &'a dyn FileSystem,
    pub map: Map,
    pub shell: Shell,
    pub found: Scan,
    pub frame: Frame,
    pub depth: usize,
    /// What the command has written so far, by resolved path.
    pub written: BTreeMap<String, String>,
    /// Whether the scripts that a command names are read too.
    pub reads_files: bool,
    /// Whether the paths that it names are this machine's.
    pub is_local: bool,
    /// Set inside a command that `[scan] allow` lists.
    pub is_excused: bool,
    /// The files being scanned, outermost first.
    pub open_files: Vec<String>,
    work: usize,
    most_work: usize,
    /// The places of the findings, by source, rule and need.
    reported: BTreeMap<(usize, &'static str, Needs), BTreeSet<usize>>,
    /// Set if comments may yet silence the first findings, so that all must be kept.
    pub keeps_all: bool,
    /// What the profile's rules have found: the rule's index, the source and the place.
    pub profile_findings: BTreeSet<(usize, usize, usize)>,
    /// Set while SQL is read that goes to a file in the workspace or a temporary folder.
    pub database_is_scratch: bool,
    /// Set in a checked file of a shell whose syntax is not bash's.
    pub is_other_shell: bool,
    /// How much text `found.calls` holds.
    pub call_bytes: usize,
    /// The sources that are the command's own text.
    pub own_sources: BTreeSet<usize>,
    paths: BTreeSet<(String, bool)>,
    programs: BTreeSet<String>,
}

impl<'a> Scanner<'a> {
    pub fn new(policy: &'a Policy, place: &'a Place, files: &'a dyn FileSystem) -> Self {
        Self {
            policy,
            place,
            files,
            map: Map::new(place),
            shell: Shell::new(location::slashed(&place.cwd)),
            found: Scan::empty(),
            frame: Frame::default(),
            depth: 0,
            written: BTreeMap::new(),
            reads_files: true,
            is_local: true,
            is_excused: false,
            open_files: Vec::new(),
            work: 0,
            most_work: MOST_WORK,
            reported: BTreeMap::new(),
            keeps_all: false,
            profile_findings: BTreeSet::new(),
            database_is_scratch: false,
            is_other_shell: false,
            call_bytes: 0,
            own_sources: [0].into(),
            paths: BTreeSet::new(),
            programs: BTreeSet::new(),
        }
    }

    pub fn finish(mut self) -> Scan {
        self.found.hits.sort_by_key(|hit| (hit.source, hit.span.start));
        let path_use = |(path, write)| PathUse { path: PathBuf::from(path), write };
        let paths = self.paths.into_iter().map(path_use).collect();
        Scan { paths, programs: self.programs.into_iter().collect(), ..self.found }
    }

    /// Adds a source, and gives the frame for reading it.
    pub fn add_source(&mut self, source: Source) -> Frame {
        self.most_work += source.text.len() * WORK_PER_BYTE;
        self.found.sources.push(source);
        self.frame_of(self.found.sources.len() - 1)
    }

    pub fn frame_of(&self, source: usize) -> Frame {
        let text = self.found.sources[source].text.clone();
        Frame { span: 0..text.len(), text, source, offset: Some(0) }
    }

    /// The frame for code that the current command holds, such as the text of `sh -c`.
    pub fn frame_for(&self, text: &str) -> Frame {
        const DOCUMENT_SLACK: usize = 256;
        let Frame { source, span, .. } = self.frame.clone();
        let whole = &self.found.sources[source].text;
        let end = whole.floor_char_boundary(span.end + text.len() + DOCUMENT_SLACK);
        let near = whole.get(span.start..end).filter(|near| near.len() < 4096 + 4 * text.len());
        let offset = near.and_then(|near| near.find(text)).map(|offset| span.start + offset);
        Frame { text: text.into(), source, offset, span }
    }

    pub fn in_frame<T>(&mut self, frame: Frame, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = read(self);
        self.frame = outer;
        result
    }

    /// Reads the command at `span` of the frame's text.
    pub fn at<T>(&mut self, span: &Range<usize>, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.frame.span.clone(), self.is_excused);
        if let Some(offset) = self.frame.offset {
            self.frame.span = offset + span.start..offset + span.end;
        }
        self.is_excused |= self.frame.text.get(span.clone()).is_some_and(|text| self.excuses(text));
        let result = read(self);
        (self.frame.span, self.is_excused) = outer;
        result
    }

    /// Goes one level deeper, unless that is past the limits.
    pub fn nested<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.give_up(&format!("nested more than {MAX_DEPTH} deep"));
            return T::default();
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Counts work, and says whether the scan may go on.
    pub fn spend(&mut self, work: usize) -> bool {
        let was_within = self.work <= self.most_work;
        self.work = self.work.saturating_add(work);
        if was_within && self.work > self.most_work {
            // What follows goes unread too, and nothing excuses that.
            self.is_excused = false;
            self.give_up("it expands to too much text");
        }
        self.work <= self.most_work
    }

    pub fn spend_on_command(&mut self, work: usize) -> bool {
        self.spend(COMMAND_WORK + self.shell.cwd.len() / 32 + work)
    }

    pub fn has_spare_work(&self) -> bool {
        self.work < SPARE_WORK && self.depth < MAX_DEPTH / 2
    }

    pub fn give_up(&mut self, why: &str) {
        self.found.parsed = false;
        self.hit(&reading::TOO_COMPLEX, why);
        self.cannot_see();
        if !self.is_silenced(&reading::TOO_COMPLEX.rule) {
            self.work = usize::MAX;
        }
    }

    pub fn hit(&mut self, entry: &'static Entry, detail: &str) {
        self.hit_needing(entry, detail, entry.needs.clone());
    }

    pub fn hit_needing(&mut self, entry: &'static Entry, detail: &str, needs: Needs) {
        let rule = &entry.rule;
        let message = match detail {
            "" => rule.reason.into(),
            _ => format!("{}: {}", rule.reason, value::display(detail)),
        };
        self.report(rule, message, needs);
    }

    pub fn report(&mut self, rule: &'static Rule, message: String, needs: Needs) {
        self.found.changes = true;
        let Frame { source, span, .. } = &self.frame;
        // A configure script has hundreds of remarks, and one of each kind says enough.
        let is_remark = rule.tier < Tier::High && self.found.sources[*source].is_run();
        let place = if is_remark { 0 } else { span.start };
        if self.is_silenced(rule) {
            return;
        }
        let places = self.reported.entry((*source, rule.id, needs.clone())).or_default();
        if (places.len() < MOST_ALIKE || self.keeps_all) && places.insert(place) {
            self.found.hits.push(Hit {
                rule,
                own_id: None,
                message,
                source: *source,
                span: span.clone(),
                needs,
            });
        }
    }

    fn is_silenced(&self, rule: &Rule) -> bool {
        let is_ignored = self.policy.scan.ignore.iter().any(|id| id.value == rule.id);
        (self.is_excused || is_ignored) && !rule.enforces_commands()
    }

    pub fn resolve(&self, path: &str) -> String {
        location::resolve(&self.shell.cwd, path)
    }

    pub fn note_path(&mut self, path: &str, write: bool) {
        if self.reads_files && value::is_known(path) && !super::text::has_glob(path) {
            self.paths.insert((path.into(), write));
        }
    }

    pub fn note_program(&mut self, program: &str) {
        if self.reads_files && value::is_known(program) && !self.programs.contains(program) {
            self.programs.insert(program.into());
        }
    }
}
