//! Kills the binary at a chosen point.

use std::process::Child;

use super::{Workspace, eventually};

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Starts a run, and kills it with SIGKILL once it has done all that comes before event `seq`. A trigger that never
/// ends holds it there.
pub fn kill_before_event(workspace: &Workspace, seq: usize, args: &[&str]) {
    workspace.stdout(&["log"]);
    workspace.sql(&format!(
        "CREATE TRIGGER stall BEFORE INSERT ON events WHEN NEW.seq = {seq} BEGIN
             SELECT (WITH RECURSIVE forever(n) AS (SELECT 1 UNION ALL SELECT n FROM forever) SELECT count(*) FROM forever);
         END"
    ));
    let (run, ledger) =
        (workspace.start(args), rusqlite::Connection::open(workspace.path(".cofferdam/ledger.db")).unwrap());
    ledger.busy_timeout(std::time::Duration::from_millis(50)).unwrap();
    eventually(|| ledger.query_row("SELECT count(*) FROM events", [], |row| row.get(0)) == Ok(seq as i64 - 1));
    eventually(|| ledger.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_err());
    kill(run);
    workspace.sql("DROP TRIGGER stall");
}
