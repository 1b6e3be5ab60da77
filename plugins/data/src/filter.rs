//! Which rows meet the conditions of `where`.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use chrono::Datelike;

use crate::Outcome;
use crate::column::{Column, Columns, Kind, Meaning};
use crate::condition::{self, Comparison, Operator};
use crate::date::{Dateline, Moment, Order};
use crate::number::{Mark, Numeral};
use crate::table::Row;
use crate::text::{self, quoted};

const MAX_COMPARISONS: usize = 100;

/// Conditions that must all hold, each of which is alternatives, each of which is tests that must all hold.
pub struct Filter<'a>(Vec<Vec<Vec<Test<'a>>>>);

struct Test<'a> {
    column: &'a Column<'a>,
    operator: Operator,
    target: Target,
}

enum Target {
    Number(BigDecimal),
    Date(Period),
    Text(String),
}

enum Period {
    Year(i32),
    Month(i32, u32),
    Moment(Moment),
}

/// `Err` is a test that cannot tell, which matters only if no other test decides the row.
type Verdict<'a> = Result<bool, &'a Test<'a>>;

impl<'a> Filter<'a> {
    pub fn new(conditions: &[String], columns: &'a Columns<'a>) -> Outcome<Self> {
        let mut count = 0;
        let mut test = |comparison: Comparison<'_>| {
            count += 1;
            if count > MAX_COMPARISONS {
                return Err(format!("where holds more than {MAX_COMPARISONS} comparisons; use fewer"));
            }
            let column = columns.named(comparison.column)?;
            Ok(Test { column, operator: comparison.operator, target: target(column, &comparison)? })
        };
        let conditions = conditions.iter().map(|condition| {
            condition::parse(condition)?.into_iter().map(|all| all.into_iter().map(&mut test).collect()).collect()
        });
        conditions.collect::<Outcome<_>>().map(Self)
    }

    pub fn accepts(&self, row: Row) -> Outcome<bool> {
        let verdict = decide(
            false,
            self.0
                .iter()
                .map(|any| decide(true, any.iter().map(|all| decide(false, all.iter().map(|test| test.judge(row)))))),
        );
        verdict.map_err(|test| match test.target {
            Target::Date(_) => test.column.date_problem(row),
            _ => test.column.number_problem(row),
        })
    }

    /// The columns that are compared by order, where a blank is neither above nor below.
    pub fn ranged(&self) -> impl Iterator<Item = &'a Column<'a>> {
        self.0.iter().flatten().flatten().filter(|test| orders(test.operator)).map(|test| test.column)
    }
}

/// `decisive` if any verdict is, which is `or` for true and `and` for false.
fn decide<'a>(decisive: bool, verdicts: impl Iterator<Item = Verdict<'a>>) -> Verdict<'a> {
    let mut outcome = Ok(!decisive);
    for verdict in verdicts {
        match verdict {
            Ok(value) if value == decisive => return verdict,
            _ => outcome = outcome.and(verdict),
        }
    }
    outcome
}

fn orders(operator: Operator) -> bool {
    !matches!(operator, Operator::Equal | Operator::Unequal | Operator::Contains)
}

