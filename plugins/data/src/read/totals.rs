//! Rows of totals among the data, which would count every amount twice.

use std::collections::VecDeque;

use bigdecimal::{BigDecimal, Zero};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::number::{MARKS, Mark, Numeral};
use crate::table::{Row, Table};
use crate::text::{self, fold};

const WORDS: &[&str] = &[
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "ergebnis",
    "insgesamt",
    "zwischensumme",
    "totale",
    "totaal",
    "totalt",
    "totaux",
    "somme",
    "suma",
    "summa",
    "razem",
    "celkem",
    "toplam",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
    "小計",
    "小计",
    "합계",
];
const QUALIFIERS: &[&str] = &["grand", "sub", "sous", "general", "général", "geral", "overall"];
/// These bound the work for each row.
const CHECKED_COLUMNS: usize = 8;
const REMEMBERED_TOTALS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Totals {
    Skip,
    Keep,
}

/// Why a row may be a total.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `Total`, and no other text.
    Label,
    /// `Total` beside other text.
    LabelAmongText,
    /// `North Total`, which could as well be a company.
    Mention,
    /// The last row, blank where the one above it has text.
    Gaps,
    /// The last row, whose label may be in any language.
    Last,
}

/// In how many of its columns a row is the sum of rows above it.
#[derive(PartialEq, PartialOrd)]
enum Agreement {
    None,
    Some,
    All,
}

/// Leaves out the rows that look like totals and add up, and marks those that only look like it.
pub fn remove(table: &mut Table, choice: Option<Totals>) {
    if choice == Some(Totals::Keep) {
        return;
    }
    let signs: Vec<Option<Sign>> = (0..table.rows.len()).map(|index| sign(table, index)).collect();
    let mut sums = Sums::under(table, &signs);
    let (mut rows, mut skipped, mut suspects) = (std::mem::take(&mut table.rows), Vec::new(), Vec::new());
    let (mut signs, last_line) = (signs.into_iter(), rows.last().map(|row| row.line));
    rows.retain_mut(|row| {
        if let Some(sign) = signs.next().flatten() {
            let agreement = sums.agreement(table, *row);
            let at_end = Some(row.line) == last_line;
            // A totals row may hold averages too, but the ids 1, 2, 3 add up by chance. So the weaker the sign, the
            // more columns must agree.
            let (sure, suspect) = match sign {
                Sign::Label => (agreement >= Agreement::Some, true),
                Sign::LabelAmongText => (agreement >= Agreement::Some, at_end),
                Sign::Mention => (agreement == Agreement::All, at_end || agreement == Agreement::Some),
                Sign::Gaps => (agreement == Agreement::All, agreement == Agreement::Some),
                Sign::Last => (false, agreement == Agreement::All),
            };
            if sure || (suspect && choice == Some(Totals::Skip)) {
                sums.remember();
                skipped.push(row.line);
                return false;
            }
            row.doubtful = sign == Sign::Label;
            if suspect {
                suspects.push(row.line);
            }
        }
        if !row.doubtful {
            sums.add(table, *row);
        }
        true
    });
    table.rows = rows;
    table.skip(&skipped, "totals (totals=keep reads them as data)");
    if !suspects.is_empty() {
        let lines = text::lines(&suspects);
        table.notes.push(format!("{lines}: read as data, but may be a total of other rows; if so, set totals=skip"));
    }
}

