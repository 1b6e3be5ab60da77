//! A text of any length, one part at a time. Nothing is cut, since nobody should approve what they cannot read.

use maud::{Markup, html};

use super::login::Visit;
use super::parts::{diff, text};
use crate::server::Stopped;

const PART_BYTES: usize = 100 << 10;
const PART_LINES: usize = 2000;

/// Parts end after a line, unless one line is longer than a part.
fn split(mut rest: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let most = &rest[..rest.floor_char_boundary(PART_BYTES)];
        let line_ends = most.match_indices('\n').map(|(place, _)| place + 1);
        let end = match line_ends.take(PART_LINES).enumerate().last() {
            Some((last, end)) if last + 1 == PART_LINES || most.len() < rest.len() => end,
            _ => most.len(),
        };
        parts.push(&rest[..end]);
        rest = &rest[end..];
    }
    parts
}

/// The part of `whole` that the field `name` of the page's address asks for. The one named `diff` is coloured.
pub(super) fn show(visit: &Visit, name: &str, whole: &str) -> Result<Markup, Stopped> {
    let parts = split(whole);
    let number = visit.query.number::<usize>(name)?.unwrap_or(1).clamp(1, parts.len().max(1));
    let part = parts.get(number - 1).copied().unwrap_or_default();
    let link = |label: &str, number: usize| html! { a href={ (visit.query.with(name, number).at(&visit.path)) "#" (name) } { (label) } };
    Ok(html! {
        div id=(name) {
            @if parts.len() > 1 {
                p.pages {
                    strong.doubtful { "Part " (number) " of " (parts.len()) }
                    @if number > 1 { (link("Previous part", number - 1)) }
                    @if number < parts.len() { (link("Next part", number + 1)) (link("Last part", parts.len())) }
                }
            }
            @if name == "diff" { (diff(part)) } @else { pre { (text(part)) } }
        }
    })
}
