//! What a column's cells mean: its kind, and the conventions that its own values give evidence of.

use std::cell::OnceCell;
use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Outcome;
use crate::date::{Dateline, Moment, Order};
use crate::number::{Mark, Numeral};
use crate::table::{Reading, Row, Table};
use crate::text::{self, quoted};

/// What most of a column's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Number,
    Date,
    Text,
    Empty,
}

/// What a cell means, or the two things that it may mean.
pub enum Meaning<T> {
    One(T),
    Either(T, T),
}

/// A cell as it is sorted. A column's strays come after its numbers and dates.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Number(BigDecimal),
    Date(chrono::NaiveDateTime),
    Text(String),
    Blank,
}

impl Key {
    /// Blanks come last in both directions.
    pub fn compare(&self, other: &Self, descending: bool) -> Ordering {
        if descending && *self != Key::Blank && *other != Key::Blank { other.cmp(self) } else { self.cmp(other) }
    }
}

pub struct Column<'a> {
    table: &'a Table,
    index: usize,
    pub name: &'a str,
    pub kind: Kind,
    pub blanks: usize,
    /// The decimal mark and the date order that settle cells which fit two.
    mark: Option<Mark>,
    order: Option<Order>,
    /// Whether a cell shows, or needs, a decimal mark.
    uses_mark: bool,
    uses_order: bool,
    /// Whether rewriting the numbers would lose something: zeros in front, or one of several units.
    keeps_spelling: bool,
    pub has_units: bool,
    pub notes: Vec<String>,
}

/// The first row that shows each of two rival conventions, and the first that fits both.
#[derive(Default)]
struct Evidence {
    shown: [Option<Row>; 2],
    open: Option<Row>,
    count: usize,
}

impl Evidence {
    fn add(&mut self, row: Row, shows: Option<usize>, ambiguous: bool) {
        self.count += 1;
        if let Some(convention) = shows {
            self.shown[convention].get_or_insert(row);
        } else if ambiguous {
            self.open.get_or_insert(row);
        }
    }

    /// `fallback` is asked only when there is an ambiguous cell and no evidence at all.
    fn verdict<T: Copy>(&self, rivals: [T; 2], fallback: impl FnOnce() -> Option<T>) -> Option<T> {
        match self.shown {
            [Some(_), None] => Some(rivals[0]),
            [None, Some(_)] => Some(rivals[1]),
            [None, None] => self.open.and_then(|_| fallback()),
            [Some(_), Some(_)] => None,
        }
    }

    fn matters(&self) -> bool {
        self.open.is_some() || self.shown.iter().any(Option::is_some)
    }
}

impl<'a> Column<'a> {
    fn survey(table: &'a Table, index: usize) -> Self {
        let (mut numbers, mut dates) = (Evidence::default(), Evidence::default());
        let (mut blanks, mut units, mut coded, mut plain, mut dotted) = (0, Vec::new(), false, true, true);
        for &row in &table.rows {
            let cell = table.cell(row, index);
            if cell.is_empty() {
                blanks += 1;
            } else if table.is_literal(row, index) {
                numbers.add(row, None, false);
            } else if let Some(numeral) = Numeral::read(cell) {
                numbers.add(row, numeral.evidence().map(|mark| mark as usize), numeral.is_ambiguous());
                coded |= numeral.code_like;
                plain &= numeral.is_plain();
                units.extend(numeral.unit.filter(|unit| !units.contains(unit)));
            } else if let Some(date) = Dateline::read(cell) {
                dates.add(row, date.evidence().map(|order| order as usize), date.is_ambiguous());
                dotted &= date.dotted || !date.is_ambiguous();
            }
        }
        let kind = match table.rows.len() - blanks {
            0 => Kind::Empty,
            filled if dates.count * 2 >= filled => Kind::Date,
            filled if numbers.count * 2 >= filled => Kind::Number,
            _ => Kind::Text,
        };
        let mut column = Self {
            table,
            index,
            name: table.names.get(index).map_or("", String::as_str),
            kind,
            blanks,
            mark: table.decimal.or_else(|| numbers.verdict([Mark::Point, Mark::Comma], || table.default_mark(plain))),
            order: table
                .date_order
                .or_else(|| dates.verdict([Order::Dmy, Order::Mdy], || dotted.then_some(Order::Dmy))),
            uses_mark: kind == Kind::Number && numbers.matters(),
            uses_order: kind == Kind::Date && dates.matters(),
            keeps_spelling: coded || units.len() > 1,
            has_units: !units.is_empty(),
            notes: Vec::new(),
        };
        if kind == Kind::Number && !units.is_empty() {
            column.notes.push(format!("the numbers in {} are in {}", quoted(column.name), units.join(", ")));
        }
        if column.uses_mark && column.mark.is_none() {
            column.note_doubt(&numbers, "decimal marks", "decimal");
        } else if column.uses_order && column.order.is_none() {
            column.note_doubt(&dates, "date orders", "date_order");
        }
        column
    }