fn sign(table: &Table, index: usize) -> Option<Sign> {
    let row = table.rows[index];
    let texts = || table.cells(row).filter(|cell| !cell.is_empty() && Numeral::read(cell).is_none());
    let label = table.cells(row).filter_map(label).min_by_key(|sign| *sign != Sign::Label);
    let last = index + 1 == table.rows.len();
    if index == 0 {
        return label.filter(|sign| *sign == Sign::Label && !last && texts().count() == 1);
    }
    if !(last || label.is_some()) || !table.cells(row).any(|cell| Numeral::read(cell).is_some()) {
        return None;
    }
    let lacks = |(column, above): (usize, &str)| {
        !above.is_empty() && Numeral::read(above).is_none() && table.cell(row, column).is_empty()
    };
    let gaps = texts().count() <= 1 && table.cells(table.rows[index - 1]).enumerate().any(lacks);
    match label {
        Some(Sign::Label) if texts().count() == 1 => Some(Sign::Label),
        // Among ordinary rows, `Total Wine` beside a date and a city is a customer.
        Some(Sign::Mention) if texts().count() > 1 => (last && index >= 3).then_some(Sign::Last),
        Some(Sign::Label) => Some(Sign::LabelAmongText),
        Some(_) => Some(Sign::Mention),
        None if gaps && index >= 2 + texts().count() => Some(Sign::Gaps),
        None => (gaps || index >= 3).then_some(Sign::Last),
    }
}

fn label(cell: &str) -> Option<Sign> {
    if cell.len() > 80 || !cell.contains(char::is_alphabetic) {
        return None;
    }
    let cell = fold(cell);
    let mut words =
        cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && !QUALIFIERS.contains(word));
    match (words.next()?, words.next_back()) {
        (only, None) => WORDS.contains(&only).then_some(Sign::Label),
        (first, Some(last)) => (WORDS.contains(&first) || WORDS.contains(&last)).then_some(Sign::Mention),
    }
}

/// Running sums of the columns in which the possible totals have numbers, under each decimal mark.
struct Sums(Vec<Sum>);

struct Sum {
    column: usize,
    mark: Mark,
    so_far: BigDecimal,
    /// `so_far` at the latest totals, where a subtotal may start.
    starts: VecDeque<BigDecimal>,
}

impl Sums {
    fn under(table: &Table, signs: &[Option<Sign>]) -> Self {
        let mut columns = Vec::new();
        for (row, _) in table.rows.iter().zip(signs).filter(|(_, sign)| sign.is_some()) {
            for (column, cell) in table.cells(*row).enumerate() {
                if columns.len() < CHECKED_COLUMNS && !columns.contains(&column) && Numeral::read(cell).is_some() {
                    columns.push(column);
                }
            }
        }
        let sum = |column, mark| Sum { column, mark, so_far: BigDecimal::zero(), starts: VecDeque::new() };
        Self(columns.into_iter().flat_map(|column| MARKS.map(|mark| sum(column, mark))).collect())
    }

    fn add(&mut self, table: &Table, row: Row) {
        for sums in self.0.chunks_mut(MARKS.len()) {
            let Some(numeral) = Numeral::read(table.cell(row, sums[0].column)) else { continue };
            for sum in sums {
                if let Some(value) = numeral.value(sum.mark) {
                    sum.so_far += value;
                }
            }
        }
    }

    fn remember(&mut self) {
        for sum in &mut self.0 {
            sum.starts.truncate(REMEMBERED_TOTALS);
            sum.starts.push_front(sum.so_far.clone());
        }
    }

    fn agreement(&self, table: &Table, row: Row) -> Agreement {
        let verdicts = self.0.chunks(MARKS.len()).filter_map(|sums| {
            let numeral = Numeral::read(table.cell(row, sums[0].column))?;
            let values = || sums.iter().filter_map(|sum| Some((sum, numeral.value(sum.mark)?)));
            let adds_up = values().any(|(sum, value)| {
                let start = &sum.so_far - value;
                start.is_zero() || sum.starts.contains(&start)
            });
            // A column of zeros adds up in every row, so it shows nothing.
            (!adds_up || values().any(|(_, value)| !value.is_zero())).then_some(adds_up)
        });
        match verdicts.fold((false, true), |(any, all), adds_up| (any || adds_up, all && adds_up)) {
            (false, _) => Agreement::None,
            (true, false) => Agreement::Some,
            (true, true) => Agreement::All,
        }
    }
}
