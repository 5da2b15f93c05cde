//! Functions, tables and client commands that matter wherever they stand.

use super::rules;
use super::tokens::{Token, is_among};
use crate::scan::Rule;

const FUNCTIONS: &[(&Rule, &str)] = &[
    (
        &rules::SERVER_FILE,
        "pg_read_file|pg_read_binary_file|pg_ls_dir|pg_stat_file|pg_file_write|pg_file_unlink|\
         pg_file_rename|lo_import|lo_export|load_file|readfile|writefile",
    ),
    (
        &rules::SERVER_CONTROL,
        "pg_terminate_backend|pg_cancel_backend|pg_reload_conf|pg_promote|pg_drop_replication_slot|\
         pg_wal_replay_pause|pg_create_physical_replication_slot|pg_create_logical_replication_slot",
    ),
    (
        &rules::UNSEEN_CODE,
        "dblink|dblink_exec|dblink_send_query|dblink_open|query_to_xml|query_to_xml_and_xmlschema|\
         load_extension|sys_exec|sys_eval",
    ),
];
/// A query that calls one of these does more than read.
const CHANGING_FUNCTIONS: &str = "nextval|setval|set_config|pg_notify|lo_create|lo_creat|lo_put|\
    lo_unlink|lo_from_bytea|pg_switch_wal|pg_stat_reset|pg_stat_statements_reset|pg_rotate_logfile";
const PASSWORD_TABLES: &str = "pg_authid|pg_shadow|pg_user_mapping";

const RUNS_UNSEEN: &str = "\\!|\\i|\\ir|\\include|\\include_relative|\\gexec|\\e|\\edit|\\ef|\\ev|\
    \\setenv|\\.|.shell|.system|.read|.load|.restore|.excel";
const ONLY_SHOWS: &str = "\\l|\\l+|\\list|\\x|\\a|\\t|\\z|\\q|\\g|\\gx|\\c|\\connect|\\conninfo|\\echo|\
    \\restrict|\\unrestrict|\\timing|\\pset|\\sf|\\sv|.tables|.schema|.indexes|.databases|.headers|.mode|.dump|.quit|.exit";

pub fn rule_for_function(name: &Token) -> Option<&'static Rule> {
    FUNCTIONS.iter().find(|(_, names)| name.names(names)).map(|(rule, _)| *rule)
}

pub fn is_changing_function(name: &Token) -> bool {
    name.names(CHANGING_FUNCTIONS)
}

pub fn holds_passwords(name: &Token) -> bool {
    name.names(PASSWORD_TABLES)
}

pub enum ClientCommand {
    Shows,
    Changes,
    Breaks(&'static Rule),
}

/// Reads a line of psql's or sqlite3's own, such as `\dt` or `.shell ls`.
pub fn client_command(line: &str) -> ClientCommand {
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let has_word = |word| arguments.split([' ', '\t', '\'']).any(|found| is_among(found, word));
    let is_piped = arguments.trim_start_matches([' ', '\'', '"']).starts_with('|');
    if name == "\\copy" && has_word("program") {
        ClientCommand::Breaks(&rules::COPY_PROGRAM)
    } else if is_among(name, RUNS_UNSEEN)
        || name.starts_with("\\!")
        || is_piped
        || line.contains('`')
    {
        ClientCommand::Breaks(&rules::UNSEEN_CODE)
    } else if name == "\\password" {
        ClientCommand::Breaks(&rules::ROLE)
    } else if is_among(name, ONLY_SHOWS) || name.starts_with("\\d") {
        ClientCommand::Shows
    } else {
        ClientCommand::Changes
    }
}
