//! Reading events.

use cofferdam_internal_text::parse_duration;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::types::Value as Sql;
use serde::Serialize;
use serde_json::Value;

use super::payload::{MARK, PayloadReader};
use super::{Connection, Ledger, LedgerError, Param, Row, params, timestamp};

/// Events are read in batches, so that a slow reader never holds the database.
pub(super) const BATCH: usize = 64;
/// The condition of the index `events_of_effects`. Calls that only read have no such event, and so never pay for it.
pub(super) const IS_OF_EFFECTS: &str = "kind IN ('approval', 'intent', 'kill', 'undo')";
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
    pub const KINDS: [&str; 13] = [
        "call", "intent", "approval", "context", "vouch", "mandate", "label", "undo", "recovery", "kill", "token",
        "erase", "prune",
    ];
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
    /// Only these reasons, unless it is empty.
    pub reasons: Vec<String>,
    /// Only with this text in the JSON of a small field of the payload. Any payload with a large field passes too.
    pub mentioning: Option<String>,
    /// Only with this text in the JSON of a small field of the payload.
    pub holding: Option<String>,
    /// Only from this time on.
    pub since: Option<Timestamp>,
    /// Only after this event.
    pub after: i64,
    /// Only up to this event.
    pub through: Option<i64>,
}

impl Filter {
    /// The events of these kinds in one run.
    pub fn of_run(run: &str, kinds: &[&str]) -> Self {
        Self { run: Some(run.into()), kinds: kinds.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    /// The rows of `SELECT columns` that match after event `after`, with `rest` as the end of the statement.
    fn select(&self, connection: &Connection, columns: &str, after: i64, rest: &str) -> Result<Vec<Row>, LedgerError> {
        let pattern = match connection.is_postgres() {
            true => {
                ("tool ~", self.tool.as_ref().map(|tool| format!("^{}$", regex::escape(tool).replace(r"\*", ".*"))))
            }
            false => ("tool GLOB", self.tool.as_ref().map(|tool| tool.replace('[', "[[]").replace('?', "[?]"))),
        };
        let texts = [("run =", &self.run), ("role =", &self.role), (pattern.0, &pattern.1), ("status =", &self.status)];
        let numbers =
            [("seq >", Some(after)), ("seq <=", self.through), ("time >=", self.since.map(Timestamp::as_microsecond))];
        let mut values = Vec::new();
        let mut mark = |value: Sql| {
            values.push(value);
            format!("?{}", values.len())
        };
        let texts = texts.into_iter().filter_map(|(test, text)| Some((test, Sql::from(text.clone()?))));
        let numbers = numbers.into_iter().filter_map(|(test, number)| Some((test, Sql::from(number?))));
        let mut tests: Vec<_> = numbers.chain(texts).map(|(test, value)| format!("{test} {}", mark(value))).collect();
        for (column, texts) in [("kind", &self.kinds), ("reason", &self.reasons)] {
            let marks: Vec<_> = texts.iter().map(|text| mark(text.clone().into())).collect();
            tests.extend((!marks.is_empty()).then(|| format!("{column} IN ({})", marks.join(", "))));
        }
        let find = if connection.is_postgres() { "strpos" } else { "instr" };
        let mut has = |text: &str| format!("{find}(payload, {}) > 0", mark(text.to_owned().into()));
        tests.extend(self.holding.as_deref().map(&mut has));
        tests.extend(self.mentioning.as_deref().map(|text| format!("({} OR {})", has(text), has(&MARK.to_string()))));
        // SQLite uses a partial index only for a query that repeats its condition.
        if !self.kinds.is_empty() && self.kinds.iter().all(|kind| IS_OF_EFFECTS.contains(&format!("'{kind}'"))) {
            tests.push(IS_OF_EFFECTS.into());
        }
        let params: Vec<&dyn Param> = values.iter().map(|value| value as _).collect();
        connection.rows(&format!("SELECT {columns} FROM events WHERE {} {rest}", tests.join(" AND ")), &params)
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
        let (mut after, mut reader) = (filter.after, PayloadReader::default());
        loop {
            let rows = self.rows(filter, after, BATCH)?;
            for row in &rows {
                after = row.get(0)?;
                visit(self.event_of(row, &mut reader)?)?;
            }
            if rows.len() < BATCH {
                return Ok(());
            }
        }
    }

    /// The first `count` matching events.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn first(&self, filter: &Filter, count: usize) -> Result<Vec<Event>, LedgerError> {
        let mut reader = PayloadReader::default();
        self.rows(filter, filter.after, count)?.iter().map(|row| self.event_of(row, &mut reader)).collect()
    }

    fn rows(&self, filter: &Filter, after: i64, count: usize) -> Result<Vec<Row>, LedgerError> {
        self.read(|connection| filter.select(connection, COLUMNS, after, &format!("ORDER BY seq LIMIT {count}")))
    }

    /// A payload whose blob has gone since its row was read has been erased meanwhile.
    fn event_of(&self, row: &Row, reader: &mut PayloadReader) -> Result<Event, LedgerError> {
        match row.text(8)? {
            Some(stored) if PayloadReader::needs_blobs(stored) => {
                event(row, self.read(|connection| reader.whole(connection, stored))?.as_deref())
            }
            payload => event(row, payload),
        }
    }

    /// The event with this number, unless it has been pruned.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn event(&self, seq: i64) -> Result<Option<Event>, LedgerError> {
        let sql = format!("SELECT {COLUMNS} FROM events WHERE seq = ?1");
        let row = self.read(|connection| connection.row(&sql, params![seq]))?;
        row.map(|row| self.event_of(&row, &mut PayloadReader::default())).transpose()
    }

