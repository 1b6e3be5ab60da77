//! The facts of each run, which verdicts on its later calls rest on. They change in the transaction of the event that
//! adds to them, so reading them costs the same however long the run is.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_grant::{FileId, FileVersion};
use cofferdam_internal_policy::{Footprint, MAX_TRACES, NOT_A_HOST, NeededFacts, RunFacts, Trace, Vouchers};
use rusqlite::types::Value;

use super::{Connection, Ledger, LedgerError, Param, params, timestamp};

/// Takes the place of a label's origin once the event that gave it has lost its payload.
pub(super) const FORGOTTEN_ORIGIN: &str = "it read something that the ledger no longer shows";
/// A run's old traces are removed each time that its count of a tool passes a multiple of this.
const CALLS_PER_TRIM: i64 = 128;
/// How many files one statement names.
const FILES_PER_STATEMENT: usize = 200;

/// What the event `seq`, which is about `tool`, adds to the facts of its run.
pub(crate) struct NewFacts<'a> {
    pub(crate) run: &'a str,
    pub(crate) seq: i64,
    pub(crate) tool: &'a str,
    pub(crate) footprint: &'a Footprint,
}

/// What a process has read of one run's facts.
#[derive(Default)]
pub struct KnownFacts {
    /// As they were at the last refresh.
    pub facts: RunFacts,
    /// The event of the newest trace in `facts`.
    last_trace: i64,
    /// The id of the newest batch of vouchers in `facts`. It is absent until they have their key.
    last_batch: Option<i64>,
}

impl KnownFacts {
    /// Drops the vouchers, since their hashes mean nothing in another ledger.
    pub fn forget_vouchers(&mut self) {
        self.last_batch = None;
    }

    pub(crate) fn refresh(
        &mut self,
        connection: &Connection,
        run: &str,
        needed: NeededFacts,
    ) -> Result<(), LedgerError> {
        let facts = &mut self.facts;
        if needed.counts {
            let rows = connection.rows("SELECT tool, calls FROM run_calls WHERE run = ?1", params![run])?;
            let counts = rows.iter().map(|row| Ok((row.get(0)?, row.get::<i64>(1)?.unsigned_abs())));
            facts.counts = counts.collect::<Result<_, LedgerError>>()?;
        }
        if needed.labels {
            for row in connection.rows("SELECT label, origin FROM run_labels WHERE run = ?1", params![run])? {
                take_label(facts, &row.get::<String>(0)?, row.get(1)?);
            }
        }
        if needed.vouchers {
            if self.last_batch.is_none() {
                facts.vouchers = Vouchers::new(connection.hash_key()?.for_run(run));
            }
            self.last_batch = Some(connection.read_vouchers(run, self.last_batch.unwrap_or(0), &mut facts.vouchers)?);
        }
        if needed.traces {
            let sql =
                "SELECT seq, time, call, result, changed FROM run_traces WHERE run = ?1 AND seq > ?2 ORDER BY seq";
            for row in connection.rows(sql, params![run, self.last_trace])? {
                let trace = Trace {
                    call: row.get::<i64>(2)?.cast_unsigned(),
                    result: row.get::<i64>(3)?.cast_unsigned(),
                    changed: row.get(4)?,
                };
                facts.traces.push_back((timestamp(row.get(1)?), trace));
                self.last_trace = row.get(0)?;
            }
            facts.traces.drain(..facts.traces.len().saturating_sub(MAX_TRACES));
        }
        Ok(())
    }
}

/// Where a run got one of its labels.
pub struct LabelOrigin {
    /// `private` or `untrusted`.
    pub label: String,
    /// The event that gave it, or 0 if that is not known.
    pub seq: i64,
    /// What was read, in words.
    pub origin: String,
}

impl Ledger {
    /// The labels of a run.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn label_origins(&self, run: &str) -> Result<Vec<LabelOrigin>, LedgerError> {
        let sql = "SELECT label, seq, origin FROM run_labels WHERE run = ?1 AND label IN ('private', 'untrusted') ORDER BY seq";
        let rows = self.read(|connection| connection.rows(sql, params![run]))?;
        rows.iter().map(|row| Ok(LabelOrigin { label: row.get(0)?, seq: row.get(1)?, origin: row.get(2)? })).collect()
    }
}

