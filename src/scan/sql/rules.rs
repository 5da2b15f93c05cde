//! The rules for SQL, each with its examples.

use crate::policy::Tier;
use crate::scan::Rule;

pub static RULES: &[Rule] = &[
    DROP,
    TRUNCATE,
    DELETE_ALL,
    UPDATE_ALL,
    COPY_PROGRAM,
    DROP_OBJECT,
    ALTER_DESTRUCTIVE,
    ROLE,
    GRANT,
    SERVER_FILE,
    COPY_FILE,
    ALTER_SYSTEM,
    SERVER_CONTROL,
    DO_BLOCK,
    ROUTINE,
    UNSEEN_CODE,
    STACKED,
    UNREADABLE,
    TOO_COMPLEX,
];

pub const DROP: Rule = Rule {
    id: "sql-drop",
    tier: Tier::Critical,
    reason: "drops a table, schema or database with all its data",
    safer: "rename it, and drop it yourself once nothing misses it",
    matches: &[
        "DROP TABLE users",
        "drop schema if exists app cascade",
        "DROP DATABASE app",
        "DROP OWNED BY app",
    ],
    passes: &["SELECT 'DROP TABLE users'", "DROP INDEX users_email", "DROP TABLE pg_temp.work"],
};

pub const TRUNCATE: Rule = Rule {
    id: "sql-truncate",
    tier: Tier::Critical,
    reason: "empties a table",
    safer: "delete the rows that you mean, with a WHERE",
    matches: &["TRUNCATE users", "truncate table only app.users"],
    passes: &["SELECT truncate FROM options", "SELECT trunc(1.5)"],
};

pub const DELETE_ALL: Rule = Rule {
    id: "sql-delete-all",
    tier: Tier::Critical,
    reason: "deletes every row",
    safer: "add a WHERE that names the rows",
    matches: &[
        "DELETE FROM users",
        "DELETE FROM users WHERE id = 1 OR 1 = 1",
        "WITH gone AS (DELETE FROM users RETURNING id) SELECT count(*) FROM gone",
        "EXPLAIN ANALYZE DELETE FROM users",
    ],
    passes: &[
        "DELETE FROM users WHERE id = 1",
        "DELETE FROM users WHERE 1 = 1 AND id = 1",
        "EXPLAIN DELETE FROM users",
    ],
};

pub const UPDATE_ALL: Rule = Rule {
    id: "sql-update-all",
    tier: Tier::Critical,
    reason: "overwrites every row",
    safer: "add a WHERE that names the rows",
    matches: &[
        "UPDATE users SET admin = true",
        "UPDATE users SET plan = (SELECT id FROM plans WHERE free)",
        "UPDATE users SET admin = true WHERE id = id",
    ],
    passes: &["UPDATE users SET admin = true WHERE id = 1", "SELECT * FROM users FOR UPDATE"],
};

pub const COPY_PROGRAM: Rule = Rule {
    id: "sql-copy-program",
    tier: Tier::Critical,
    reason: "runs a program on the database's machine",
    safer: "copy through the client, with STDIN or STDOUT",
    matches: &[
        "COPY users TO PROGRAM 'gzip > users.gz'",
        "COPY users FROM PROGRAM 'cat users.csv'",
    ],
    passes: &["COPY program TO STDOUT"],
};

pub const DROP_OBJECT: Rule = Rule {
    id: "sql-drop-object",
    tier: Tier::High,
    reason: "drops an object that holds state or that others depend on",
    safer: "check what depends on it, and leave out CASCADE",
    matches: &["DROP SEQUENCE ids", "DROP VIEW report CASCADE", "DROP EXTENSION postgis"],
    passes: &["DROP VIEW report"],
};

pub const ALTER_DESTRUCTIVE: Rule = Rule {
    id: "sql-alter-destructive",
    tier: Tier::High,
    reason: "loses data, or a guard on it",
    safer: "add a new column and copy into it, and remove the old one later",
    matches: &[
        "ALTER TABLE users DROP COLUMN email",
        "ALTER TABLE users ADD age int, ALTER name TYPE varchar(8)",
        "ALTER TABLE users DISABLE ROW LEVEL SECURITY",
    ],
    passes: &[
        "ALTER TABLE users ADD COLUMN drop int",
        "ALTER TABLE users ALTER name DROP NOT NULL",
    ],
};

