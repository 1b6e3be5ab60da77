//! What this client does when a server speaks first.
//!
//! It declares no capability, so rmcp declines each request for sampling or elicitation, and names no root.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use rmcp::model::{ClientConfig, Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion};
use rmcp::service::NotificationContext;
use rmcp::{ClientHandler, RoleClient};
use tokio::sync::Notify;

use crate::call::OnProgress;

#[derive(Default)]
pub(super) struct Handler {
    reports: Mutex<HashMap<ProgressToken, OnProgress>>,
    has_new_tools: AtomicBool,
    pub(super) announced: Notify,
}

/// The progress of one request is reported until this is dropped.
pub(super) struct Reported<'a>(&'a Handler, ProgressToken);

impl Drop for Reported<'_> {
    fn drop(&mut self) {
        self.0.reports.lock().remove(&self.1);
    }
}

impl Handler {
    pub(super) fn report(&self, token: ProgressToken, report: OnProgress) -> Reported<'_> {
        self.reports.lock().insert(token.clone(), report);
        Reported(self, token)
    }

    pub(super) fn has_new_tools(&self) -> bool {
        self.has_new_tools.load(SeqCst)
    }

    pub(super) fn note_new_tools(&self) {
        self.has_new_tools.store(true, SeqCst);
        self.announced.notify_one();
    }

    pub(super) fn forget_new_tools(&self) {
        self.has_new_tools.store(false, SeqCst);
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config.client_info = Implementation::new("cofferdam", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(report) = self.reports.lock().get(&progress.progress_token).cloned() else { return };
        let of_total = progress.total.map(|total| format!(" of {total}")).unwrap_or_default();
        report(&progress.message.unwrap_or_else(|| format!("{}{of_total}", progress.progress)));
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.note_new_tools();
    }
}