fn target(column: &Column<'_>, comparison: &Comparison<'_>) -> Outcome<Target> {
    let (value, ordered) = (text::trim(comparison.value), orders(comparison.operator));
    let rewrite = |how: &str| format!("cannot compare {} with {}; write {how}", quoted(column.name), quoted(value));
    let (as_number, as_date) = ("the number as 1234.5", "the date as 2024-01-31, 2024-01 or 2024");
    if comparison.operator == Operator::Contains {
        return Ok(Target::Text(text::fold(value)));
    }
    if !ordered && (column.kind == Kind::Text || column.holds_stray(value)) {
        return Ok(Target::Text(text::label(value)));
    }
    if let Some(period) = year_or_month(value).filter(|_| column.kind == Kind::Date) {
        return Ok(Target::Date(period));
    }
    if let Some(date) = Dateline::read(value) {
        let moment = date.value(date.evidence().unwrap_or(Order::Dmy)).filter(|_| !date.is_ambiguous());
        return moment.map(|moment| Target::Date(Period::Moment(moment))).ok_or_else(|| rewrite(as_date));
    }
    if let Some(numeral) = Numeral::read(value).filter(|_| column.kind != Kind::Date) {
        if !ordered && numeral.code_like {
            return Ok(Target::Text(text::label(value)));
        }
        if numeral.unit == Some("%") && !column.has_units {
            return Err(rewrite("the number without %, since the column has none"));
        }
        let mark = numeral.evidence().or((numeral.is_plain() || !numeral.is_ambiguous()).then_some(Mark::Point));
        return mark.and_then(|mark| numeral.value(mark)).map(Target::Number).ok_or_else(|| rewrite(as_number));
    }
    // A misspelt number or date would match no row, which reads like an answer.
    let misspelt = ordered || value.contains(char::is_numeric);
    match column.kind {
        Kind::Number if misspelt => Err(rewrite(as_number)),
        Kind::Date if misspelt => Err(rewrite(as_date)),
        _ => Ok(Target::Text(text::label(value))),
    }
}

fn year_or_month(value: &str) -> Option<Period> {
    let (year, month) = value.split_once('-').map_or((value, None), |(year, month)| (year, Some(month)));
    let year = year.parse().ok().filter(|_| year.len() == 4)?;
    match month {
        None => Some(Period::Year(year)),
        Some(month) => {
            month.parse().ok().filter(|month| (1..=12).contains(month)).map(|month| Period::Month(year, month))
        }
    }
}

impl Period {
    /// Where `moment` lies: before, within or after the period.
    fn place(&self, moment: &Moment) -> Ordering {
        match self {
            Period::Year(year) => moment.day.year().cmp(year),
            Period::Month(year, month) => (moment.day.year(), moment.day.month()).cmp(&(*year, *month)),
            Period::Moment(other) if other.time.is_none() => moment.day.cmp(&other.day),
            Period::Moment(other) => moment.instant().cmp(&other.instant()),
        }
    }
}

impl Test<'_> {
    fn judge(&self, row: Row) -> Verdict<'_> {
        let cell = self.column.text(row);
        if cell.is_empty() && orders(self.operator) {
            return Ok(false);
        }
        match &self.target {
            Target::Text(part) if self.operator == Operator::Contains => Ok(text::fold(cell).contains(part)),
            Target::Text(label) => Ok(self.holds(text::label(cell).cmp(label))),
            Target::Number(target) => self.weigh(row, self.column.number(row), |number| number.cmp(target)),
            Target::Date(period) => self.weigh(row, self.column.date(row), |moment| period.place(moment)),
        }
    }

    fn weigh<T>(&self, row: Row, meaning: Option<Meaning<T>>, place: impl Fn(&T) -> Ordering) -> Verdict<'_> {
        let holds = |value| self.holds(place(&value));
        match meaning {
            Some(Meaning::One(value)) => Ok(holds(value)),
            Some(Meaning::Either(one, other)) => Some(holds(one)).filter(|one| *one == holds(other)).ok_or(self),
            // `n/a` is plainly not 100, but the serial date 45306 may be the day that is asked for.
            None if orders(self.operator) || Numeral::read(self.column.text(row)).is_some() => Err(self),
            None => Ok(self.operator == Operator::Unequal),
        }
    }

    fn holds(&self, place: Ordering) -> bool {
        match self.operator {
            Operator::Equal | Operator::Contains => place.is_eq(),
            Operator::Unequal => place.is_ne(),
            Operator::Less => place.is_lt(),
            Operator::AtMost => place.is_le(),
            Operator::Greater => place.is_gt(),
            Operator::AtLeast => place.is_ge(),
        }
    }
}
