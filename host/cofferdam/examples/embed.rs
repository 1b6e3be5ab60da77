//! Lists a workspace's tools and calls one, asking on stdin if the call needs approval.
//!
//! ```sh
//! cargo run -p cofferdam --example embed -- cofferdam.toml files_read '{"path": "docs/a.md"}'
//! ```

use std::error::Error;
use std::io;
use std::process::ExitCode;

use cofferdam::{Caller, Host, Status};

/// Who decides, for the ledger.
const ACTOR: &str = "embed";

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [config, tool, arguments] = args.as_slice() else { return Err("usage: embed CONFIG TOOL JSON".into()) };

    let host = Host::open(config)?;
    let run = host.run(Caller::new())?;
    for offered in run.tools().await? {
        eprintln!("offered: {}", offered.name());
    }

    let mut outcome = run.call(tool, serde_json::from_str(arguments)?).await;
    // An approved call can be held again, for a reason that the first prompt did not show.
    while let (Status::Pending, Some(id)) = (outcome.status(), outcome.approval().map(str::to_owned)) {
        eprint!("{}\nApprove? [y/N] ", host.approval_prompt(&id)?);
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?;
        outcome = match answer.as_deref().map(str::trim) {
            Some("y") => host.approve(&id, ACTOR, None).await,
            Some(_) => host.deny(&id, ACTOR, None).await,
            // With nobody to ask, it waits for `cofferdam approvals`.
            None => break,
        };
    }

    if outcome.status() != Status::Ok {
        // A message can quote a plugin, so its control characters are escaped.
        eprintln!("{:?}: {}", outcome.status(), outcome.message().unwrap_or_default().escape_debug());
        return Ok(ExitCode::FAILURE);
    }
    println!("{}", outcome.output());
    Ok(ExitCode::SUCCESS)
}
