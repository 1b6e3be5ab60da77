//! `cofferdam mcp`.

use std::io::IsTerminal;

use cofferdam_internal_gate::Status;

use super::{Result, catch_interrupts, failure, usage};
use crate::args::{Common, Session};
use crate::terminal;

pub(super) async fn run(common: &Common, session: Session) -> Result {
    if common.json {
        return Err(usage("--json has no meaning for `mcp`, whose output is the protocol"));
    }
    let (gate, run) = common.session(session, None)?;

    if std::io::stdin().is_terminal() {
        terminal::note("Waiting for an MCP client on stdin. This command belongs in the client's config.");
    }
    let (loader, caller) = (gate.clone(), run.clone());
    // Plugins load while the client shakes hands. A call waits only for its own.
    tokio::spawn(async move {
        match loader.tools(&caller).await {
            Ok(listing) => listing.problems.iter().for_each(|problem| terminal::warn(problem)),
            Err(refused) => {
                terminal::warn(&format!("every call will be refused: {}", refused.message.unwrap_or_default()))
            }
        }
    });
    // On a worker, so that a request and its call need not change threads.
    let served = tokio::spawn(cofferdam_internal_server::serve_stdio(gate, run, catch_interrupts())).await;
    served.map_err(|error| failure("internal", error))?.map_err(|why| failure("protocol", why))?;
    Ok(Status::Ok)
}