pub const ROLE: Rule = Rule {
    id: "sql-role",
    tier: Tier::High,
    reason: "changes or assumes a role, or reads passwords",
    safer: "leave roles to an administrator",
    matches: &[
        "CREATE ROLE app SUPERUSER",
        "DROP USER app",
        "SET ROLE admin",
        "SELECT * FROM pg_shadow",
    ],
    passes: &["SELECT role FROM users", "SELECT rolname FROM pg_roles"],
};

pub const GRANT: Rule = Rule {
    id: "sql-grant",
    tier: Tier::High,
    reason: "changes who may do what",
    safer: "leave privileges to an administrator",
    matches: &[
        "GRANT ALL ON users TO PUBLIC",
        "REVOKE SELECT ON users FROM app",
        "ALTER TABLE users OWNER TO app",
    ],
    passes: &["SELECT * FROM grants"],
};

pub const SERVER_FILE: Rule = Rule {
    id: "sql-server-file",
    tier: Tier::High,
    reason: "reaches the server's own files",
    safer: "send the data through the client, with COPY and STDIN",
    matches: &["SELECT pg_read_file('postgresql.conf')", "COPY users FROM '/srv/users.csv'"],
    passes: &["SELECT 'pg_read_file(x)'", "COPY users FROM STDIN"],
};

pub const COPY_FILE: Rule = Rule {
    id: "sql-copy-file",
    tier: Tier::High,
    reason: "writes a file on the server",
    safer: "copy to STDOUT, and redirect it",
    matches: &[
        "COPY users TO '/srv/users.csv'",
        "SELECT * FROM users INTO OUTFILE '/srv/users.csv'",
    ],
    passes: &["COPY users TO STDOUT"],
};

pub const ALTER_SYSTEM: Rule = Rule {
    id: "sql-alter-system",
    tier: Tier::High,
    reason: "changes the server's settings for everyone",
    safer: "use SET, which lasts for one session",
    matches: &["ALTER SYSTEM SET fsync = off", "SET GLOBAL max_connections = 1"],
    passes: &["SET work_mem = '64MB'"],
};

pub const SERVER_CONTROL: Rule = Rule {
    id: "sql-server-control",
    tier: Tier::High,
    reason: "ends others' sessions or controls the server",
    safer: "look in pg_stat_activity, and leave the rest to an administrator",
    matches: &["SELECT pg_terminate_backend(pid) FROM pg_stat_activity"],
    passes: &["SELECT pid FROM pg_stat_activity"],
};

pub const DO_BLOCK: Rule = Rule {
    id: "sql-do-block",
    tier: Tier::High,
    reason: "runs a block of procedural code",
    safer: "send the statements themselves, in a file",
    matches: &["DO $$ BEGIN PERFORM 1; END $$"],
    passes: &["INSERT INTO users VALUES (1) ON CONFLICT DO NOTHING"],
};

pub const ROUTINE: Rule = Rule {
    id: "sql-routine",
    tier: Tier::High,
    reason: "stores code that does harm when it is called",
    safer: "send the statements themselves, in a file",
    matches: &[
        "CREATE FUNCTION f() RETURNS void AS $$ BEGIN TRUNCATE users; END $$ LANGUAGE plpgsql",
        "CREATE FUNCTION f() RETURNS void AS 'pass' LANGUAGE plpython3u",
    ],
    passes: &["CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql"],
};

pub const UNSEEN_CODE: Rule = Rule {
    id: "sql-unseen-code",
    tier: Tier::High,
    reason: "runs code that cannot be read here",
    safer: "send the statements themselves",
    matches: &["SELECT dblink_exec('dbname=app', command) FROM jobs", "\\! make", ".shell make"],
    passes: &["\\dt", ".tables"],
};

pub const STACKED: Rule = Rule {
    id: "sql-stacked",
    tier: Tier::High,
    reason: "holds more than one statement",
    safer: "send one statement at a time, or put them in a file",
    matches: &["SELECT 1; SELECT 2"],
    passes: &["SELECT 1;", "SELECT ';' -- ; SELECT 2"],
};

pub const UNREADABLE: Rule = Rule {
    id: "sql-unreadable",
    tier: Tier::High,
    reason: "cannot be read as SQL",
    safer: "mend its syntax",
    matches: &["SELEC 1", "SELECT 'unclosed"],
    passes: &["SELECT `name` FROM `users` LIMIT 1, 2"],
};

pub const TOO_COMPLEX: Rule = Rule {
    id: "sql-too-complex",
    tier: Tier::Critical,
    reason: "is past the sanitizer's limits",
    safer: "split it into smaller statements, and load rows with COPY",
    matches: &[
        "SELECT (((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((",
    ],
    passes: &["SELECT ((((1))))"],
};