    fn note_doubt(&mut self, evidence: &Evidence, conventions: &str, option: &str) {
        if let [Some(one), Some(other)] = evidence.shown {
            let (one, other) = (self.cite(one), self.cite(other));
            self.notes.push(format!("{conventions} are mixed, and each is read in its own way: {one}, but {other}"));
        }
        if let Some(row) = evidence.open {
            self.notes
                .push(format!("{}, which is ambiguous and stays as written unless {option} is set", self.cite(row)));
        }
    }

    pub fn text(&self, row: Row) -> &'a str {
        self.table.cell(row, self.index)
    }

    /// Such as `line 4 has "n/a" in "amount"`.
    pub fn cite(&self, row: Row) -> String {
        format!("line {} has {} in {}", row.line, quoted(self.text(row)), quoted(self.name))
    }

    pub fn unit(&self, row: Row) -> Option<&'static str> {
        Numeral::read(self.text(row))?.unit
    }

    pub fn number(&self, row: Row) -> Option<Meaning<BigDecimal>> {
        let numeral = Numeral::read(self.text(row))?;
        let given = if self.table.is_literal(row, self.index) { Some(Mark::Point) } else { self.table.decimal };
        Some(match given.or(numeral.evidence()).or(self.mark) {
            None if numeral.is_ambiguous() => Meaning::Either(numeral.value(Mark::Point)?, numeral.value(Mark::Comma)?),
            mark => Meaning::One(numeral.value(mark.unwrap_or(Mark::Point))?),
        })
    }

    pub fn date(&self, row: Row) -> Option<Meaning<Moment>> {
        let date = Dateline::read(self.text(row))?;
        Some(match self.table.date_order.or(date.evidence()).or(self.order) {
            None if date.is_ambiguous() => Meaning::Either(date.value(Order::Dmy)?, date.value(Order::Mdy)?),
            order => Meaning::One(date.value(order.unwrap_or(Order::Dmy))?),
        })
    }

    pub fn sure_number(&self, row: Row) -> Outcome<BigDecimal> {
        match self.number(row) {
            Some(Meaning::One(number)) => Ok(number),
            _ => Err(self.number_problem(row)),
        }
    }

    /// Why a cell is not one definite number, and what to do about it.
    pub fn number_problem(&self, row: Row) -> String {
        match self.number(row) {
            Some(Meaning::Either(point, comma)) => format!(
                "{}, which is {} with decimal=\".\" and {} with decimal=\",\"; set decimal",
                self.cite(row),
                point.to_plain_string(),
                comma.to_plain_string()
            ),
            _ if Numeral::read(self.text(row)).is_some() => self.stray(row, "a number with the decimal mark given"),
            _ => self.stray(row, "a number"),
        }
    }

    /// Why a cell is not one definite date, and what to do about it.
    pub fn date_problem(&self, row: Row) -> String {
        match self.date(row) {
            Some(Meaning::Either(day_first, month_first)) => format!(
                "{}, which is {day_first} with date_order=dmy and {month_first} with date_order=mdy; set date_order",
                self.cite(row)
            ),
            _ if Dateline::read(self.text(row)).is_some() => self.stray(row, "a date in this date_order"),
            _ if self.kind == Kind::Number => format!(
                "{}, which is a number and not a date. If it is a spreadsheet's serial date, compare it with a \
                 number, or save the column formatted as dates",
                self.cite(row)
            ),
            _ => self.stray(row, "a date"),
        }
    }

    fn stray(&self, row: Row, wanted: &str) -> String {
        let (name, value) = (quoted(self.name), quoted(self.text(row)));
        format!(
            "{}, which is not {wanted}; correct it, or leave such rows out with where: {name} != {value}",
            self.cite(row)
        )
    }

    /// The cell's place in the column's order.
    pub fn key(&self, row: Row) -> Outcome<Key> {
        let cell = self.text(row);
        let number = (self.kind == Kind::Number).then(|| self.number(row)).flatten();
        let date = (self.kind == Kind::Date).then(|| self.date(row)).flatten();
        match (number, date) {
            (Some(Meaning::One(number)), _) => Ok(Key::Number(number)),
            (Some(Meaning::Either(..)), _) => Err(self.number_problem(row)),
            (_, Some(Meaning::One(date))) => Ok(Key::Date(date.instant())),
            (_, Some(Meaning::Either(..))) => Err(self.date_problem(row)),
            _ if cell.is_empty() => Ok(Key::Blank),
            _ => Ok(Key::Text(text::label(cell))),
        }
    }

    /// Equal for cells that belong in one group.
    pub fn identity(&self, row: Row) -> String {
        match self.key(row) {
            Ok(Key::Number(number)) if !self.keeps_spelling => number.normalized().to_plain_string(),
            Ok(Key::Date(instant)) => instant.to_string(),
            Ok(Key::Text(label)) => label,
            _ => text::fold(self.text(row)),
        }
    }

    /// The cell as it is output: a plain decimal, an ISO date, or else as written. `None` if it is blank.
    pub fn show(&self, row: Row) -> Option<String> {
        if self.kind == Kind::Number
            && !self.keeps_spelling
            && let Some(Meaning::One(number)) = self.number(row)
        {
            return Some(number.to_plain_string());
        }
        if self.kind == Kind::Date
            && let Some(Meaning::One(date)) = self.date(row)
        {
            return Some(date.to_string());
        }
        Some(self.text(row).to_owned()).filter(|cell| !cell.is_empty())
    }

    /// Whether the cell holds text in a column of numbers or dates.
    pub fn is_stray(&self, row: Row) -> bool {
        matches!(self.kind, Kind::Number | Kind::Date) && matches!(self.key(row), Ok(Key::Text(_)))
    }

    pub fn holds_stray(&self, value: &str) -> bool {
        let label = text::label(value);
        self.table.rows.iter().any(|row| text::label(self.text(*row)) == label && self.is_stray(*row))
    }
}

