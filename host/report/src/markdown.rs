//! For a pull request or a job's summary.

use crate::document::{Block, Document, flat};

/// No markup, link, mention or table cell can start in it.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in flat(text).chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Hosts make mentions of the text that is left after escapes, unless it is split.
            '@' => escaped += "@<!-- -->",
            ':' if escaped.ends_with("http") || escaped.ends_with("https") => escaped += "<!-- -->:",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn cell(values: &[String]) -> String {
    if values.is_empty() {
        "nothing".into()
    } else {
        values.iter().map(|value| escaped(value)).collect::<Vec<_>>().join("<br>")
    }
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let top = [headings.iter().map(ToString::to_string).collect(), vec!["---".into(); headings.len()]];
    top.into_iter().chain(rows).map(line).collect()
}

fn grid(rows: &[Vec<String>]) -> String {
    let mut rows = rows.iter().map(|row| row.iter().map(|cell| escaped(cell)).collect::<Vec<_>>());
    table(&rows.next().unwrap_or_default().iter().map(String::as_str).collect::<Vec<_>>(), rows)
}

impl Document {
    /// GitHub's flavour.
    pub fn to_markdown(&self) -> String {
        let block = |block: &Block| match block {
            Block::Section(title) => format!("## {}\n", escaped(title)),
            Block::Subsection(title) => format!("### {}\n", escaped(title)),
            // The empty element keeps a text from starting a list or a rule.
            Block::Paragraph(text) if text.starts_with(|c: char| !c.is_alphabetic()) => {
                format!("<span></span>{}\n", escaped(text))
            }
            Block::Paragraph(text) => format!("{}\n", escaped(text)),
            Block::Notice { label, text, advice, .. } => {
                let advice = advice.as_ref().map(|advice| format!("<br>{}", escaped(advice))).unwrap_or_default();
                format!("- **{}** {}{advice}\n", escaped(label), escaped(text))
            }
            Block::Facts(facts) => facts
                .iter()
                .map(|(name, values)| format!("- **{name}:** {}\n", cell(values).replace("<br>", "; ")))
                .collect(),
            Block::Records { headings, rows } => {
                table(headings, rows.iter().map(|row| row.iter().map(|values| cell(values)).collect()))
            }
            Block::Diff(diff) => {
                let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
                format!("{fence}diff\n{}\n{fence}\n", diff.lines().map(flat).collect::<Vec<_>>().join("\n"))
            }
            Block::Grid(rows) => grid(rows),
            Block::Pair { title, sides: [a, b] } => {
                format!("{}\n\n{}", escaped(title), grid(&[0, 1].map(|row| vec![a[row].clone(), b[row].clone()])))
            }
            Block::Figure(_) => String::new(),
        };
        let blocks = self.blocks.iter().map(block).filter(|block| !block.is_empty());
        [format!("# {}\n", escaped(&self.title))]
            .into_iter()
            .chain(blocks)
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .into()
    }
}
