//! Format 2: a run's facts are tables, large values are stored apart, and an approval waives codes where it waived
//! sentences. No event changes.

use std::collections::BTreeMap;

use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Footprint, NOT_A_HOST, Side, Trace};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::define;
use crate::ledger::facts::{FORGOTTEN_ORIGIN, NewFacts};
use crate::ledger::query::{BATCH, IS_OF_EFFECTS};
use crate::ledger::{Connection, LedgerError, params, timestamp};

/// A process of the earlier release that is still running would append events and no facts. It gives no value for the
/// new column of `events`, so it can append nothing.
const TABLES: &str = "
    ALTER TABLE events ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
    CREATE TABLE run_calls (run TEXT, tool TEXT, calls INTEGER NOT NULL, PRIMARY KEY (run, tool)) WITHOUT ROWID;
    CREATE TABLE run_labels (
        run TEXT, label TEXT, seq INTEGER NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (run, label)
    ) WITHOUT ROWID;
    CREATE TABLE run_traces (
        run TEXT, seq INTEGER, time INTEGER NOT NULL, call INTEGER NOT NULL, result INTEGER NOT NULL, changed INTEGER NOT NULL,
        PRIMARY KEY (run, seq)
    ) WITHOUT ROWID;
    CREATE TABLE run_files (run TEXT, file INTEGER, version TEXT NOT NULL, PRIMARY KEY (run, file)) WITHOUT ROWID;
    CREATE TABLE run_vouchers (
        run TEXT, id INTEGER, shelf INTEGER NOT NULL, total INTEGER NOT NULL, hashes BLOB NOT NULL, PRIMARY KEY (run, id)
    );
    CREATE INDEX run_vouchers_by_shelf ON run_vouchers (run, shelf, total);
    CREATE TABLE private_files (hash INTEGER PRIMARY KEY, name TEXT, run TEXT, seq INTEGER NOT NULL);
    CREATE INDEX private_files_by_seq ON private_files (seq);
    CREATE INDEX private_files_by_run ON private_files (run);
    CREATE TABLE hash_key (secret BLOB NOT NULL);
    CREATE TABLE blobs (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE event_blobs (seq INTEGER, digest BLOB, PRIMARY KEY (seq, digest)) WITHOUT ROWID;
    CREATE INDEX event_blobs_by_digest ON event_blobs (digest);
";

pub(super) fn apply(connection: &Connection) -> Result<(), LedgerError> {
    define(connection, TABLES)?;
    connection.batch(&format!("CREATE INDEX events_of_effects ON events (kind, run, seq) WHERE {IS_OF_EFFECTS}"))?;
    connection.execute("INSERT INTO hash_key VALUES (?1)", params![uuid::Uuid::new_v4().into_bytes()])?;
    if connection.is_postgres() {
        connection.batch("ALTER TABLE events ALTER COLUMN format DROP DEFAULT")?;
    } else {
        connection.batch("ALTER TABLE admissions ADD COLUMN calls INTEGER NOT NULL DEFAULT 1")?;
    }
    // Format 1 did not keep which label a pruned event had given.
    for row in connection.rows("SELECT run FROM labelled_runs WHERE run IS NOT NULL", &[])? {
        add_every_label(connection, &row.get::<String>(0)?)?;
    }
    connection.batch("DROP TABLE labelled_runs")?;
    gather_facts(connection)?;
    recode_approvals(connection)
}

#[derive(Deserialize)]
struct Payload {
    ran: Option<Ran>,
    /// Of a context file.
    path: Option<String>,
    #[serde(default)]
    effects: Effects,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Effects {
    read: Vec<String>,
    changes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Ran {
    private: Option<String>,
    untrusted: Option<String>,
    trace: Option<StoredTrace>,
    #[serde(default)]
    uncounted: bool,
}

#[derive(Deserialize)]
struct StoredTrace {
    call: String,
    result: String,
    changed: bool,
}

fn gather_facts(connection: &Connection) -> Result<(), LedgerError> {
    let sql = format!(
        "SELECT seq, time, run, tool, payload FROM events
         WHERE seq > ?1 AND kind IN ('call', 'context') AND run IS NOT NULL ORDER BY seq LIMIT {BATCH}"
    );
    let (mut after, mut counts) = (0, BTreeMap::<(String, String), i64>::new());
    loop {
        let rows = connection.rows(&sql, params![after])?;
        for row in &rows {
            after = row.get(0)?;
            let (run, tool): (String, Option<String>) = (row.get(2)?, row.get(3)?);
            let is_counted = match row.text(4)?.and_then(|payload| serde_json::from_str(payload).ok()) {
                Some(Payload { ran: None, .. }) => false,
                Some(Payload { ran: Some(Ran { private, untrusted, trace, uncounted }), path, effects }) => {
                    let time = timestamp(row.get(1)?);
                    let trace = trace.map(|trace| (time, Trace::new(&trace.call, &trace.result, trace.changed)));
                    let (file, has_unlisted_writes) =
                        (effects.read.into_iter().next().or(path), !effects.changes.is_empty());
                    let footprint = Footprint {
                        private,
                        untrusted,
                        file,
                        has_unlisted_writes,
                        trace,
                        uncounted: true,
                        ..Footprint::default()
                    };
                    let tool = tool.as_deref().unwrap_or("its context");
                    connection.add_facts(&[NewFacts { run: &run, seq: after, tool, footprint: &footprint }])?;
                    !uncounted
                }
                // A record that can no longer be read may have been anything.
                None => add_every_label(connection, &run).map(|()| true)?,
            };
            if is_counted && let Some(tool) = tool {
                *counts.entry((run, tool)).or_default() += 1;
            }
        }
        if rows.len() < BATCH {
            return counts.iter().try_for_each(|((run, tool), calls)| connection.add_calls(run, tool, *calls));
        }
    }
}

fn add_every_label(connection: &Connection, run: &str) -> Result<(), LedgerError> {
    connection.add_private_source(run, NOT_A_HOST)?;
    connection.note_unlisted_writes(run)?;
    ["private", "untrusted", "file"].iter().try_for_each(|label| connection.add_label(run, label, 0, FORGOTTEN_ORIGIN))
}

fn recode_approvals(connection: &Connection) -> Result<(), LedgerError> {
    let open = "SELECT id FROM approvals WHERE body IS NOT NULL AND state IN ('pending', 'running')";
    for row in connection.rows(open, &[])? {
        let id: String = row.get(0)?;
        let body = connection.value::<String>("SELECT body FROM approvals WHERE id = ?1", params![id])?;
        // A body that cannot be read could not be approved before either, and must not keep the ledger shut.
        let Some(Ok(Value::Object(mut held))) = body.as_deref().map(serde_json::from_str) else { continue };
        let is_question = held.get("is_question") == Some(&Value::Bool(true));
        let mut items =
            |key: &str| held.remove(key).and_then(|list| Vec::<Value>::deserialize(list).ok()).unwrap_or_default();
        let code = |kind: &Value| {
            if is_question { ApprovalCode::Question } else { code_of(kind.as_str().unwrap_or_default()) }
        };
        let cause = |reason: &Value| ApprovalCause {
            code: code(&reason["kind"]),
            text: reason["text"].as_str().unwrap_or_default().into(),
        };
        let (causes, waived) =
            (Vec::from_iter(items("reasons").iter().map(cause)), Vec::from_iter(items("waived").iter().map(code)));
        held.extend([("causes".into(), json!(causes)), ("waived".into(), json!(waived))]);
        connection
            .execute("UPDATE approvals SET body = ?1 WHERE id = ?2", params![serde_json::to_string(&held)?, id])?;
    }
    Ok(())
}

/// The code for what format 1 knew by this word or sentence.
fn code_of(kind: &str) -> ApprovalCode {
    let between = |start: &str, end: &str| kind.strip_prefix(start)?.strip_suffix(end);
    let personal_data = |side: Side, end: &str| {
        let kinds = Vec::from_iter(between("there is personal data (", end)?.split(", "));
        Some(ApprovalCode::PersonalData { side, kinds: Vec::deserialize(json!(kinds)).ok()? })
    };
    match kind {
        "flow" => ApprovalCode::Flow,
        "obeyed_file" => ApprovalCode::ObeyedFile,
        _ if between("the role `", "` lists it under `ask`").is_some() => ApprovalCode::Role,
        _ => between("the rule `", "` asks for it")
            .map(|rule| ApprovalCode::Rule { rule: rule.into() })
            .or_else(|| personal_data(Side::Arguments, ") in the arguments"))
            .or_else(|| personal_data(Side::Result, ") in the result"))
            .unwrap_or(ApprovalCode::Repeat),
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_internal_policy::PersonalKind::{Card, Email};

    use super::*;

    #[test]
    fn each_sentence_that_format_1_waived_has_its_code() {
        for (kind, code) in [
            ("flow", ApprovalCode::Flow),
            ("the role `clerk` lists it under `ask`", ApprovalCode::Role),
            ("the rule `args.a > `b`` asks for it", ApprovalCode::Rule { rule: "args.a > `b`".into() }),
            (
                "there is personal data (email) in the arguments",
                ApprovalCode::PersonalData { side: Side::Arguments, kinds: vec![Email] },
            ),
            (
                "there is personal data (email, card) in the result",
                ApprovalCode::PersonalData { side: Side::Result, kinds: vec![Email, Card] },
            ),
            ("this may repeat a call: an earlier attempt sent POST https://a.test/", ApprovalCode::Repeat),
        ] {
            assert_eq!(code_of(kind), code, "{kind}");
        }
    }
}
