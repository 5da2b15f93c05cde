//! The logs of many hosts in one PostgreSQL table, a row for each run.
//!
//! A run's id is the primary key, and a log's place is stored in the transaction that stores its
//! runs. So whatever fails, each run arrives once.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::chain::{Hash, Link, hash_text};
use super::files::Log;
use super::filter::{Filter, split_host};
use super::record::{Outcome, Record, Run};
use super::tail::Receiver;
use super::watcher::Watcher;
use crate::database::{Connection, Settings};

const BATCH_BYTES: usize = 2 << 20;
const MOST_REMEMBERED: usize = 10_000;

const CREATE: &[&str] = &[
    "CREATE TABLE execution_audit_log (
        run_id text PRIMARY KEY,
        executed_at timestamptz NOT NULL,
        executor_host text NOT NULL,
        executor_user text NOT NULL,
        task_id text,
        command_type text NOT NULL,
        command_hash text NOT NULL,
        command_preview text NOT NULL,
        outcome text NOT NULL,
        result_code integer,
        duration_ms bigint,
        blocked boolean NOT NULL,
        block_reason text,
        record jsonb NOT NULL,
        written_in bigint NOT NULL DEFAULT txid_current())",
    "COMMENT ON TABLE execution_audit_log IS 'sbx audit log, version 1'",
    "CREATE INDEX ON execution_audit_log (task_id, executed_at)",
    "CREATE INDEX ON execution_audit_log (executed_at)",
    "CREATE INDEX ON execution_audit_log (written_in)",
    // Places that outlived their table would keep runs out of the new one.
    "DROP TABLE IF EXISTS execution_audit_place",
    "CREATE TABLE execution_audit_place (log text PRIMARY KEY, hash text NOT NULL)",
];
const STORE_RUNS: &str = "
    INSERT INTO execution_audit_log AS stored (run_id, executed_at, executor_host, executor_user,
        task_id, command_type, command_hash, command_preview, outcome, result_code, duration_ms,
        blocked, block_reason, record)
    SELECT r->>'id', (r->>'time')::timestamptz, r->>'host', r->>'user', r->>'task', r->>'kind',
        r->>'sha256', left(r->>'command', 200), r->>'outcome', (r->>'exit_code')::integer,
        (r->>'duration_ms')::bigint, (r->>'blocked')::boolean,
        CASE WHEN (r->>'blocked')::boolean THEN r->>'reason' END, r
    FROM jsonb_array_elements($1::jsonb) AS r
    ON CONFLICT (run_id) DO UPDATE SET outcome = excluded.outcome,
        result_code = excluded.result_code, duration_ms = excluded.duration_ms,
        blocked = excluded.blocked, block_reason = excluded.block_reason, record = excluded.record,
        written_in = excluded.written_in
    WHERE (stored.outcome = 'unfinished' AND excluded.outcome <> 'unfinished')
        OR (stored.outcome = excluded.outcome AND (excluded.record->>'updates')::bigint
            > coalesce((stored.record->>'updates')::bigint, 0))";
const STORE_PLACE: &str = "INSERT INTO execution_audit_place VALUES ($1, $2)
    ON CONFLICT (log) DO UPDATE SET hash = excluded.hash";
const FIND_RUNS: &str = "SELECT record FROM execution_audit_log
    WHERE run_id = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb)))";
/// It leaves out most of the rows that a filter does not keep. The filter itself has the last word.
const FILTERED: &str = "DECLARE runs NO SCROLL CURSOR FOR SELECT record FROM execution_audit_log
    WHERE (blocked OR NOT $1) AND ($2::text IS NULL OR task_id = $2)
        AND ($3::timestamptz IS NULL OR executed_at >= $3)
        AND ($4::text IS NULL OR left(run_id, length($4)) = $4)
        AND ($5::text IS NULL
            OR strpos(lower(concat(record->'hosts_reached', record->'hosts_refused',
                record->'hosts_unreached')), $5) > 0)
        AND ($6::text IS NULL OR strpos(record->>'programs', $6) > 0)
        AND (record->'install_scripts' IS NOT NULL OR NOT $7)";
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtext('sbx audit ' || $1))";

pub struct Fleet {
    connection: Connection,
}

/// How far a reader has come.
pub struct Following {
    /// A snapshot of transactions. Times would miss a late host's runs.
    seen: String,
    /// Runs that were shown as unfinished, whose rows change as they go on.
    unfinished: HashSet<String>,
}

#[derive(Default)]
struct Batch {
    runs: HashMap<String, Run>,
    /// The later records of runs that an earlier batch stored.
    strays: HashMap<String, Vec<Record>>,
    bytes: usize,
    last: Option<Hash>,
}

