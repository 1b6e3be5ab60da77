//! Sends alerts to the webhook, in order and at least once. Replicas take turns, and share a mark of what has been sent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError};
use cofferdam_internal_http::choose_tls_provider;
use cofferdam_internal_store::Store;
use cofferdam_internal_text::{describe, is_name};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use url::Url;

use crate::server::Server;

const MARK: &str = "alerts";
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// An alert that could not be sent for this long is given up.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
/// A caller in a loop would otherwise cause an alert with each call.
const QUIET: Duration = Duration::from_secs(60);
/// Each call that waits has a link of its own, so this many of them are told of in that time.
const MAX_APPROVALS: usize = 20;

/// The reason of each event that is worth an alert, the alert's name, and its text. No text holds a caller's words,
/// since chat services read markup in it.
const ALERTS: [(&str, &str, &str); 6] = [
    ("on", "kill_switch_on", "The kill switch is on."),
    ("off", "kill_switch_off", "A kill switch was switched off."),
    ("requested", "approval", "A call waits for approval:"),
    ("loop", "loop", "A run was stopped in a loop."),
    ("cost", "cost", "A run has used up its cost budget."),
    ("personal_data", "personal_data", "A call was refused because of personal data."),
];

struct Webhook {
    url: Url,
    proxy: Option<Url>,
}

pub(super) struct Alerts {
    store: Arc<Store>,
    /// With connections of its own, so that its reads hold up no call.
    ledger: Ledger,
    /// The host and the port of this server.
    name: String,
    runtime: Handle,
    /// No event up to this one needs an alert that has not been sent.
    seen: i64,
    /// When each kind of alert was sent within [`QUIET`], but for those of the kill switch.
    sent: HashMap<&'static str, Vec<Instant>>,
    /// What the webhook was last told of this process.
    is_confirmed: bool,
    failures: u32,
}

impl Alerts {
    pub(super) fn new(store: Arc<Store>, name: String) -> Result<Self, LedgerError> {
        let ledger = store.ledger.apart()?;
        if ledger.mark(MARK)?.is_none() {
            store.set_mark(MARK, ledger.newest()?)?;
        }
        let seen = ledger.last_before(Timestamp::now() - MAX_AGE)?;
        Ok(Self {
            store,
            ledger,
            name,
            runtime: Handle::current(),
            seen,
            sent: HashMap::new(),
            is_confirmed: true,
            failures: 0,
        })
    }

    pub(super) fn send_due(&mut self, server: &Server) -> Result<(), String> {
        let gate = server.last_gate();
        let Some(url) = gate.config().serve.webhook().map_err(|error| error.to_string())? else { return Ok(()) };
        let webhook = Webhook { url, proxy: gate.config().serve.webhook_proxy().map_err(|error| error.to_string())? };
        let sent = self
            .send_own_state(server, &webhook)
            .and_then(|()| self.send_events(server, &webhook).map_err(|error| error.to_string()));
        self.failures = if sent.is_ok() { 0 } else { self.failures.saturating_add(1) };
        std::thread::sleep(MAX_BACK_OFF.min(Duration::from_millis(250) * self.failures.saturating_pow(2)));
        sent
    }

    fn send_own_state(&mut self, server: &Server, webhook: &Webhook) -> Result<(), String> {
        let (alert, text, why) = match server.state.confirm_switch() {
            Err(why) if self.is_confirmed => {
                ("replica_refusing", "A server cannot read the kill switch, and refuses calls.", Some(why.to_string()))
            }
            Ok(()) if !self.is_confirmed => ("replica_recovered", "A server can read the kill switch again.", None),
            _ => return Ok(()),
        };
        self.post(
            webhook,
            &json!({ "alert": alert, "text": format!("Cofferdam: {text}"), "time": Timestamp::now(), "server": self.name, "reason": why }),
        )?;
        self.is_confirmed = why.is_none();
        Ok(())
    }

