//! The checks and the record of the requests of one call.

use std::sync::Arc;

use cofferdam_internal_grant::{Access, Cause, Effects, Egress, Grant, Limit, Outgoing, Refusal, Request, Zone};
use cofferdam_internal_http::{Clients, Prohibited};
use cofferdam_internal_text::describe;
use parking_lot::Mutex;
use url::Url;

use crate::call::{BeforeSend, Failure, Setup};
use crate::error::UpstreamError;

const MAX_REFUSALS: usize = 100;

pub(crate) struct Outbound {
    pub(crate) grant: Arc<Grant>,
    clients: Clients,
    /// `None` outside a call, when nothing may be sent.
    egress: Option<Egress>,
    before_send: Option<BeforeSend>,
    pub(crate) record: Mutex<Record>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) effects: Effects,
    /// A bound that has been passed. It fails the call, whatever the tool makes of the error that it was given.
    pub(crate) passed: Option<Limit>,
    /// Whether the tool may have been given the call.
    pub(crate) was_sent: bool,
    /// Whether an API has said that its reply is one page of more.
    pub(crate) has_next_page: bool,
    transferred: u64,
}

/// A request that may leave.
pub(crate) struct Admitted {
    /// The deepest zone into which its host may resolve.
    pub(crate) zone: Zone,
    /// Its place among the requests of the call.
    place: usize,
}

/// The address for which the resolver has refused a name, if that is the cause of `error`.
pub(crate) fn prohibited(error: &(dyn std::error::Error + 'static)) -> Option<Cause> {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    causes.find_map(|cause| cause.downcast_ref()).map(|Prohibited(address)| Cause::PrivateAddress(address.to_string()))
}

impl Outbound {
    pub(crate) fn new(setup: &Setup, egress: Option<Egress>, before_send: Option<BeforeSend>) -> Arc<Self> {
        let (grant, clients) = (setup.grant.clone(), setup.clients.clone());
        Arc::new(Self { grant, clients, egress, before_send, record: Mutex::default() })
    }

    pub(crate) fn refuse(&self, method: &str, url: &str, cause: Cause) -> Failure {
        let (refusal, refused) =
            (Refusal::new(Access::Http, format!("{method} {url}"), cause), &mut self.record.lock().effects.refused);
        if refused.len() < MAX_REFUSALS && !refused.contains(&refusal) {
            refused.push(refusal.clone());
        }
        Failure::Refused(refusal)
    }

    fn pass(&self, limit: Limit) -> Failure {
        (*self.record.lock().passed.get_or_insert(limit)).into()
    }

    pub(crate) fn allows(&self, method: &str, url: &Url) -> bool {
        self.egress.as_ref().is_some_and(|egress| egress.check(method, url).is_ok())
    }

    /// Checks a request against the grant alone.
    pub(crate) fn check(&self, method: &str, url: &Url) -> Result<(&Egress, Zone), Failure> {
        let checked =
            self.egress.as_ref().ok_or(Cause::NotGranted).and_then(|egress| Ok((egress, egress.check(method, url)?)));
        checked.map_err(|cause| self.refuse(method, url.as_str(), cause))
    }

    /// Checks a request against the grant, the limits and the caller, and records it.
    pub(crate) fn admit(&self, method: &str, url: &Url) -> Result<Admitted, Failure> {
        let refuse = |cause| self.refuse(method, url.as_str(), cause);
        let (egress, zone) = self.check(method, url)?;
        let limit = self.grant.limits.requests;
        if self.record.lock().effects.requests.len() >= limit {
            return Err(self.pass(Limit::Requests(limit)));
        }
        if let Some(before_send) = &self.before_send {
            // What a server puts in a request is not known, so each counts as one that carries something.
            let to = &egress.destination(url.clone());
            before_send(&Outgoing { method, to, headers: &[], has_body: true, file_read: None, redirected_from: None })
                .map_err(refuse)?;
        }
        let requests = &mut self.record.lock().effects.requests;
        requests.push(Request::new(method, url.as_str()));
        Ok(Admitted { zone, place: requests.len() - 1 })
    }

    pub(crate) fn note_status(&self, request: &Admitted, status: u16) {
        self.record
            .lock()
            .effects
            .requests
            .get_mut(request.place)
            .into_iter()
            .for_each(|sent| sent.status = Some(status));
    }

    /// Counts bytes against the `transfer` limit.
    pub(crate) fn transfer(&self, bytes: usize) -> Result<(), Failure> {
        let (limit, mut record) = (self.grant.limits.transfer, self.record.lock());
        record.transferred += bytes as u64;
        if record.transferred <= limit {
            Ok(())
        } else {
            Err((*record.passed.get_or_insert(Limit::Transfer(limit))).into())
        }
    }

    /// Sends a request that has been admitted, with the secrets that are for its host.
    pub(crate) async fn send(
        &self,
        admitted: &Admitted,
        mut request: reqwest::Request,
    ) -> Result<reqwest::Response, Failure> {
        let (network, method, url) = (&self.grant.network, request.method().clone(), request.url().clone());
        let client = self.clients.get(admitted.zone, network.proxy.as_ref());
        let client = client.map_err(|error| UpstreamError::Unreachable(describe(error)))?;
        let mut headers = std::mem::take(request.headers_mut());
        network.attach_secrets(request.url_mut(), &mut headers);
        *request.headers_mut() = headers;
        let reply = client.execute(request).await.map_err(|error| match prohibited(&error) {
            Some(cause) => self.refuse(method.as_str(), url.as_str(), cause),
            None => UpstreamError::Unreachable(describe(&error.without_url())).into(),
        })?;
        self.note_status(admitted, reply.status().as_u16());
        Ok(reply)
    }
}
