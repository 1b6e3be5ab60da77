//! Whole pages, also for a person who opens an address that is meant for programs.

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::parts::{sentence, text};
use crate::http::InWords;

pub(super) fn respond(code: StatusCode, title: &str, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Cofferdam" }
                link rel="stylesheet" href="/console/style.css";
                link rel="icon" href="/console/icon.svg";
            }
            body { (body) }
        }
    };
    (code, Html(page.into_string())).into_response()
}

/// Turns a reply of JSON into a page, for the console and for a browser that has come with no token.
pub(crate) async fn as_page(request: Request, next: Next) -> Response {
    let (path, headers) = (request.uri().path(), request.headers());
    let wants_page = headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let is_for_person = path.starts_with("/console") || (wants_page && !headers.contains_key(header::AUTHORIZATION));
    let mut response = next.run(request).await;
    if !is_for_person {
        return response;
    }
    let is_page =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|media| media.as_bytes().starts_with(b"text/html"));
    let lines = match response.extensions_mut().remove() {
        Some(InWords(lines)) => lines,
        // The router refuses such a path by itself, in plain text.
        None if response.status() == StatusCode::BAD_REQUEST && !is_page => vec!["this address is not UTF-8".into()],
        None => return response,
    };
    let (mut parts, _) = response.into_parts();
    let title = parts.status.canonical_reason().unwrap_or_default();
    let body = html! {
        main { h1 { (title) } @for line in lines { p.message { (text(&sentence(&line))) } } p { a href="/" { "Go to the console" } } }
    };
    let (page, body) = respond(parts.status, title, body).into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(page.headers);
    Response::from_parts(parts, body)
}