    fn send_events(&mut self, server: &Server, webhook: &Webhook) -> Result<(), Box<dyn std::error::Error>> {
        let through = self.ledger.newest()?;
        let due = |after| Filter {
            kinds: ["kill", "approval", "call", "end", "flow"].map(Into::into).into(),
            reasons: ALERTS.map(|(reason, ..)| reason.into()).into(),
            since: Some(Timestamp::now() - MAX_AGE),
            after,
            through: Some(through),
            ..Filter::default()
        };
        if self.ledger.before_last(&due(self.seen), 0)? > 0 {
            let Some(_turn) = server.state.claim(MARK)? else { return Ok(()) };
            self.seen = self.seen.max(self.ledger.mark(MARK)?.unwrap_or(0));
            while let Some(event) = self.ledger.first(&due(self.seen), 1)?.pop() {
                self.send_event(server, webhook, &event)?;
                self.seen = event.seq;
            }
            self.store.set_mark(MARK, through)?;
        }
        self.seen = through;
        Ok(())
    }

    fn send_event(
        &mut self,
        server: &Server,
        webhook: &Webhook,
        event: &Event,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let Some((_, alert, text)) = ALERTS.into_iter().find(|(reason, ..)| event.reason.as_deref() == Some(reason))
        else {
            return Ok(());
        };
        let (recent, approval) = (self.sent.entry(alert).or_default(), event.field("approval").as_str());
        recent.retain(|sent| sent.elapsed() < QUIET);
        let left = if event.kind == "approval" { MAX_APPROVALS } else { 1 }.saturating_sub(recent.len());
        let is_decided = event.kind == "approval"
            && self.store.state_of_approval(approval.unwrap_or_default())?.is_none_or(|state| state != "pending");
        if event.is_trial() || left == 0 || is_decided {
            return Ok(());
        }
        let Event { seq, time, run, role, tool, payload, .. } = event;
        let mut body = json!({ "alert": alert, "text": format!("Cofferdam: {text}"), "time": time, "event": seq });
        match payload {
            Some(switch) if event.kind == "kill" => {
                [("scope", "scope"), ("actor", "actor"), ("reason", "note"), ("expires_at", "expires")]
                    .into_iter()
                    .for_each(|(field, key)| body[field] = switch[key].clone());
                // The command that sets a switch reads no secret, and so cannot mask one.
                body["reason"] = json!(switch["note"].as_str().map(|note| server.reason_for_switch(note)));
                let is_plain = |scope: &&str| scope.split_once(':').is_some_and(|(_, name)| is_name(name));
                if let Some(scope) = switch["scope"].as_str().filter(is_plain) {
                    body["text"] = format!("Cofferdam: {} for {scope}.", text.trim_end_matches('.')).into();
                }
            }
            _ => (body["run"], body["role"], body["tool"]) = (json!(run), json!(role), json!(tool)),
        }
        if let Some(id) = approval.filter(|_| event.kind == "approval") {
            let inbox = format!("{}/console/approvals", server.public_url());
            let rest = if left == 1 {
                format!(" Any more in this minute get no alert, and are at {inbox}")
            } else {
                String::new()
            };
            body["text"] = format!("Cofferdam: {text} {inbox}/{id}{rest}").into();
            (body["approval"], body["url"], body["expires_at"]) =
                (id.into(), format!("{inbox}/{id}").into(), event.field("expires").clone());
        }
        self.post(webhook, &body)?;
        self.sent.entry(alert).or_default().extend((event.kind != "kill").then(Instant::now));
        Ok(self.store.set_mark(MARK, *seq)?)
    }

    /// Both URLs are left out of the error, since the webhook's is often a secret and the proxy's may hold a login.
    fn post(&self, Webhook { url, proxy }: &Webhook, alert: &Value) -> Result<(), String> {
        choose_tls_provider();
        let post = async {
            let mut client =
                reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
            if let Some(proxy) = proxy {
                client = client.proxy(reqwest::Proxy::all(proxy.clone())?);
            }
            let request = client.build()?.post(url.clone());
            request.header("content-type", "application/json").body(alert.to_string()).send().await
        };
        let peer = if proxy.is_some() { "the webhook or its proxy" } else { "the webhook" };
        match self.runtime.block_on(post) {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(format!("{peer} answered {}", reply.status())),
            Err(error) => Err(format!("{peer} cannot be reached: {}", describe(&error.without_url()))),
        }
    }
}