/// A label's first word says what it is, and any others what it is about.
fn take_label(facts: &mut RunFacts, label: &str, origin: String) {
    match *label.split(' ').collect::<Vec<_>>() {
        ["private"] => facts.private = Some(origin),
        ["file"] => facts.file = Some(origin),
        ["wrote"] => facts.has_unlisted_writes = true,
        ["source", host] => _ = facts.private_sources.insert(host.into()),
        ["mandate", agent, pattern] => _ = facts.mandates.entry(agent.into()).or_default().insert(pattern.into()),
        // A label that cannot be read must not let more through.
        _ => facts.untrusted = Some(origin),
    }
}

impl Connection {
    /// Adds the facts of some events, oldest first, in as few statements as it can.
    pub(crate) fn add_facts(&self, events: &[NewFacts<'_>]) -> Result<(), LedgerError> {
        let (mut counts, mut labelled, mut traces) = (BTreeMap::<_, (i64, bool)>::new(), BTreeSet::new(), Vec::new());
        let (mut scanned, mut seen, mut sources) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        for &NewFacts { run, seq, tool, footprint } in events {
            if !footprint.uncounted {
                let (calls, has_traces) = counts.entry((run, tool)).or_default();
                (*calls, *has_traces) = (*calls + 1, *has_traces || footprint.trace.is_some());
            }
            for (label, source) in
                [("private", &footprint.private), ("untrusted", &footprint.untrusted), ("file", &footprint.file)]
            {
                if let Some(source) = source
                    && labelled.insert((run, label))
                {
                    self.add_label(run, label, seq, &format!("{tool} read {source} (event {seq})"))?;
                }
            }
            let is_from_no_host = footprint.private.is_some() && footprint.private_sources.is_empty();
            for host in
                footprint.private_sources.iter().map(String::as_str).chain(is_from_no_host.then_some(NOT_A_HOST))
            {
                if sources.insert((run, host)) {
                    self.add_private_source(run, host)?;
                }
            }
            if footprint.has_unlisted_writes && labelled.insert((run, "wrote")) {
                self.note_unlisted_writes(run)?;
            }
            self.add_vouchers(run, &footprint.vouchers)?;
            if let Some((time, Trace { call, result, changed })) = footprint.trace {
                let numbers = [seq, time.as_microsecond(), call.cast_signed(), result.cast_signed(), changed.into()];
                traces.extend([run.to_owned().into()].into_iter().chain(numbers.map(Value::from)));
            }
            for version in &footprint.versions.scanned {
                scanned.entry((run, version.file)).or_insert(version);
            }
            seen.extend(footprint.versions.seen.iter().map(|version| ((run, version.file), version)));
        }
        self.insert("run_traces", 6, &traces, "")?;
        for ((run, tool), (calls, has_traces)) in counts {
            self.add_calls(run, tool, calls)?;
            if has_traces {
                self.trim_traces(run, tool, calls)?;
            }
        }
        self.add_versions(scanned, "ON CONFLICT DO NOTHING")?;
        self.add_versions(seen, "ON CONFLICT (run, file) DO UPDATE SET version = excluded.version WHERE run_files.version != excluded.version")
    }

    pub(super) fn add_calls(&self, run: &str, tool: &str, calls: i64) -> Result<(), LedgerError> {
        let sql = "INSERT INTO run_calls VALUES (?1, ?2, ?3)
                   ON CONFLICT (run, tool) DO UPDATE SET calls = run_calls.calls + excluded.calls";
        self.execute(sql, params![run, tool, calls]).map(drop)
    }

    /// A run keeps the first origin of each label.
    pub(super) fn add_label(&self, run: &str, label: &str, seq: i64, origin: &str) -> Result<(), LedgerError> {
        let sql = "INSERT INTO run_labels VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        self.execute(sql, params![run, label, seq, origin]).map(drop)
    }

    /// Only a run with one source is treated apart, so a third is not kept.
    pub(super) fn add_private_source(&self, run: &str, host: &str) -> Result<(), LedgerError> {
        let sql = "SELECT count(*) FROM run_labels WHERE run = ?1 AND label LIKE 'source %'";
        if self.value::<i64>(sql, params![run])? >= Some(2) {
            return Ok(());
        }
        self.add_label(run, &format!("source {host}"), 0, "")
    }

    pub(super) fn note_unlisted_writes(&self, run: &str) -> Result<(), LedgerError> {
        self.add_label(run, "wrote", 0, "")
    }

    /// The empty pattern matches no tool, and makes a mandate of no tools one that exists.
    pub(crate) fn add_mandate(
        &self,
        run: &str,
        seq: i64,
        agent: Option<&str>,
        patterns: &[String],
    ) -> Result<(), LedgerError> {
        let label = |pattern: &str| format!("mandate {} {pattern}", agent.unwrap_or_default());
        patterns
            .iter()
            .map(String::as_str)
            .chain([""])
            .try_for_each(|pattern| self.add_label(run, &label(pattern), seq, ""))
    }

    fn trim_traces(&self, run: &str, tool: &str, added: i64) -> Result<(), LedgerError> {
        let calls =
            self.value::<i64>("SELECT calls FROM run_calls WHERE run = ?1 AND tool = ?2", params![run, tool])?;
        if calls.is_some_and(|calls| calls % CALLS_PER_TRIM < added) {
            let too_old =
                format!("SELECT seq FROM run_traces WHERE run = ?1 ORDER BY seq DESC LIMIT 1 OFFSET {MAX_TRACES}");
            self.execute(&format!("DELETE FROM run_traces WHERE run = ?1 AND seq <= ({too_old})"), params![run])?;
        }
        Ok(())
    }

    /// `if_known` says what to do about a file of which its run has a version already.
    fn add_versions(
        &self,
        versions: BTreeMap<(&str, FileId), &FileVersion>,
        if_known: &str,
    ) -> Result<(), LedgerError> {
        let row = |((run, file), version): ((&str, FileId), &FileVersion)| {
            [Value::from(run.to_owned()), file.cast_signed().into(), version.to_string().into()]
        };
        self.insert("run_files", 3, &Vec::from_iter(versions.into_iter().flat_map(row)), if_known)
    }

    pub(crate) fn seen_versions(&self, run: &str, files: &[FileId]) -> Result<Vec<FileVersion>, LedgerError> {
        let mut versions = Vec::new();
        for chunk in files.chunks(FILES_PER_STATEMENT) {
            let marks = Vec::from_iter((2..chunk.len() + 2).map(|number| format!("?{number}"))).join(", ");
            let sql = format!("SELECT version FROM run_files WHERE run = ?1 AND file IN ({marks})");
            let files = Vec::from_iter(chunk.iter().map(|file| Value::from(file.cast_signed())));
            for row in self.rows(&sql, &with_run(&run, &files))? {
                versions.push(serde_json::from_value(row.text(0)?.into())?);
            }
        }
        Ok(versions)
    }

    /// Adds the counts, labels and versions that `run` has in another ledger.
    pub(crate) fn copy_facts(&self, source: &Self, run: &str) -> Result<(), LedgerError> {
        for row in source.rows("SELECT tool, calls FROM run_calls WHERE run = ?1", params![run])? {
            self.add_calls(run, &row.get::<String>(0)?, row.get(1)?)?;
        }
        for row in source.rows("SELECT label, origin FROM run_labels WHERE run = ?1", params![run])? {
            self.add_label(run, &row.get::<String>(0)?, 0, &row.get::<String>(1)?)?;
        }
        let rows = source.rows("SELECT version FROM run_files WHERE run = ?1", params![run])?;
        let versions = rows.iter().map(|row| Ok(serde_json::from_value(row.text(0)?.into())?));
        let versions: Vec<FileVersion> = versions.collect::<Result<_, LedgerError>>()?;
        self.add_versions(
            versions.iter().map(|version| ((run, version.file), version)).collect(),
            "ON CONFLICT DO NOTHING",
        )
    }

    /// Removes all that came from the payloads up to event `through` from the facts of the runs that the query `runs`
    /// selects. A run keeps its labels and its vouchers, since it may go on, and its files keep their marks.
    pub(super) fn forget_facts(&self, runs: &str, through: i64) -> Result<(), LedgerError> {
        let sql = format!("UPDATE run_labels SET origin = ?2 WHERE run IN ({runs}) AND seq <= ?1");
        self.execute(&sql, params![through, FORGOTTEN_ORIGIN])?;
        self.execute(&format!("DELETE FROM run_traces WHERE run IN ({runs}) AND seq <= ?1"), params![through])?;
        self.execute(
            &format!("UPDATE private_files SET name = NULL WHERE run IN ({runs}) AND seq <= ?1"),
            params![through],
        )?;
        let later = "SELECT 1 FROM events WHERE events.run = forgotten.run AND seq > ?1 AND payload IS NOT NULL";
        let wholly = format!("SELECT run FROM ({runs}) AS forgotten WHERE NOT EXISTS ({later})");
        self.execute(&format!("DELETE FROM run_files WHERE run IN ({wholly})"), params![through]).map(drop)
    }
}

/// The parameters of a statement in which `?1` is the run.
fn with_run<'a>(run: &'a &str, others: &'a [Value]) -> Vec<&'a dyn Param> {
    [run as &dyn Param].into_iter().chain(others.iter().map(|value| value as _)).collect()
}