/// A table's columns, each surveyed when it is first used.
pub struct Columns<'a> {
    table: &'a Table,
    surveyed: Vec<OnceCell<Column<'a>>>,
}

impl<'a> Columns<'a> {
    pub fn of(table: &'a Table) -> Self {
        Self { table, surveyed: (0..table.names.len().max(1)).map(|_| OnceCell::new()).collect() }
    }

    pub fn named(&self, name: &str) -> Outcome<&Column<'a>> {
        // An empty JSON array names no columns, so any name stands for an empty one.
        if self.table.names.is_empty() && self.table.rows.is_empty() {
            return Ok(self.at(0));
        }
        self.table.find(name).map(|index| self.at(index))
    }

    pub fn all(&self) -> Vec<&Column<'a>> {
        self.table.columns().map(|index| self.at(index)).collect()
    }

    fn at(&self, index: usize) -> &Column<'a> {
        self.surveyed[index].get_or_init(|| Column::survey(self.table, index))
    }

    /// How the table and the columns used so far were read, and what a caller should know about them.
    pub fn report(&self) -> (Reading, Vec<String>) {
        let used = || self.surveyed.iter().filter_map(OnceCell::get);
        let reading = Reading {
            decimal: unanimous(used().filter(|column| column.uses_mark).map(|column| column.mark)),
            date_order: unanimous(used().filter(|column| column.uses_order).map(|column| column.order)),
            ..self.table.reading.clone()
        };
        (reading, self.table.notes.iter().chain(used().flat_map(|column| &column.notes).take(20)).cloned().collect())
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)?
}
