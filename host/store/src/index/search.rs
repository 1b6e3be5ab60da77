//! Finding runs and calls. Each search does a bounded amount of work, and says where to go on.

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Result, params_from_iter};

use super::rows::{IndexedCall, IndexedRun};
use super::{Index, of_index, terms};
use crate::ledger::LedgerError;

/// A search starts from the runs of its rarest term, if that has fewer rows than this.
const RARE: i64 = 5000;
/// Otherwise it looks at this many runs, the newest first.
const MAX_EXAMINED: i64 = 25_000;
const MAX_WORDS: usize = 12;
/// Sorts after every term that starts with the text before it.
const AFTER_ALL: char = char::MAX;

/// Which runs to find: those that fit all that is given.
#[derive(Clone, Debug, Default)]
pub struct RunSearch {
    /// Each word of it starts a word of the run's id, task, input, tools, arguments or messages.
    pub text: Option<String>,
    /// It changed this path, or one below it.
    pub path: Option<String>,
    /// It called this tool. A `*` at the end stands for any text.
    pub tool: Option<String>,
    /// It, or one of its calls, ended so. `failed` stands for any failure or refusal.
    pub status: Option<String>,
    /// It has an event in this role.
    pub role: Option<String>,
    /// This agent or token was at work in it.
    pub agent: Option<String>,
    /// It has an event from this time on.
    pub since: Option<Timestamp>,
    /// It began before this time.
    pub until: Option<Timestamp>,
    /// It is one of these.
    pub among: Option<Vec<String>>,
    /// It is a trial of this eval. With none, trials that have ended are left out.
    pub eval: Option<String>,
    /// Its newest event comes before this one.
    pub before: Option<i64>,
}

/// One page of runs, the last at work first.
pub struct FoundRuns {
    /// A search may stop before its page is full.
    pub runs: Vec<IndexedRun>,
    /// The `before` of the next page, unless there is sure to be none.
    pub next: Option<i64>,
}

/// Which calls to find: the failed ones, or else those that have sent a request.
#[derive(Clone, Debug, Default)]
pub struct CallSearch {
    /// Finds the calls that have sent a request, whether or not they failed.
    pub has_sent: bool,
    /// Only this run's, and those of its trials.
    pub run: Option<String>,
    /// Only this tool's.
    pub tool: Option<String>,
    /// Only with this reason.
    pub reason: Option<String>,
    /// Only from this time on.
    pub since: Option<Timestamp>,
    /// Only before this event.
    pub before: Option<i64>,
}

/// The tests of a `WHERE`, with their values.
#[derive(Default)]
struct Conditions {
    tests: Vec<String>,
    values: Vec<Value>,
}

impl Conditions {
    /// Each `?` in the test stands for the value. With no value there is no test.
    fn add(&mut self, test: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.values.push(value.into());
            self.tests.push(test.replace('?', &format!("?{}", self.values.len())));
        }
    }
}

fn starts_so() -> String {
    format!("term >= ? AND term < ? || char({})", u32::from(AFTER_ALL))
}

impl RunSearch {
    fn terms(&self) -> Vec<String> {
        let named = [
            self.path.as_deref().map(|path| if path == "." { "c".into() } else { terms::changed(path) }),
            self.tool.as_deref().map(terms::tool),
            self.status.as_deref().map(terms::status),
            self.role.as_deref().map(terms::role),
            self.agent.as_deref().map(terms::agent),
        ];
        let words = self.text.iter().flat_map(|text| terms::of_search(text)).take(MAX_WORDS);
        named.into_iter().flatten().chain(words).collect()
    }
}

impl Index {
    /// One run, unless the index has none of its events.
    ///
    /// # Errors
    /// The index cannot be read.
    pub fn run(&self, run: &str) -> std::result::Result<Option<IndexedRun>, LedgerError> {
        of_index(
            self.db
                .query_row("SELECT state FROM runs WHERE name = ?1", [run], |row| IndexedRun::read(row, 0))
                .optional(),
        )
    }

    /// Up to `count` runs.
    ///
    /// # Errors
    /// The index cannot be read.
    pub fn runs(&self, search: &RunSearch, count: usize) -> std::result::Result<FoundRuns, LedgerError> {
        let until = search.since.map(|since| self.ledger.last_before(since)).transpose()?.unwrap_or(0);
        of_index(self.find_runs(search, until, count))
    }

