//! Splits a function's doc comment into its description and those of its arguments, which WIT has no place for.

const HEADINGS: [&str; 4] = ["args", "arguments", "parameters", "params"];

#[derive(Debug, PartialEq)]
pub(crate) struct Comment {
    pub(crate) description: String,
    /// One for each parameter, and empty where the comment says nothing.
    pub(crate) arguments: Vec<String>,
}

impl Comment {
    /// A line counts only if it names one of `params`, so all else stays in the description.
    pub(super) fn parse(text: &str, params: &[&str]) -> Self {
        let params: Vec<String> = params.iter().map(|name| folded(name)).collect();
        let mut arguments = vec![String::new(); params.len()];
        let mut kept: Vec<&str> = Vec::new();
        // The argument whose text may go on, and the indent of its first line.
        let mut open: Option<(usize, usize)> = None;
        let mut under_heading = false;
        for line in text.lines() {
            let (words, indent) = (line.trim(), line.len() - line.trim_start().len());
            let named = entry(words, under_heading)
                .and_then(|(name, text)| Some((params.iter().position(|param| *param == folded(name))?, text)));
            match (named, open) {
                (Some((index, text)), _) => {
                    if let Some(last) = kept.iter().rposition(|line| !line.is_empty())
                        && is_heading(kept[last])
                    {
                        kept.truncate(last);
                    }
                    arguments[index] = text.into();
                    open = Some((index, indent));
                }
                (None, Some((index, first))) if indent > first && !words.is_empty() => {
                    arguments[index] = format!("{} {words}", arguments[index]).trim_start().into();
                }
                _ => {
                    open = None;
                    under_heading = is_heading(words) || (under_heading && words.is_empty());
                    if !words.is_empty() || kept.last().is_some_and(|last| !last.is_empty()) {
                        kept.push(line.trim_end());
                    }
                }
            }
        }
        Self { description: kept.join("\n").trim().into(), arguments }
    }
}

/// `max-count`, `max_count` and `maxCount` are one name.
fn folded(name: &str) -> String {
    name.replace(['-', '_'], "").to_lowercase()
}

fn is_heading(line: &str) -> bool {
    let title = line.trim_matches(['#', '*', ':', ' ']);
    HEADINGS.iter().any(|heading| heading.eq_ignore_ascii_case(title))
}

/// The name and the text of a line in the style of JSDoc, Sphinx, rustdoc or Google's Python guide.
fn entry(line: &str, under_heading: bool) -> Option<(&str, &str)> {
    let tagged = line.strip_prefix("@param ").or_else(|| line.strip_prefix(":param "));
    let listed = line.strip_prefix("- ").or_else(|| line.strip_prefix("* "));
    let rest = without_type(tagged.or(listed).or(under_heading.then_some(line))?, '{', '}');
    let rest = rest.trim_start_matches(['`', '*', '[']);
    let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '-' && c != '_')?);
    let rest = without_type(rest.trim_start_matches(['`', '*', ']']), '(', ')');
    let separated =
        rest.strip_prefix(':').or_else(|| ["- ", "– ", "— "].iter().find_map(|dash| rest.strip_prefix(dash)));
    Some((name, separated.or(tagged.and(Some(rest)))?.trim()))
}

fn without_type(text: &str, open: char, close: char) -> &str {
    let after = text.trim_start().strip_prefix(open).and_then(|rest| rest.split_once(close));
    after.map_or(text, |(_, rest)| rest).trim_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_convention_describes_arguments_and_leaves_the_description() {
        for text in [
            "Counts.\n\n# Arguments\n\n* `text` - What to\n  read.\n* `max-count` - How many.\n\nNever fails.",
            "Counts.\n\nArgs:\n    text (str): What to\n        read.\n    max_count: How many.\n\nNever fails.",
            "Counts.\n\n@param {string} text - What to read.\n@param [maxCount] How many.\n\nNever fails.",
            "Counts.\n\n:param text: What to read.\n:param max_count: How many.\n\nNever fails.",
            "Counts.\n\n- `text`: What to read.\n- **max-count**: How many.\n\nNever fails.",
        ] {
            let Comment { description, arguments } = Comment::parse(text, &["text", "max-count"]);
            assert_eq!(description, "Counts.\n\nNever fails.", "{text}");
            assert_eq!(arguments, ["What to read.", "How many."], "{text}");
        }
    }

    #[test]
    fn prose_that_only_looks_like_an_argument_stays() {
        let text = "text: is read.\n- text is never changed\n- `other`: no such argument\n\nArguments:\n@param é";
        assert_eq!(
            Comment::parse(text, &["text"]),
            Comment { description: text.into(), arguments: vec![String::new()] }
        );
    }
}
