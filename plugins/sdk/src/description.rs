//! Doc comments as descriptions.

/// Joins the lines that were wrapped for the width of the source, and keeps those whose layout means something:
/// paragraphs, lists, tables, and indented or fenced code.
pub(crate) fn from_doc_comment(comment: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let margin = comment.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let mut text = String::new();
    let (mut fenced, mut joinable) = (false, false);
    for line in comment.lines() {
        let line = line.get(margin..).unwrap_or_default().trim_end();
        let fence = line.starts_with("```");
        fenced ^= fence;
        let verbatim = fenced || fence || line.is_empty() || line.starts_with([' ', '|', '#']);
        text.push(if joinable && !verbatim && !starts_list_item(line) { ' ' } else { '\n' });
        text.push_str(line);
        joinable = !verbatim;
    }
    text.trim().to_owned()
}

fn starts_list_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    line.starts_with("- ") || line.starts_with("* ") || after_number.starts_with(". ")
}

#[cfg(test)]
mod tests {
    use super::from_doc_comment;

    #[test]
    fn wrapped_lines_are_joined_and_layout_is_kept() {
        let comment = " One\n two.\n\n Modes:\n - a\n 2. b\n ```\n x\n y\n ```\n End.\n";
        assert_eq!(from_doc_comment(comment), "One two.\n\nModes:\n- a\n2. b\n```\nx\ny\n```\nEnd.");
    }
}
