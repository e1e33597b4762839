//! Markdown as styled text. HTML stays source, and a link shows where it leads instead of leading there.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::detail_page::DetailPage;
use super::wrap;
use super::wrap::WrapOptions;

type Cell = Vec<Span<'static>>;

/// Deeper nesting is not indented further.
const MAX_MARGINS: usize = 8;
const COLUMN_GAP: &str = " │ ";

pub fn render(page: &mut DetailPage, markdown: &str) {
    let mut renderer = Renderer {
        page,
        spans: Vec::new(),
        styles: Vec::new(),
        margins: Vec::new(),
        lists: Vec::new(),
        bullet: None,
        links: Vec::new(),
        table: Vec::new(),
        in_code: false,
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(markdown, options) {
        if renderer.page.room() == 0 {
            break;
        }
        renderer.take(event);
    }
    renderer.flush();
}

struct Renderer<'s, 't> {
    page: &'s mut DetailPage<'t>,
    /// The paragraph or cell so far.
    spans: Cell,
    styles: Vec<Style>,
    /// What each enclosing quote or item puts before a line.
    margins: Vec<String>,
    /// The next number of each enclosing list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// Takes the place of the innermost margin, once.
    bullet: Option<String>,
    links: Vec<String>,
    table: Vec<Vec<Cell>>,
    in_code: bool,
}

impl Renderer<'_, '_> {
    fn take(&mut self, event: Event) {
        let theme = self.page.theme;
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(code) | Event::Html(code) if self.in_code => {
                let margin = format!("{}│ ", self.margin());
                self.page.code(&margin, &code);
            }
            Event::Text(text) => self.push(&text, Style::new()),
            Event::Code(code) | Event::Html(code) | Event::InlineHtml(code) => {
                self.push(&code, theme.style("code"))
            }
            Event::SoftBreak => self.push(" ", Style::new()),
            Event::HardBreak => self.push("\n", Style::new()),
            Event::TaskListMarker(done) => self.push(if done { "[✓] " } else { "[ ] " }, Style::new()),
            Event::Rule => {
                self.gap();
                self.page.styled("border", "─".repeat(self.page.width.into()));
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let theme = self.page.theme;
        match tag {
            Tag::Paragraph | Tag::Table(_) if self.bullet.is_none() => self.gap(),
            Tag::Heading { level, .. } => {
                self.gap();
                self.enter(theme.style(if level <= HeadingLevel::H2 { "heading" } else { "title" }));
                self.push(&format!("{} ", "#".repeat(level as usize)), theme.style("muted"));
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => {
                self.gap();
                self.in_code = true;
            }
            Tag::BlockQuote(_) => {
                self.gap();
                self.margins.push("│ ".into());
            }
            Tag::List(first) => {
                if self.lists.is_empty() {
                    self.gap()
                } else {
                    self.flush()
                }
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)?.saturating_add(1)));
                let bullet = number.map_or("• ".into(), |number| format!("{number}. "));
                self.margins.push(" ".repeat(bullet.chars().count()));
                self.bullet = Some(bullet);
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => self.enter(Style::new().italic()),
            Tag::Strong => self.enter(Style::new().bold()),
            Tag::Strikethrough => self.enter(Style::new().crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph => self.flush(),
            TagEnd::Heading(_) => {
                self.flush();
                self.styles.pop();
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => self.in_code = false,
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.flush();
                self.margins.pop();
                self.bullet = None;
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.spans);
                self.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => table(self.page, std::mem::take(&mut self.table)),
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                let is_shown = |url: &String| self.spans.last().is_some_and(|text| text.content == **url);
                if let Some(url) = self.links.pop().filter(|url| !is_shown(url)) {
                    self.push(&format!(" ({url})"), self.page.theme.style("muted"));
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn enter(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    /// An entity may spell a control character, so text is made safe only after parsing.
    fn push(&mut self, text: &str, style: Style) {
        self.spans
            .push(Span::styled(crate::base::text::visible(text).into_owned(), self.style().patch(style)));
    }

    fn margin(&mut self) -> String {
        let mut margins = self.margins[self.margins.len().saturating_sub(MAX_MARGINS)..].to_vec();
        if let (Some(innermost), Some(bullet)) = (margins.last_mut(), self.bullet.take()) {
            *innermost = bullet;
        }
        margins.concat()
    }

    fn gap(&mut self) {
        self.flush();
        self.page.blank();
    }

    fn flush(&mut self) {
        if self.spans.is_empty() {
            return;
        }
        let margins = [self.margin(), self.margin()];
        let width =
            self.page.width.saturating_sub(margins[0].chars().count() as u16).max(self.page.width / 2);
        for (index, mut line) in
            wrap::wrap(std::mem::take(&mut self.spans), WrapOptions::prose(width, 0)).into_iter().enumerate()
        {
            line.spans.insert(0, self.page.theme.span("muted", &margins[index.min(1)]));
            self.page.lines.push(line);
        }
    }
}

/// Narrow columns keep their width and wide ones share the rest. Where even that fails, rows become lists.
fn table(page: &mut DetailPage, rows: Vec<Vec<Cell>>) {
    let Some((head, body)) = rows.split_first() else { return };
    let mut room = usize::from(page.width).saturating_sub(head.len().saturating_sub(1) * 3);
    if room < head.len() * 8 {
        for row in body {
            page.blank();
            let named = head.iter().zip(row).filter(|(_, cell)| !cell.is_empty());
            page.fields(named.map(|(name, cell)| {
                (Line::from(name.clone()).to_string(), Line::from(cell.clone()).to_string())
            }));
        }
        return;
    }
    let natural = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| wrap::width(cell)).max().unwrap_or(0)
    };
    let mut widths: Vec<u16> = (0..head.len()).map(natural).collect();
    let mut narrowest_first: Vec<usize> = (0..head.len()).collect();
    narrowest_first.sort_by_key(|column| widths[*column]);
    for (done, column) in narrowest_first.into_iter().enumerate() {
        widths[column] = widths[column].clamp(1, (room / (head.len() - done)) as u16);
        room -= usize::from(widths[column]);
    }
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| wrap::wrap(cell.clone(), WrapOptions::prose(*width, 0)))
            .collect();
        for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line =
                Line::default().style(page.theme.style(if index == 0 { "heading" } else { "text" }));
            for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                line.extend((column > 0).then(|| page.theme.span("border", COLUMN_GAP)));
                line.extend(wrap::pad(
                    cell.get(depth).map(|line| line.spans.clone()).unwrap_or_default(),
                    *width,
                ));
            }
            page.lines.push(line);
        }
    }
}
