//! Stdio that answers every request before it ends, and that reads no further than it can serve.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::task::{Context, Waker};

use cofferdam_internal_gate::CancellationToken;
use futures::future::maybe_done;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use tokio::task::JoinHandle;

use super::lines::{Line, Lines};
use super::streams::{self, Borrowed, Input, Output};

const MAX_IN_FLIGHT: usize = 4096;
/// Bytes of replies that the client has not read, past which no further request is.
const MAX_BACKLOG: usize = 64 << 20;

/// rmcp gives calls in flight only a few seconds once input ends, so the end is held back until their
/// replies are written.
struct Patient {
    lines: Lines<Input>,
    output: Arc<Output>,
    /// The error for the last line that could not be read, until it is written.
    complaint: Option<JoinHandle<io::Result<()>>>,
    in_flight: HashSet<RequestId>,
    ended: CancellationToken,
}

pub(super) fn stdio(ended: CancellationToken) -> io::Result<(impl Transport<RoleServer>, Borrowed)> {
    let (input, output, borrowed) = streams::open(ended.clone())?;
    Ok((Patient { lines: Lines::new(input), output, complaint: None, in_flight: HashSet::new(), ended }, borrowed))
}

impl Transport<RoleServer> for Patient {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        answered.map(|id| self.in_flight.remove(id));
        let mut sent = Box::pin(maybe_done(self.output.send(&message)));
        // rmcp hands the future to a new task, which the only reply need not wait for.
        if self.in_flight.is_empty() {
            _ = sent.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }
        async move {
            sent.as_mut().await;
            sent.as_mut().take_output().unwrap_or(Ok(()))
        }
    }

    /// `send` needs `self` too, so rmcp drops this future before each reply and then calls it again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.ended.is_cancelled() && self.in_flight.len() < MAX_IN_FLIGHT {
            if let Some(complaint) = &mut self.complaint {
                _ = complaint.await;
                self.complaint = None;
            }
            if self.output.backlog() > MAX_BACKLOG {
                self.output.drained().await;
                continue;
            }
            match self.lines.next().await {
                Some(Line::Message(message)) => {
                    self.note(&message);
                    return Some(message);
                }
                Some(Line::Unreadable(error)) => self.complaint = Some(tokio::spawn(self.output.send(&error))),
                None => self.ended.cancel(),
            }
        }
        if !self.in_flight.is_empty() {
            return std::future::pending().await;
        }
        self.output.drained().await;
        None
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

impl Patient {
    fn note(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                if matches!(request.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)) {
                    self.in_flight.insert(request.id.clone());
                }
            }
            // A cancelled request gets no reply.
            JsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notification.notification {
                    cancelled.params.request_id.as_ref().map(|id| self.in_flight.remove(id));
                }
            }
            _ => {}
        }
    }
}
