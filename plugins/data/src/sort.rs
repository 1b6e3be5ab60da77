//! The order of output rows.

use crate::Outcome;
use crate::column::Key;

/// Resolves each of `name`, `-name`, `name desc` and `name asc` to what it names and whether it descends.
pub fn terms<T>(sort: &[String], resolve: impl Fn(&str) -> Outcome<T>) -> Outcome<Vec<(T, bool)>> {
    let term = |term: &String| {
        let (name, descending) = match (term.strip_prefix('-'), term.rsplit_once([' ', ':'])) {
            (Some(name), _) => (name, true),
            (_, Some((name, word))) if word.eq_ignore_ascii_case("desc") => (name, true),
            (_, Some((name, word))) if word.eq_ignore_ascii_case("asc") => (name, false),
            _ => (term.as_str(), false),
        };
        // A column may really be called `item desc`.
        resolve(term).map(|found| (found, false)).or_else(|_| Ok((resolve(name)?, descending)))
    };
    sort.iter().map(term).collect()
}

/// The first `limit` items in the order of `terms`, ties in their given order. Holds keys for about twice as many.
pub fn first<I: Copy, T>(
    items: impl Iterator<Item = I>,
    terms: &[(T, bool)],
    limit: usize,
    key: impl Fn(I, &T) -> Outcome<Key>,
) -> Outcome<Vec<I>> {
    if terms.is_empty() {
        return Ok(items.take(limit).collect());
    }
    let cut = |kept: &mut Vec<(Vec<Key>, I)>| {
        kept.sort_by(|(left, _), (right, _)| {
            let mut orders =
                left.iter().zip(right).zip(terms).map(|((a, b), (_, descending))| a.compare(b, *descending));
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        kept.truncate(limit);
    };
    let mut kept = Vec::new();
    for item in items {
        kept.push((terms.iter().map(|(term, _)| key(item, term)).collect::<Outcome<_>>()?, item));
        if kept.len() > 2 * limit {
            cut(&mut kept);
        }
    }
    cut(&mut kept);
    Ok(kept.into_iter().map(|(_, item)| item).collect())
}
