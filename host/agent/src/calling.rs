//! Starting a call, for agents and flows alike.

use std::sync::Arc;
use std::task::Poll;

use cofferdam_internal_gate::{Gate, Outcome, Request, Run};
use cofferdam_internal_policy::{Reason, Status};
use tokio::task::JoinHandle;
use tracing::{Instrument, Span};

pub(crate) enum Started {
    Ended(Box<Outcome>),
    InFlight(JoinHandle<Outcome>),
}

/// Passes the gate's checks before it returns, so calls draw on budgets in the order in which they are started. A quick
/// call that is alone has ended by then, and never changes threads.
pub(crate) async fn start(gate: &Arc<Gate>, run: &Arc<Run>, request: Request, span: &Span) -> Started {
    let (gate, run) = (gate.clone(), run.clone());
    let mut call = Box::pin(async move { gate.call(&run, request).await }.instrument(span.clone()));
    match std::future::poll_fn(|context| Poll::Ready(call.as_mut().poll(context))).await {
        Poll::Ready(outcome) => Started::Ended(outcome.into()),
        Poll::Pending => Started::InFlight(tokio::spawn(call)),
    }
}

impl Started {
    pub(crate) async fn outcome(self) -> Outcome {
        match self {
            Self::Ended(outcome) => *outcome,
            Self::InFlight(call) => {
                call.await.unwrap_or_else(|error| Outcome::new(Status::Error, Reason::Internal, error.to_string()))
            }
        }
    }
}

/// The effect that a call may have had although it did not succeed. A request that got a status of 4xx has had none.
pub(crate) fn doubt_of(outcome: &Outcome) -> Option<String> {
    let effects = Some(&outcome.effects).filter(|_| outcome.status != Status::Ok)?;
    match effects.changing_requests().find(|request| !matches!(request.status, Some(400..500))) {
        Some(sent) => {
            Some(format!("an earlier attempt sent {} {}, which may have taken effect", sent.method, sent.url))
        }
        None if effects.unstaged && (effects.unobserved || effects.requests.is_empty()) => {
            Some("an earlier attempt reached its server, and may have taken effect".into())
        }
        None => None,
    }
}

/// Why a person has to approve another attempt.
pub(crate) fn repeat_warning(doubt: String) -> String {
    format!("this may repeat a call: {doubt}")
}
