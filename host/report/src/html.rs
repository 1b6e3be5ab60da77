//! One page that needs nothing else, and can run no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::document::{Block, Document, Tone, flat};

/// The style sheet of every page.
pub const STYLE: &str = include_str!("style.css");

impl Tone {
    fn class(self) -> &'static str {
        ["bad", "doubtful", "plain", "good"][self as usize]
    }
}

fn lines(values: &[String]) -> Markup {
    html! {
        @for value in values { div { (flat(value)) } }
        @if values.is_empty() { div.dim { "nothing" } }
    }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Section(title) => h2 { (flat(title)) },
            Block::Subsection(title) => h3 { (flat(title)) },
            Block::Paragraph(text) => p { (flat(text)) },
            Block::Notice { tone, label, text, advice } => div.notice {
                span.badge.(tone.class()) { (flat(label)) }
                div { (flat(text)) @if let Some(advice) = advice { div.dim { (flat(advice)) } } }
            },
            Block::Facts(facts) => dl { @for (name, values) in facts { dt { (name) } dd { (lines(values)) } } },
            Block::Records { headings, rows } => div.wide { table {
                tr { @for heading in headings { th { (heading) } } }
                @for row in rows { tr { @for cell in row { td { (lines(cell)) } } } }
            } },
            Block::Diff(diff) => pre { @for line in diff.lines() { div.good[line.starts_with('+')].bad[line.starts_with('-')] { (flat(line)) } } },
            Block::Grid(rows) => div.wide { table.grid {
                @for (index, row) in rows.iter().enumerate() {
                    tr { @for cell in row { @if index == 0 { th { (flat(cell)) } } @else { td { (flat(cell)) } } } }
                }
            } },
            Block::Pair { title, sides } => div.pair {
                div { (flat(title)) }
                @for ([heading, text], class) in sides.iter().zip(["good", "bad"]) {
                    div { div.(class) { (flat(heading)) } pre { (flat(text)) } }
                }
            },
            Block::Figure(figure) => div.wide { (figure) },
        }
    }
}

impl Document {
    /// The part of a page below its title.
    pub fn to_html_body(&self) -> Markup {
        html! { @for each in &self.blocks { (block(each)) } }
    }

    /// A whole page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (flat(&self.title)) }
                    style { (PreEscaped(STYLE)) }
                }
                body { main { h1 { (flat(&self.title)) } (self.to_html_body()) } }
            }
        };
        page.into_string()
    }
}