    /// The value of [`Filter::after`] that leaves the last `count` matching events.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn before_last(&self, filter: &Filter, count: u32) -> Result<i64, LedgerError> {
        let rest = format!("ORDER BY seq DESC LIMIT 1 OFFSET {count}");
        let found = self.read(|connection| filter.select(connection, "seq", filter.after, &rest))?;
        found.first().map_or(Ok(0), |row| row.get(0))
    }

    /// The number of the matching event that comes after the first `count`, if there is one.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn after_first(&self, filter: &Filter, count: u32) -> Result<Option<i64>, LedgerError> {
        let rest = format!("ORDER BY seq LIMIT 1 OFFSET {count}");
        let found = self.read(|connection| filter.select(connection, "seq", filter.after, &rest))?;
        found.first().map(|row| row.get(0)).transpose()
    }

    /// The number of the newest event.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn newest(&self) -> Result<i64, LedgerError> {
        Ok(self.head()?.0)
    }

    /// [`Event::hash`] of one event, unless there is none with that number.
    pub(crate) fn hash_of(&self, seq: i64) -> Result<Option<String>, LedgerError> {
        let hash = self.read(|connection| connection.value("SELECT hash FROM events WHERE seq = ?1", params![seq]))?;
        Ok(hash.map(hex::encode::<Vec<u8>>))
    }
}

fn event(row: &Row, payload: Option<&str>) -> Result<Event, LedgerError> {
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
        payload: payload.map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into())),
        hash: hex::encode(row.get::<Vec<u8>>(9)?),
    })
}

/// What [`parse_moment`] takes.
pub const MOMENT_FORMS: &str =
    "write an age such as 2h, a date such as 2026-12-31, or a time such as 2026-12-31T09:00:00Z";

/// A time as a person gives it to a filter. One with no offset is in UTC, as the ledger's times are shown.
pub fn parse_moment(text: &str) -> Option<Timestamp> {
    let age = || Timestamp::now().checked_sub(parse_duration(text)?).ok();
    let in_utc = || TimeZone::UTC.to_timestamp(text.trim_end_matches(" UTC").parse().ok()?).ok();
    age().or_else(|| text.parse().ok()).or_else(in_utc)
}
