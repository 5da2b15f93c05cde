//! The down section of a migration, whose whole purpose is to drop what the up section made.
//!
//! This holds only for a file that is given to `check`. Running the same file still asks.

use std::ops::Range;
use std::path::Path;

use super::Hit;

/// The comments that start an up section and a down section, in lower case and without blanks.
const MARKERS: [(&str, &str); 8] = [
    ("+gooseup", "+goosedown"),
    // dbmate.
    ("migrate:up", "migrate:down"),
    // sql-migrate.
    ("+migrateup", "+migratedown"),
    // node-pg-migrate.
    ("upmigration", "downmigration"),
    // Play's evolutions.
    ("!ups", "!downs"),
    // The `sqlite` package of Node.
    ("up", "down"),
    // MyBatis and dbdeploy, whose up section is the top of the file. So is tern's.
    ("", "//@undo"),
    ("", "createabove/dropbelow"),
];
/// What may follow a marker on its line.
const OPTIONS: [&str; 3] = ["transaction:false", "transaction:true", "notransaction"];

const UNDOING: [&str; 8] = [
    "sql-drop",
    "sql-truncate",
    "sql-delete-all",
    "sql-update-all",
    "sql-drop-object",
    "sql-alter-destructive",
    "sql-role",
    "sql-grant",
];

/// The bytes of `text` that take a migration back. `path` is absolute.
pub fn down_sections(path: &Path, text: &str) -> Vec<Range<usize>> {
    let mut sections = Vec::new();
    let mut start = is_a_down_file(path).then_some(0);
    let mut ups = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if let Some(marker) = marker(line) {
            if let Some((up, _)) = MARKERS.iter().find(|(up, _)| *up == marker) {
                sections.extend(start.take().map(|start| start..offset));
                ups.push(*up);
            }
            // Without its up, a comment such as "down" may mean anything.
            let has_up =
                |up: &str| up.is_empty() || up.contains(['+', ':', '!']) || ups.contains(&up);
            if MARKERS.iter().any(|(up, down)| *down == marker && has_up(up)) {
                start.get_or_insert(offset);
            }
        }
        offset += line.len();
    }
    sections.extend(start.map(|start| start..text.len()));
    sections
}

/// What a line says that holds only a comment.
fn marker(line: &str) -> Option<String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let comment = line.strip_prefix("--").or(line.strip_prefix('#'))?;
    let words = comment.trim_matches(['-', ' ', '\t']).split_whitespace();
    let words = words.map(str::to_ascii_lowercase).filter(|word| !OPTIONS.contains(&word.as_str()));
    Some(words.collect::<String>()).filter(|marker| !marker.is_empty())
}

fn is_a_down_file(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let lower = name.to_ascii_lowercase();
    let is_numbered = name.starts_with(|c: char| c.is_ascii_digit());
    // Diesel, Hasura and Prisma have `down.sql`, and golang-migrate, sqlx, yoyo and Postgrator
    // `1_a.down.sql`, `1_a.rollback.sql` or `1.undo.a.sql`.
    let has_part = lower == "down"
        || lower.split('.').skip(1).any(|part| matches!(part, "down" | "rollback" | "undo"));
    // db-migrate has `1-a-down.sql`. A migration may also be called `1-scale-down.sql`.
    let has_its_up = ["-", "_"].iter().any(|joint| {
        let stem = name.strip_suffix(&format!("{joint}down")).filter(|_| is_numbered);
        stem.is_some_and(|stem| path.with_file_name(format!("{stem}{joint}up.sql")).exists())
    });
    let is_flyways = name
        .strip_prefix('U')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains("__"));
    let is_sqitchs = path
        .ancestors()
        .skip(1)
        .any(|folder| folder.ends_with("revert") && folder.with_file_name("deploy").is_dir());
    has_part || has_its_up || is_flyways || is_sqitchs
}

/// Whether it is a finding that a down section is expected to have. No migration makes a database.
pub fn is_undoing(hit: &Hit, text: &str) -> bool {
    let mut words = text.get(hit.span.start..).unwrap_or_default().split_whitespace();
    let is_of_a_database = words.nth(1).is_some_and(|word| word.eq_ignore_ascii_case("database"));
    UNDOING.contains(&hit.id()) && !is_of_a_database
}
