//! Reading events.

use jiff::Timestamp;
use rusqlite::types::Value as Sql;
use rusqlite::{Row, params_from_iter};
use serde::Serialize;
use serde_json::Value;

use super::{Ledger, LedgerError, timestamp};

/// Events are read in batches, so that a slow reader never holds the database.
const BATCH: usize = 64;

/// One record of the ledger.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// Counts from 1, with no gaps.
    pub seq: i64,
    /// When it was written.
    pub time: Timestamp,
    /// `call`, `intent`, `approval`, `undo`, `recovery`, `kill`, `erase` or `prune`.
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

/// Which events to read. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only this run.
    pub run: Option<String>,
    /// Only this kind.
    pub kind: Option<String>,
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
    fn clause(&self, after: i64) -> (String, Vec<Sql>) {
        let texts = [
            ("run =", &self.run),
            ("kind =", &self.kind),
            ("role =", &self.role),
            ("tool GLOB", &self.tool),
            ("status =", &self.status),
        ];
        let texts = texts.into_iter().filter_map(|(test, text)| Some((test, Sql::from(text.clone()?))));
        let since = self.since.map(|since| ("time >=", since.as_microsecond().into()));
        let (tests, values): (Vec<_>, _) = [("seq >", after.into())].into_iter().chain(texts).chain(since).unzip();
        (format!("{} ?", tests.join(" ? AND ")), values)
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
            let columns = "seq, time, kind, run, role, tool, status, reason, payload, hash";
            let batch: Vec<Event> = self.read(|connection| {
                let mut query = connection.prepare_cached(&format!(
                    "SELECT {columns} FROM events WHERE {clause} ORDER BY seq LIMIT {BATCH}"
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
