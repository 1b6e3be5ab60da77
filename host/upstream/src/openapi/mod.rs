//! An HTTP API whose operations are tools, by its description in OpenAPI 3.0 or 3.1.

mod document;
mod encode;
mod operation;
mod path;
mod reply;
mod schema;

use std::collections::HashMap;
use std::sync::Arc;

use cofferdam_internal_grant::{Endpoint, Output, host_path, normalise_url};
use http::header::{ACCEPT_ENCODING, LOCATION};
use http::{HeaderMap, HeaderValue, Method};
use url::Url;

use self::document::Document;
use self::operation::Operation;
use self::path::Template;
use crate::call::{Failure, Setup};
use crate::definition::{Definition, Tools};
use crate::error::UpstreamError;
use crate::mcp::Question;

const MAX_REDIRECTS: usize = 10;

pub(crate) struct Api {
    pub(crate) tools: Tools,
    /// By the name of the tool.
    operations: HashMap<String, Operation>,
    url: Url,
    headers: HeaderMap,
}

impl Api {
    pub(crate) async fn read(setup: Arc<Setup>) -> Result<Self, UpstreamError> {
        let Endpoint::OpenApi { file, url, .. } = setup.endpoint.clone() else {
            return Err(UpstreamError::Protocol("it has no description".into()));
        };
        let path = host_path(&setup.base, &file);
        let read = move || Self::new(&Document::read(&path)?, url, &setup);
        let api = tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()));
        api.map_err(|why| UpstreamError::Description { file, why })
    }

    /// Parameters that a secret or a header of the config fills are not offered.
    fn new(document: &Document, url: Url, setup: &Setup) -> Result<Self, String> {
        let (headers, mut filled) = (setup.endpoint.headers(), setup.grant.network.secret_names());
        filled.extend(headers.keys().map(ToString::to_string));
        let (mut tools, mut operations) = (Vec::new(), HashMap::new());
        let base = url[..url::Position::AfterPath].trim_end_matches('/');
        for described in document.operations()? {
            let (operation, mut tool): (_, Definition) = Operation::new(document, &described, &filled)?;
            if operations.contains_key(&tool.name) {
                tool.name = format!("{} {} {}", tool.name, operation.method, described.path);
            }
            tool.request = Some((operation.method.to_string(), format!("{base}{}", operation.template.pattern())));
            operations.insert(tool.name.clone(), operation);
            tools.push(tool);
        }
        Ok(Self { tools: tools.into(), operations, url, headers })
    }

    pub(crate) async fn call(&self, question: &Question<'_>) -> Result<Output, Failure> {
        let operation = self.operations.get(&question.tool.name).ok_or(Failure::OtherDefinition)?;
        let rivals =
            self.operations.values().filter(|other| other.method == operation.method).map(|other| &other.template);
        let rivals: Vec<&Template> = rivals.collect();
        let mut request = operation.request(&self.url, question.arguments, &rivals).map_err(Failure::Arguments)?;
        request.headers_mut().extend(self.headers.clone());
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let (outbound, mut redirects) = (question.outbound, 0);
        outbound.transfer(request.body().and_then(reqwest::Body::as_bytes).map_or(0, <[u8]>::len))?;
        loop {
            let admitted = outbound.admit(request.method().as_str(), request.url())?;
            let again =
                request.try_clone().filter(|request| request.method() == Method::GET && redirects < MAX_REDIRECTS);
            outbound.record.lock().was_sent = true;
            let reply = outbound.send(&admitted, request).await?;
            let location = reply.headers().get(LOCATION).filter(|_| reply.status().is_redirection());
            let next = again
                .as_ref()
                .zip(location)
                .and_then(|(from, to)| normalise_url(from.url().join(to.to_str().ok()?).ok()?.as_str()).ok());
            // A redirect is followed only as far as the operation's own URLs go. The caller is told of any other.
            let Some((again, next)) = again.zip(next).filter(|(_, next)| outbound.allows("GET", next)) else {
                return reply::output(reply, outbound).await;
            };
            (request, redirects) = (again, redirects + 1);
            *request.url_mut() = next;
        }
    }
}
