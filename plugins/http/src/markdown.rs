//! HTML as Markdown for a model: the content without the furniture, with links that can be fetched as they are.

use std::cell::RefCell;

use cofferdam_sdk::Result;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{Context, HandlerResult, Handlers},
    node::Node,
    options::{BulletListMarker, HrStyle, Options},
};
use html5ever::Attribute;
use markup5ever_rcdom::{Handle, NodeData};
use url::Url;

use crate::html;

const NOISE: [&str; 9] = ["head", "title", "script", "style", "template", "nav", "svg", "iframe", "select"];
const MAX_COLUMN_SPAN: usize = 32;

pub(crate) fn from_html(html: &str, url: &Url) -> Result<String> {
    let document = html::parse(html)?;
    let (base, title) = (base(&document, url), title(&document).unwrap_or_default());
    clean(&document, base.as_ref().unwrap_or(url));

    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        hr_style: HrStyle::Dashes,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let markdown =
        HtmlToMarkdown::builder().options(options).add_handler(vec!["table"], table).build().convert(&document)?;
    let markdown = markdown.trim();
    let needs_title = !title.is_empty() && !markdown.is_empty() && find(&document, "h1").is_none();
    Ok(if needs_title { format!("# {title}\n\n{markdown}") } else { markdown.to_owned() })
}

fn base(document: &Handle, url: &Url) -> Option<Url> {
    let base = find(document, "base")?;
    let NodeData::Element { attrs, .. } = &base.data else { return None };
    url.join(&attrs.borrow().iter().find(|attribute| &*attribute.name.local == "href")?.value).ok()
}

fn title(document: &Handle) -> Option<String> {
    let text = find(&find(document, "head")?, "title")?.children.borrow().first()?.clone();
    let NodeData::Text { contents } = &text.data else { return None };
    Some(one_line(&contents.borrow()))
}

fn find(node: &Handle, tag: &str) -> Option<Handle> {
    match &node.data {
        NodeData::Element { name, .. } if &*name.local == tag => Some(node.clone()),
        _ => node.children.borrow().iter().find_map(|child| find(child, tag)),
    }
}

fn clean(node: &Handle, base: &Url) {
    node.children.borrow_mut().retain(|child| match &child.data {
        NodeData::Element { name, attrs, .. } if is_noise(&name.local, &attrs.borrow()) => false,
        NodeData::Element { attrs, .. } => {
            resolve_links(attrs, base);
            clean(child, base);
            true
        }
        _ => true,
    });
}

fn is_noise(tag: &str, attributes: &[Attribute]) -> bool {
    NOISE.contains(&tag)
        || attributes.iter().any(|attribute| match &*attribute.name.local {
            "hidden" => &*attribute.value != "until-found",
            "role" => matches!(&*attribute.value, "navigation" | "search"),
            _ => false,
        })
}

/// Makes links absolute, and drops those that hold code or data instead of an address.
fn resolve_links(attributes: &RefCell<Vec<Attribute>>, base: &Url) {
    attributes.borrow_mut().retain_mut(|attribute| {
        if !matches!(&*attribute.name.local, "href" | "src") {
            return true;
        }
        let url = base.join(&attribute.value).ok().filter(|url| !matches!(url.scheme(), "javascript" | "data"));
        url.map(|url| attribute.value = url.as_str().into()).is_some()
    });
}

/// Replaces the library's tables, which pad every cell to the widest of its column and need a header row.
fn table(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let is = |node: &Node, tags: &[&str]| node.tag_name().is_some_and(|tag| tags.contains(&tag));
    // A table around tables, code or top headings lays out a page, and its cells are blocks of text.
    let is_layout =
        table.node.children().iter().any(|part| part.find(|node| is(node, &["table", "pre", "h1"])).is_some());
    let (mut text, mut rows) = (String::from("\n\n"), Vec::new());
    for part in table.node.children().iter() {
        if is(&part, &["caption"]) {
            text += &(one_line(&handlers.walk_children_content(&part, Context::INLINE)) + "\n\n");
            continue;
        }
        for row in part.children().iter().filter(|row| is(row, &["tr"])) {
            let mut cells = Vec::new();
            for cell in row.children().iter().filter(|cell| is(cell, &["td", "th"])) {
                let content = handlers.walk_children_content(&cell, Context::BLOCK);
                if !is_layout {
                    let span = cell.attr("colspan").and_then(|span| span.parse().ok()).unwrap_or(1_usize);
                    cells.push(one_line(&content).replace('|', "\\|"));
                    cells.resize(cells.len() + span.clamp(1, MAX_COLUMN_SPAN) - 1, String::new());
                } else if !content.trim().is_empty() {
                    text += &format!("{}\n\n", content.trim());
                }
            }
            if cells.iter().any(|cell| !cell.is_empty()) {
                rows.push(cells);
            }
        }
    }
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    if let Some(header) = rows.first_mut() {
        header.resize(columns, String::new());
        rows.insert(1, vec!["---".to_owned(); columns]);
    }
    text.extend(rows.iter().map(|cells| format!("| {} |\n", cells.join(" | "))));
    Some((text + "\n").into())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(html: &str) -> String {
        from_html(html, &"https://a.test/docs/page".parse().unwrap()).unwrap()
    }

    #[test]
    fn content_is_kept_and_furniture_is_dropped() {
        let html = "<title>T</title><style>p{}</style><nav>Menu</nav><div role=navigation>Menu</div><h1>Head</h1>\
            <script>x()</script><p hidden>No</p><ul><li><b>a</b> &eacute;</ul><pre><code>x\n  y</code></pre>\
            <noscript><p>Plain</p></noscript>";
        assert_eq!(converted(html), "# Head\n\n- **a** é\n\n```\nx\n  y\n```\n\nPlain");
    }

    #[test]
    fn the_title_heads_a_page_that_has_no_heading() {
        assert_eq!(converted("<title> A\n page </title><p>Text"), "# A page\n\nText");
    }

    #[test]
    fn links_are_absolute_and_obey_the_base() {
        assert_eq!(
            converted("<a href=../x>x</a> <img alt=i src=i.png>"),
            "[x](https://a.test/x) ![i](https://a.test/docs/i.png)"
        );
        assert_eq!(converted("<base href=//b.test/v2/><a href=x>x</a>"), "[x](https://b.test/v2/x)");
    }

    #[test]
    fn code_and_data_in_links_are_dropped() {
        assert_eq!(converted("<a href='javascript:go()'>Go</a><img src='data:image/png;base64,AAAA'>"), "Go");
    }

    #[test]
    fn a_table_keeps_its_columns_without_padding() {
        let html = "<table><caption>Sums</caption><tr><td colspan=2>a<td>b<tr><td>1|2<td><p>long<p>text<td>3</table>";
        assert_eq!(converted(html), "Sums\n\n| a |  | b |\n| --- | --- | --- |\n| 1\\|2 | long text | 3 |");
    }

    #[test]
    fn a_layout_table_becomes_its_blocks() {
        let html = "<table><tr><td><h2>Side</h2><td><table><tr><th>a<tr><td>1</table></table>";
        assert_eq!(converted(html), "## Side\n\n| a |\n| --- |\n| 1 |");
    }

    #[test]
    fn the_deepest_nesting_that_parses_also_converts() {
        for (tags, levels) in
            [("<blockquote>", 190), ("<ol><li>", 95), ("<table><tr><td>", 48), ("<pre>", 190), ("<em>", 190)]
        {
            assert!(converted(&format!("{}core", tags.repeat(levels))).contains("core"), "{tags}");
        }
    }
}
