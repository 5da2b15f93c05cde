//! What a `COMMIT` does besides making changes last, done by hand. A file's own transactions run
//! inside sbx's one, and what follows them must find the session as it would under psql.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::connection::Connection;
use super::error::Failure;
use crate::scan::sql::Piece;

/// The constraints that can wait, and then those that do so at first, as two lists.
const DEFERRABLE: &str = "WITH named AS (
        SELECT format('%I.%I', nspname, conname) AS name,
            bool_and(condeferrable) AND bool_or(condeferred) AS waits
        FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_namespace n ON n.oid = connamespace
        WHERE conname IN (SELECT conname FROM pg_catalog.pg_constraint WHERE condeferrable)
            AND has_schema_privilege(n.oid, 'USAGE') AND NOT pg_is_other_temp_schema(n.oid)
        GROUP BY 1 HAVING bool_or(condeferrable))
    SELECT unnest(ARRAY[string_agg(name, ',') || ' IMMEDIATE',
        string_agg(name, ',') FILTER (WHERE waits) || ' DEFERRED']) FROM named";
const SETTINGS: &str = "SELECT lower(name) || '=' || coalesce(setting, '')
    FROM pg_catalog.pg_settings WHERE name NOT LIKE '%transaction%'
        AND context IN ('user', 'superuser')
    UNION ALL SELECT 'role=' || current_setting('role')";
const CURSORS: &str =
    "SELECT quote_ident(name) FROM pg_catalog.pg_cursors WHERE NOT is_holdable AND name <> ''";
/// These decide which others may be set, so they go back first.
const IDENTITY: [&str; 2] = ["session_authorization", "role"];

/// Runs the checks and triggers that wait for a commit.
#[derive(Default)]
pub struct Deferred {
    /// The arguments of `SET CONSTRAINTS`, until a statement may have changed them.
    lists: Option<Vec<String>>,
}

impl Deferred {
    pub fn note(&mut self, piece: &Piece) {
        if !piece.begins("insert|update|delete|merge|copy") {
            self.lists = None;
        }
    }

    /// By name, since `ALL` would also hold for constraints that are made later.
    pub fn fire(&mut self, connection: &mut Connection) -> Result<()> {
        let lists = self.lists.take().map_or_else(|| connection.column(DEFERRABLE, &[]), Ok)?;
        let mut lists = self.lists.insert(lists).iter();
        lists.try_for_each(|list| connection.run(&format!("SET CONSTRAINTS {list}")))
    }
}

/// The modes that the file sets for its later transactions, which the one that is open must take on.
#[derive(Default)]
pub struct Defaults {
    were_set: bool,
    is_read_only: bool,
}

impl Defaults {
    pub fn note(&mut self, piece: &Piece) {
        let concerns = |name: &str| {
            name.starts_with("default_transaction_") || self.is_read_only && name == "all"
        };
        self.were_set |= piece.begins("set session characteristics")
            || piece.assignments().iter().any(|assignment| concerns(&assignment.name));
    }

    /// Call it where psql would begin a transaction. `SHOW` takes no snapshot.
    pub fn follow(&mut self, connection: &mut Connection) -> Result<()> {
        if !std::mem::take(&mut self.were_set) {
            return Ok(());
        }
        let level = connection.column("SHOW default_transaction_isolation", &[])?.concat();
        if level != "read committed" {
            connection.run(&format!("SET TRANSACTION ISOLATION LEVEL {level}"))?;
        }
        if connection.column("SHOW default_transaction_read_only", &[])?.concat() == "on" {
            self.is_read_only = true;
            connection.run("SET TRANSACTION READ ONLY")?;
        } else if self.is_read_only {
            bail!(differs("a read-only default cannot end within a transaction"));
        }
        Ok(())
    }
}

/// What one of the file's transactions has made that must end with it.
#[derive(Default)]
pub struct Passing {
    assigned: Assigned,
    savepoints: Vec<(String, Assigned)>,
    tables: Vec<String>,
    has_cursors: bool,
    /// All settings at its start, to notice what a routine changes.
    at_start: Option<BTreeSet<String>>,
}

#[derive(Clone, Default)]
struct Assigned {
    /// Each setting that was set locally, and its value before that.
    local: BTreeMap<String, String>,
    lasting: BTreeSet<String>,
}

impl Passing {
    pub fn watching(connection: &mut Connection) -> Result<Self> {
        let at_start = Some(connection.column(SETTINGS, &[])?.into_iter().collect());
        Ok(Self { at_start, ..Self::default() })
    }

    /// Call it before `piece` runs.
    pub fn note(&mut self, piece: &Piece, connection: &mut Connection) -> Result<()> {
        for assignment in piece.assignments() {
            let (name, Assigned { local, lasting }) = (assignment.name, &mut self.assigned);
            if !assignment.is_local {
                local
                    .retain(|set, _| *set != name && (name != "all" || IDENTITY.contains(&&**set)));
                lasting.insert(name);
            } else if let Entry::Vacant(unset) = local.entry(name.clone()) {
                let value =
                    connection.column("SELECT current_setting($1, true)", &[Some(&name)])?;
                unset.insert(value.concat());
            }
        }
        if piece.begins("savepoint") {
            self.savepoints.push((piece.last_name(), self.assigned.clone()));
        } else if piece.begins("rollback|release")
            && let Some(at) =
                self.savepoints.iter().rposition(|(name, _)| *name == piece.last_name())
        {
            let returns = piece.begins("rollback");
            if returns {
                self.assigned = self.savepoints[at].1.clone();
            }
            self.savepoints.truncate(at + usize::from(returns));
        } else if piece.begins("create") && piece.has("on commit delete rows") {
            bail!(differs("ON COMMIT DELETE ROWS needs real commits"));
        } else if piece.has("on commit drop") {
            self.tables.extend(piece.created_table().map(String::from));
        }
        self.has_cursors |= piece.begins("declare");
        Ok(())
    }

    pub fn end(self, connection: &mut Connection) -> Result<()> {
        if self.has_cursors {
            for cursor in connection.column(CURSORS, &[])? {
                connection.run(&format!("CLOSE {cursor}"))?;
            }
        }
        for table in &self.tables {
            connection.run(&format!("DROP TABLE IF EXISTS pg_temp.{table} CASCADE"))?;
        }
        let Assigned { mut local, lasting } = self.assigned;
        let first: Vec<_> = IDENTITY.iter().filter_map(|name| local.remove_entry(*name)).collect();
        for (name, value) in first.into_iter().chain(local) {
            connection.column("SELECT set_config($1, $2, true)", &[Some(&name), Some(&value)])?;
        }
        let Some(at_start) = self.at_start.filter(|_| !lasting.contains("all")) else {
            return Ok(());
        };
        let now: BTreeSet<_> = connection.column(SETTINGS, &[])?.into_iter().collect();
        let mut changed = at_start.difference(&now).filter_map(|pair| pair.split('=').next());
        match changed.find(|name| !lasting.contains(*name)) {
            Some(name) => bail!(differs(&format!("sbx cannot tell whether COMMIT resets {name}"))),
            None => Ok(()),
        }
    }
}

fn differs(why: &str) -> Failure {
    Failure::Stopped(format!("rolled back: {why}; --no-transaction commits as psql does"))
}
