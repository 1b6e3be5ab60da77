//! A request that was not carried out, as a status code and a JSON body.

use axum::Extension;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Json, Response};
use cofferdam_internal_gate::{LedgerError, Outcome, Stopped, stopped};
use cofferdam_internal_policy::{Reason, Status};
use serde_json::json;

use crate::redact::for_callers;

/// In the extensions of a reply of JSON: what it says, for a person who has come with a browser.
#[derive(Clone)]
pub(crate) struct InWords(pub(crate) Vec<String>);

pub(crate) struct Refusal {
    pub(crate) code: StatusCode,
    pub(crate) outcome: Stopped,
}

impl Refusal {
    pub(crate) fn new(code: StatusCode, status: Status, reason: Reason, message: impl Into<String>) -> Self {
        Self { code, outcome: stopped(status, reason, message) }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, Status::Invalid, Reason::Usage, message.to_string())
    }
}

impl From<Stopped> for Refusal {
    fn from(outcome: Stopped) -> Self {
        let code = match (outcome.status, outcome.reason) {
            (_, Some(Reason::Config | Reason::Ledger | Reason::Overloaded))
            | (Status::Error, Some(Reason::KillSwitch)) => StatusCode::SERVICE_UNAVAILABLE,
            (_, Some(Reason::TooManyRequests)) => StatusCode::TOO_MANY_REQUESTS,
            (_, Some(Reason::ApprovalUsed | Reason::ApprovalExpired)) | (Status::Conflict, _) => StatusCode::CONFLICT,
            (_, Some(reason)) if reason.as_str().starts_with("unknown_") => StatusCode::NOT_FOUND,
            (Status::Invalid, _) => StatusCode::BAD_REQUEST,
            (Status::Denied, _) => StatusCode::FORBIDDEN,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { code, outcome: for_callers(outcome) }
    }
}

impl From<LedgerError> for Refusal {
    fn from(error: LedgerError) -> Self {
        Stopped::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Outcome { status, reason, message, .. } = *self.outcome;
        let body = Json(json!({ "status": status, "reason": reason, "message": message }));
        let advice = match self.code {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer realm=\"cofferdam\"")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        let headers = advice.map(|(name, value)| [(name, HeaderValue::from_static(value))]);
        (self.code, headers, Extension(InWords(message.into_iter().collect())), body).into_response()
    }
}