    /// `oldest` is an event at or before which no run that fits has its newest.
    fn find_runs(&self, search: &RunSearch, oldest: i64, count: usize) -> Result<FoundRuns> {
        let sql =
            format!("SELECT count(*) FROM (SELECT 1 FROM terms WHERE {} LIMIT {RARE})", starts_so().replace('?', "?1"));
        let mut terms = Vec::new();
        for term in search.terms() {
            terms.push((self.db.prepare_cached(&sql)?.query_row([&term], |row| row.get::<_, i64>(0))?, term));
        }
        terms.sort();
        let (before, mut conditions) = (search.before.unwrap_or(i64::MAX), Conditions::default());
        let rarest = terms.first().filter(|(rows, _)| *rows < RARE).map(|(_, term)| term.clone());
        let is_narrow = rarest.is_some() || search.among.is_some();
        // With no term to look up, a run is judged in the index of the table alone, which is fast enough for all of them.
        let floor = if is_narrow || terms.is_empty() { None } else { self.floor(search, before)? };
        let floor = floor.filter(|floor| *floor > oldest);
        conditions.add(&format!("id IN (SELECT run FROM terms WHERE {})", starts_so()), rarest);
        let among = search.among.as_ref().map(|runs| serde_json::json!(runs).to_string());
        conditions.add("name IN (SELECT value FROM json_each(?))", among);
        // A `+` keeps the order of all runs from being used where a few are looked up.
        let plus = if is_narrow { "+" } else { "" };
        conditions.add(&format!("{plus}eval IS ?"), Some(search.eval.clone()));
        conditions.add("last < ?", Some(before));
        conditions.add("last >= ?", Some(floor.unwrap_or(oldest + 1)));
        conditions.add("began < ?", search.until.map(Timestamp::as_microsecond));
        for (_, term) in terms {
            conditions.add(&format!("(SELECT 1 FROM terms WHERE run = id AND {} LIMIT 1)", starts_so()), Some(term));
        }
        let sql = format!(
            "SELECT state FROM runs WHERE {} ORDER BY last DESC LIMIT {}",
            conditions.tests.join(" AND "),
            count + 1
        );
        let mut find = self.db.prepare(&sql)?;
        let mut runs: Vec<_> = find
            .query_map(params_from_iter(conditions.values), |row| IndexedRun::read(row, 0))?
            .collect::<Result<_>>()?;
        let next = runs.drain(count.min(runs.len())..).next().map(|first_left| first_left.last_event + 1);
        Ok(FoundRuns { runs, next: next.or(floor) })
    }

    /// The newest event of the last run that one search may look at, unless there are no more than that.
    fn floor(&self, search: &RunSearch, before: i64) -> Result<Option<i64>> {
        let sql =
            "SELECT last FROM runs WHERE eval IS ?1 AND last < ?2 AND began < ?3 ORDER BY last DESC LIMIT 1 OFFSET ?4";
        let until = search.until.map_or(i64::MAX, Timestamp::as_microsecond);
        self.db.query_row(sql, (&search.eval, before, until, MAX_EXAMINED), |row| row.get(0)).optional()
    }

    /// The calls of up to `count` events, the newest first.
    ///
    /// # Errors
    /// The index cannot be read.
    pub fn calls(&self, search: &CallSearch, count: usize) -> std::result::Result<Vec<IndexedCall>, LedgerError> {
        let has_trials =
            search.run.as_deref().map(|run| self.run(run)).transpose()?.flatten().is_some_and(|run| run.trials > 0);
        let mut conditions = Conditions::default();
        conditions.tests.push(if search.has_sent { "sent" } else { "failed" }.into());
        let of_run = match has_trials {
            true => "run IN (SELECT id FROM runs WHERE name = ? OR eval = ?)",
            false => "run = (SELECT id FROM runs WHERE name = ?)",
        };
        conditions.add(of_run, search.run.clone());
        conditions.add("tool = ?", search.tool.clone());
        conditions.add("reason = ?", search.reason.clone());
        conditions.add("seq > ?", search.since.map(|since| self.ledger.last_before(since)).transpose()?);
        conditions.add("seq < ?", search.before);
        let by = match search {
            CallSearch { has_sent: true, .. } => "sending_calls",
            CallSearch { run: Some(_), .. } => "failed_calls_by_run",
            CallSearch { tool: Some(_), .. } => "failed_calls_by_tool",
            CallSearch { reason: Some(_), .. } => "failed_calls_by_reason",
            _ => "failed_calls",
        };
        let (columns, tests) = (IndexedCall::COLUMNS, conditions.tests.join(" AND "));
        let sql = format!("SELECT {columns} FROM calls INDEXED BY {by} WHERE {tests} ORDER BY seq DESC");
        let find = || {
            let (mut query, mut calls, mut events) = (self.db.prepare(&sql)?, Vec::<IndexedCall>::new(), 0);
            for call in query.query_map(params_from_iter(&conditions.values), IndexedCall::read)? {
                let call = call?;
                events += usize::from(calls.last().is_none_or(|last| last.seq != call.seq));
                if events > count {
                    break;
                }
                calls.push(call);
            }
            Ok(calls)
        };
        of_index(find())
    }
}
