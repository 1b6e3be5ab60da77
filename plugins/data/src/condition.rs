//! The syntax of `where`: comparisons, joined by `and` and `or`.

use std::ops::Range;

use crate::Outcome;
use crate::text::quoted;

const MAX_LENGTH: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
}

/// A symbol comes before any that it starts with.
const SYMBOLS: [(&str, Operator); 8] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<>", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
];

pub struct Comparison<'a> {
    pub column: &'a str,
    pub operator: Operator,
    pub value: &'a str,
}

/// Alternatives, each of which is comparisons that must all hold.
pub fn parse(source: &str) -> Outcome<Vec<Vec<Comparison<'_>>>> {
    if source.len() > MAX_LENGTH {
        return Err(format!("a condition in where is longer than {MAX_LENGTH} bytes; shorten it"));
    }
    let parsed = tokens(source).and_then(|tokens| {
        let is = |word: &'static str| move |token: &Token| token.is_word(source, word);
        let all = |tokens: &[Token]| tokens.split(is("and")).map(|tokens| comparison(source, tokens)).collect();
        tokens.split(is("or")).map(all).collect()
    });
    parsed.ok_or_else(|| {
        format!(
            "cannot read the condition {}. Write COLUMN OPERATOR VALUE with = != < <= > >= or contains, and join \
             several with `and` or `or`, without parentheses. Put quotes around a name or value that holds one of \
             these; \"\" is a blank cell",
            quoted(source)
        )
    })
}

struct Token {
    span: Range<usize>,
    shape: Shape,
}

#[derive(PartialEq)]
enum Shape {
    Word,
    Quoted,
    Symbol(Operator),
}

impl Token {
    fn is_word(&self, source: &str, word: &str) -> bool {
        self.shape == Shape::Word && source[self.span.clone()].eq_ignore_ascii_case(word)
    }
}

/// A quote counts only at the start of a word, so `O'Neil` needs none.
fn tokens(source: &str) -> Option<Vec<Token>> {
    let symbol = |text: &str| SYMBOLS.into_iter().find(|(symbol, _)| text.starts_with(symbol));
    let (mut tokens, mut rest) = (Vec::new(), source.trim_start());
    while let Some(first) = rest.chars().next() {
        let (length, shape) = if matches!(first, '"' | '\'' | '`') {
            (rest[1..].find(first)? + 2, Shape::Quoted)
        } else if let Some((symbol, operator)) = symbol(rest) {
            (symbol.len(), Shape::Symbol(operator))
        } else {
            let end = rest.char_indices().find(|(at, c)| c.is_whitespace() || symbol(&rest[*at..]).is_some());
            (end.map_or(rest.len(), |(at, _)| at), Shape::Word)
        };
        let start = source.len() - rest.len();
        tokens.push(Token { span: start..start + length, shape });
        rest = rest[length..].trim_start();
    }
    Some(tokens)
}

fn comparison<'a>(source: &'a str, tokens: &[Token]) -> Option<Comparison<'a>> {
    let (at, operator) = tokens.iter().enumerate().find_map(|(at, token)| match token.shape {
        Shape::Symbol(operator) => Some((at, operator)),
        _ => token.is_word(source, "contains").then_some((at, Operator::Contains)),
    })?;
    Some(Comparison { column: operand(source, &tokens[..at])?, operator, value: operand(source, &tokens[at + 1..])? })
}

fn operand<'a>(source: &'a str, tokens: &[Token]) -> Option<&'a str> {
    if let [Token { span, shape: Shape::Quoted }] = tokens {
        return Some(&source[span.start + 1..span.end - 1]);
    }
    let span = tokens.first()?.span.start..tokens.last()?.span.end;
    tokens.iter().all(|token| token.shape == Shape::Word).then(|| &source[span])
}
