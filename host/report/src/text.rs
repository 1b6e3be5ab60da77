//! For a terminal, with colours that the caller strips where they are not wanted.

use anstyle::{AnsiColor, Style};

use crate::document::{Block, Document, Tone, flat};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Doubtful => AnsiColor::Yellow.on_default(),
        Tone::Plain => Style::new(),
        Tone::Good => AnsiColor::Green.on_default(),
    }
}

fn facts<'a>(indent: usize, facts: impl Iterator<Item = (&'a str, &'a [String])> + Clone) -> Vec<String> {
    let width = facts.clone().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = |(name, values): (&str, &[String])| {
        let values =
            if values.is_empty() { vec!["nothing".into()] } else { values.iter().map(|value| flat(value)).collect() };
        let names = [name.to_lowercase()].into_iter().chain(std::iter::repeat(String::new()));
        names
            .zip(values)
            .map(|(name, value): (_, String)| format!("{:indent$}{DIM}{name:width$}{DIM:#}  {value}", ""))
            .collect::<Vec<_>>()
    };
    facts.flat_map(lines).collect()
}

fn grid(rows: &[Vec<String>]) -> Vec<String> {
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| flat(cell)).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
        if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
    };
    let line = |(index, row): (usize, &Vec<String>)| {
        let (style, cells) =
            (if index == 0 { DIM } else { Style::new() }, row.iter().zip(&widths).enumerate().map(cell));
        format!("  {style}{}{style:#}", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

fn pair(title: &str, sides: &[[String; 2]; 2]) -> Vec<String> {
    const WIDTH: usize = 44;
    let [left, right] = sides.each_ref().map(|side| {
        let wrapped =
            |text| flat(text).chars().collect::<Vec<_>>().chunks(WIDTH).map(String::from_iter).collect::<Vec<_>>();
        side.iter().flat_map(|text| wrapped(text)).collect::<Vec<_>>()
    });
    let at = |side: &[String], row: usize| side.get(row).cloned().unwrap_or_default();
    let rows =
        (0..left.len().max(right.len())).map(|row| format!("{:13}{:WIDTH$} │ {}", "", at(&left, row), at(&right, row)));
    [format!("{:13}{}", "", flat(title))].into_iter().chain(rows).collect()
}

impl Document {
    /// Lines of text.
    pub fn to_text(&self) -> String {
        let mut lines = vec![format!("{BOLD}{}{BOLD:#}", flat(&self.title))];
        for block in &self.blocks {
            match block {
                Block::Section(title) => lines.push(format!("\n{0}{1}{0:#}", BOLD.underline(), flat(title))),
                Block::Subsection(title) => lines.push(format!("\n{BOLD}{}{BOLD:#}", flat(title))),
                Block::Paragraph(text) => lines.push(flat(text)),
                Block::Notice { tone, label, text, advice } => {
                    lines.push(format!("{0}{1:>11}{0:#}  {2}", style(*tone).bold(), flat(label), flat(text)));
                    lines.extend(advice.iter().map(|advice| format!("{:13}{DIM}{}{DIM:#}", "", flat(advice))));
                }
                Block::Facts(all) => {
                    lines.extend(facts(2, all.iter().map(|(name, values)| (*name, values.as_slice()))))
                }
                Block::Records { headings, rows } => {
                    for row in rows {
                        lines.push(format!("  {BOLD}{}{BOLD:#}", flat(&row[0].join(" "))));
                        lines.extend(facts(4, headings.iter().copied().zip(row.iter().map(Vec::as_slice)).skip(1)));
                    }
                }
                Block::Diff(diff) => lines.extend(diff.lines().map(|line| {
                    let tone = if line.starts_with('+') {
                        Tone::Good
                    } else if line.starts_with('-') {
                        Tone::Bad
                    } else {
                        Tone::Plain
                    };
                    format!("{:13}{1}{2}{1:#}", "", style(tone), flat(line))
                })),
                Block::Grid(rows) => lines.extend(grid(rows)),
                Block::Pair { title, sides } => lines.extend(pair(title, sides)),
                Block::Figure(_) => {}
            }
        }
        lines.join("\n")
    }
}
