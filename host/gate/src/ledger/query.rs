//! Reading events.

use jiff::Timestamp;
use rusqlite::types::Value as Sql;
use rusqlite::{Row, params_from_iter};
use serde::Serialize;
use serde_json::Value;

use super::{Ledger, LedgerError, timestamp};

/// Events are read in batches, so that a slow reader never holds the database.
const BATCH: usize = 64;
const COLUMNS: &str = "seq, time, kind, run, role, tool, status, reason, payload, hash";

/// One record of the ledger.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// Counts from 1, with no gaps.
    pub seq: i64,
    /// When it was written.
    pub time: Timestamp,
    /// One of [`Event::KINDS`], or a kind that a harness notes.
    pub kind: String,
    /// The run that it belongs to.
    pub run: Option<String>,
    /// The caller's role.
    pub role: Option<String>,
    /// The tool that it concerns.
    pub tool: Option<String>,
    /// How it ended.
    pub status: Option<String>,
    /// A stable code for why.
    pub reason: Option<String>,
    /// The details, unless they were erased.
    pub payload: Option<Value>,
    /// Covers this event and all before it.
    pub hash: String,
}

impl Event {
    /// The kinds that the gate itself writes.
    pub const KINDS: [&str; 9] =
        ["call", "intent", "approval", "context", "undo", "recovery", "kill", "erase", "prune"];
}

/// Which events to read. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only this run.
    pub run: Option<String>,
    /// Only these kinds, unless it is empty.
    pub kinds: Vec<String>,
    /// Only this role.
    pub role: Option<String>,
    /// Only tools that match this pattern, in which `*` stands for any text.
    pub tool: Option<String>,
    /// Only this status.
    pub status: Option<String>,
    /// Only from this time on.
    pub since: Option<Timestamp>,
    /// Only after this event.
    pub after: i64,
}

impl Filter {
    /// The events of these kinds in one run.
    pub fn of_run(run: &str, kinds: &[&str]) -> Self {
        Self { run: Some(run.into()), kinds: kinds.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    fn clause(&self, after: i64) -> (String, Vec<Sql>) {
        let texts =
            [("run =", &self.run), ("role =", &self.role), ("tool GLOB", &self.tool), ("status =", &self.status)];
        let texts = texts.into_iter().filter_map(|(test, text)| Some((test, Sql::from(text.clone()?))));
        let since = self.since.map(|since| ("time >=", since.as_microsecond().into()));
        let (tests, mut values): (Vec<_>, Vec<_>) =
            [("seq >", after.into())].into_iter().chain(texts).chain(since).unzip();
        let mut clause = format!("{} ?", tests.join(" ? AND "));
        if !self.kinds.is_empty() {
            clause += &format!(" AND kind IN ({})", vec!["?"; self.kinds.len()].join(", "));
            values.extend(self.kinds.iter().cloned().map(Sql::from));
        }
        (clause, values)
    }
}

impl Ledger {
    /// Gives each matching event to `visit`, oldest first, in constant memory.
    ///
    /// # Errors
    /// The ledger cannot be read, or `visit` fails.
    pub fn for_each<E: From<LedgerError>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut after = filter.after;
        loop {
            let (clause, values) = filter.clause(after);

            let batch: Vec<Event> = self.read(|connection| {
                let mut query = connection.prepare_cached(&format!(
                    "SELECT {COLUMNS} FROM events WHERE {clause} ORDER BY seq LIMIT {BATCH}"
                ))?;
                query.query_and_then(params_from_iter(values), event)?.collect::<Result<_, LedgerError>>()
            })?;
            let is_last = batch.len() < BATCH;
            after = batch.last().map_or(after, |event| event.seq);
            batch.into_iter().try_for_each(&mut visit)?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// The event with this number, unless it has been pruned.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn event(&self, seq: i64) -> Result<Option<Event>, LedgerError> {
        self.read(|connection| {
            let mut query = connection.prepare_cached(&format!("SELECT {COLUMNS} FROM events WHERE seq = ?"))?;
            query.query_and_then([seq], event)?.next().transpose()
        })
    }

    /// The value of [`Filter::after`] that leaves the last `count` matching events.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn before_last(&self, filter: &Filter, count: u32) -> Result<i64, LedgerError> {
        let (clause, values) = filter.clause(filter.after);
        let sql = format!(
            "SELECT coalesce((SELECT seq FROM events WHERE {clause} ORDER BY seq DESC LIMIT 1 OFFSET {count}), 0)"
        );
        self.read(|connection| Ok(connection.query_row(&sql, params_from_iter(values), |row| row.get(0))?))
    }
}

fn event(row: &Row<'_>) -> Result<Event, LedgerError> {
    Ok(Event {
        seq: row.get(0)?,
        time: timestamp(row.get(1)?),
        kind: row.get(2)?,
        run: row.get(3)?,
        role: row.get(4)?,
        tool: row.get(5)?,
        status: row.get(6)?,
        reason: row.get(7)?,
        // A tool's output may be nested as deeply as the parser allows, and its record is one level more.
        payload: row
            .get::<_, Option<String>>(8)?
            .map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text))),
        hash: hex::encode(row.get::<_, Vec<u8>>(9)?),
    })
}