impl Fleet {
    pub fn connect(settings: &Settings, watcher: &mut dyn Watcher) -> Result<Self> {
        let connection = Connection::open(settings)?;
        connection.warning.iter().for_each(|warning| watcher.warn(warning));
        Ok(Self { connection })
    }

    fn has_table(&mut self) -> Result<bool> {
        let found = "SELECT 1 FROM pg_class WHERE relname = 'execution_audit_log' AND pg_table_is_visible(oid)";
        Ok(!self.connection.column(found, &[])?.is_empty())
    }

    fn require_table(&mut self) -> Result<()> {
        if !self.has_table()? {
            bail!("this database has no table execution_audit_log; `sbx audit ship` makes it");
        }
        Ok(())
    }

    pub fn ensure_table(&mut self) -> Result<()> {
        self.connection.run("BEGIN")?;
        self.connection.column(TAKE_TURN, &[Some("table")])?;
        if !self.has_table()? {
            let created = CREATE.iter().try_for_each(|statement| self.connection.run(statement));
            created.context("cannot create the table execution_audit_log")?;
        }
        self.connection.run("COMMIT")
    }

    /// Copies what is new in `log`, and counts the runs in it.
    pub fn ship(&mut self, log: &Log, watcher: &mut dyn Watcher) -> Result<u64> {
        let name = format!("{}:{}", crate::host::host_name(), log.current().display());
        let place = "SELECT hash FROM execution_audit_place WHERE log = $1";
        let seen = self.connection.column(place, &[Some(&name)])?.pop();
        let seen = seen.and_then(|hash| hash.as_bytes().try_into().ok());
        let (mut batch, mut shipped) = (Batch::default(), 0);
        let snapshot = log.snapshot()?;
        let (mut first, last) = (None, snapshot.last_seq()?);
        let mut previous = seen.unwrap_or(Link::ORIGIN.hash);
        snapshot.records_after(seen, &mut |line, link| {
            // Also in the middle, since a prune may overtake the shipping.
            if std::mem::replace(&mut previous, link.hash) != link.prev && link.seq > 1 {
                watcher.warn(&format!(
                    "warning: records before number {} were pruned or lost before they were shipped",
                    link.seq
                ));
            }
            let first = *first.get_or_insert(link.seq);
            watcher.progress(link.seq.saturating_sub(first), last.saturating_sub(first));
            match Record::parse(line) {
                _ if !link.seals(line) => {
                    watcher.warn(&format!("warning: record {} was edited, and is left out", link.seq));
                }
                Some(record) => {
                    shipped += u64::from(record.run.is_some());
                    batch.add(record);
                }
                None => bail!("record {} is from a newer sbx; ship it with that one", link.seq),
            }
            batch.bytes += line.len();
            batch.last = Some(link.hash);
            if batch.bytes >= BATCH_BYTES {
                self.store(&name, std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        self.store(&name, batch)?;
        // The shipper may be another user, who can only read the log.
        if last > 0
            && let Err(error) = log.note_shipped(last)
            && first.is_some()
        {
            watcher.warn(&format!(
                "warning: cannot note how far the log is shipped, for prune: {error}"
            ));
        }
        Ok(shipped)
    }

    fn store(&mut self, log: &str, mut batch: Batch) -> Result<()> {
        let Some(last) = batch.last else { return Ok(()) };
        self.connection.run("BEGIN")?;
        self.connection.column(TAKE_TURN, &[Some(log)])?;
        let ids = serde_json::to_string(&batch.strays.keys().collect::<Vec<_>>())?;
        for mut run in self.runs(FIND_RUNS, &[Some(&ids)])? {
            for record in batch.strays.remove(&run.id).unwrap_or_default() {
                run.add(record);
            }
            batch.runs.insert(run.id.clone(), run);
        }
        let mut runs: Vec<_> = batch.runs.values().collect();
        runs.sort_by_key(|run| run.time);
        self.connection.column(STORE_RUNS, &[Some(&serde_json::to_string(&runs)?)])?;
        self.connection.column(STORE_PLACE, &[Some(log), Some(&hash_text(&last))])?;
        self.connection.run("COMMIT")
    }

    /// Gives `receive` the last `count` runs that `filter` keeps.
    pub fn tail(&mut self, filter: &Filter, count: usize, receive: Receiver) -> Result<Following> {
        self.require_table()?;
        let mut following = Following { seen: self.begin_reading()?, unfinished: HashSet::new() };
        let mut oldest = Some((Timestamp::UNIX_EPOCH, String::new()));
        if count != usize::MAX {
            oldest = self.oldest_of_last(filter, count)?;
        }
        if let Some((time, id)) = oldest {
            let clause = "AND (executed_at, run_id) >= ($8::timestamptz, $9) \
                AND executed_at >= $8 ORDER BY executed_at, run_id";
            self.select(filter, clause, &[&time.to_string(), &id], &mut |runs| {
                receive(&following.news(runs)).map(|()| true)
            })?;
        }
        self.connection.run("COMMIT")?;
        Ok(following)
    }

    fn oldest_of_last(
        &mut self,
        filter: &Filter,
        mut count: usize,
    ) -> Result<Option<(Timestamp, String)>> {
        let mut oldest = None;
        self.select(filter, "ORDER BY executed_at DESC, run_id DESC", &[], &mut |runs| {
            for run in runs.into_iter().take(count) {
                oldest = Some((run.time, run.id));
                count -= 1;
            }
            Ok(count > 0)
        })?;
        Ok(oldest)
    }

    /// Gives `receive` the runs that have been written since the last call.
    pub fn poll(
        &mut self,
        filter: &Filter,
        following: &mut Following,
        receive: Receiver,
    ) -> Result<()> {
        let unseen = "AND written_in >= txid_snapshot_xmin($8)
            AND NOT txid_visible_in_snapshot(written_in, $8) ORDER BY executed_at";
        let before = std::mem::replace(&mut following.seen, self.begin_reading()?);
        self.select(filter, unseen, &[&before], &mut |runs| {
            receive(&following.news(runs)).map(|()| true)
        })?;
        self.connection.run("COMMIT")
    }

    /// Returns the transaction's snapshot.
    fn begin_reading(&mut self) -> Result<String> {
        self.connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        Ok(self.connection.column("SELECT txid_current_snapshot()", &[])?.concat())
    }

    /// Visits a few runs at a time, while `visit` returns true. `more` are the values from `$8` on.
    fn select(
        &mut self,
        filter: &Filter,
        clause: &str,
        more: &[&str],
        visit: &mut dyn FnMut(Vec<Run>) -> Result<bool>,
    ) -> Result<()> {
        let blocked = filter.blocked.to_string();
        let since = filter.since.map(|time| time.to_string());
        let host = filter.host.as_deref().map(|host| split_host(host).0.replace('*', ""));
        let is_spelt_alike = |name: &&str| !name.contains(|c| c < ' ' || c == '"' || c == '\\');
        let has_package = filter.package.is_some().to_string();
        let mut values = vec![
            Some(&*blocked),
            filter.task.as_deref(),
            since.as_deref(),
            filter.id.as_deref(),
            host.as_deref(),
            filter.program.as_deref().filter(is_spelt_alike),
            Some(&*has_package),
        ];
        values.extend(more.iter().copied().map(Some));
        self.connection.column(&format!("{FILTERED} {clause}"), &values)?;
        loop {
            let mut runs = self.runs("FETCH 100 FROM runs", &[])?;
            let is_over = runs.is_empty();
            runs.retain(|run| filter.keeps(run));
            if is_over || !visit(runs)? {
                return self.connection.run("CLOSE runs");
            }
        }
    }

    pub fn prune(&mut self, before: Timestamp) -> Result<u64> {
        self.require_table()?;
        let remove =
            "WITH gone AS (DELETE FROM execution_audit_log WHERE executed_at < $1 RETURNING 1)
            SELECT count(*) FROM gone";
        Ok(self.connection.column(remove, &[Some(&before.to_string())])?.concat().parse()?)
    }

    fn runs(&mut self, query: &str, values: &[Option<&str>]) -> Result<Vec<Run>> {
        let records = self.connection.column(query, values)?;
        let runs = records.iter().map(|record| serde_json::from_str(record));
        runs.collect::<Result<_, _>>().context("a row of execution_audit_log is not sbx's")
    }
}

impl Following {
    /// Leaves out the runs that were shown before, and are still unfinished.
    fn news(&mut self, mut runs: Vec<Run>) -> Vec<Run> {
        if self.unfinished.len() > MOST_REMEMBERED {
            self.unfinished.clear();
        }
        runs.retain(|run| {
            run.outcome != Outcome::Unfinished || self.unfinished.insert(run.id.clone())
        });
        runs
    }
}

impl Batch {
    fn add(&mut self, mut record: Record) {
        if let Some(run) = record.run.take() {
            self.runs.insert(run.id.clone(), run);
        } else if let Some(id) = record.id().map(String::from) {
            match self.runs.get_mut(&id) {
                Some(run) => run.add(record),
                None => self.strays.entry(id).or_default().push(record),
            }
        }
    }
}
