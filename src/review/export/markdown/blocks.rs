//! Untrusted text of several lines as Markdown. Its paragraphs, line breaks, lists, commands and code blocks are
//! recognised and written anew, so none of the author's own markup is passed on.

use super::inline;
use crate::audit::run::findings::commands::is_command_line;

const MAX_LIST_DEPTH: usize = 4;
/// GitHub counts no more of a fence's backticks than this.
const MAX_FENCE: usize = 255;
/// Other names, such as `mermaid` or `math`, make a renderer draw the block.
const LANGUAGES: &str = "bash c console cpp csharp css diff dockerfile go graphql html http ini java javascript js \
    json jsx kotlin php py python ruby rust sh shell sql swift toml ts tsx typescript xml yaml yml";

/// What the last line of the output is, which decides what must precede the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Last {
    /// Nothing, or a list item's marker: any block may follow on the same line.
    Opening,
    /// A label, which text may follow on the same line.
    Label,
    Text,
    /// A finished block.
    Block,
}

struct Item {
    /// Of its marker in the author's text.
    source_indent: usize,
    /// Of its content in the output.
    indent: usize,
    is_numbered: bool,
}

pub struct Writer<'a> {
    output: &'a mut String,
    last: Last,
    /// Of the block of ours that holds the text.
    margin: usize,
    /// The open items, outermost first.
    items: Vec<Item>,
}

impl<'a> Writer<'a> {
    pub fn new(output: &'a mut String, margin: usize, last: Last) -> Self {
        Self { output, last, margin, items: Vec::new() }
    }

    /// `text` has no hidden characters. The output does not end in a line break.
    pub fn text(mut self, text: &str) {
        let mut lines = text.split('\n').peekable();
        while let Some(line) = lines.next() {
            let (indent, mut content) = (indent_of(line), line.trim());
            if content.is_empty() {
                if self.last == Last::Text {
                    self.last = Last::Block;
                }
                continue;
            }
            let marker = list_marker(content);
            match marker {
                Some((number, rest)) => {
                    self.item(indent, number);
                    content = rest;
                }
                None => self.close_items(indent),
            }
            let inner = self.items.last().map_or(0, |item| item.source_indent + 3);
            if let Some((fence, language)) = opening_fence(content) {
                let closes = |line: &str| {
                    line.trim().starts_with(fence) && line.trim().trim_matches(['`', '~']).is_empty()
                };
                let indent = if marker.is_some() { line.trim_end().len() - content.len() } else { indent };
                let code = lines.by_ref().take_while(|line| !closes(line)).map(|line| unindent(line, indent));
                self.code(language, &Vec::from_iter(code));
            } else if marker.is_none() && indent >= inner + 4 {
                let mut code = vec![unindent(line, inner + 4)];
                code.extend(
                    std::iter::from_fn(|| lines.next_if(|it| indent_of(it) >= inner + 4))
                        .map(|it| unindent(it, inner + 4)),
                );
                self.code("", &code);
            } else if is_command_line(content) && !content.contains('`') {
                let mut code = vec![content];
                let goes_on = |previous: &str, line: &str| {
                    previous.ends_with(['\\', '|']) || previous.ends_with("&&") || is_command_line(line)
                };
                while let Some(line) = lines.next_if(|line| goes_on(code[code.len() - 1], line)) {
                    code.push(unindent(line, indent).trim_end());
                }
                self.commands(&code);
            } else {
                self.line(content);
            }
        }
    }

    pub fn code(&mut self, language: &str, lines: &[&str]) {
        let runs = lines.iter().flat_map(|line| line.split(|character| character != '`'));
        let length = runs.map(str::len).max().unwrap_or(0).max(2) + 1;
        // A line that is indented by four closes no fence.
        let extra = if length > MAX_FENCE { "    " } else { "" };
        let fence = "`".repeat(length.min(MAX_FENCE));
        let language =
            LANGUAGES.split(' ').find(|known| known.eq_ignore_ascii_case(language)).unwrap_or("text");
        self.start_block();
        self.output.extend([&fence, language]);
        for line in lines {
            if line.is_empty() {
                self.output.push('\n');
            } else {
                self.new_line();
                self.output.extend([extra, line]);
            }
        }
        self.new_line();
        self.output.push_str(&fence);
        self.last = Last::Block;
    }

    /// A single command that follows a label or a marker stays on that line.
    fn commands(&mut self, lines: &[&str]) {
        match lines {
            [command]
                if self.last == Last::Label || (self.last == Last::Opening && !self.items.is_empty()) =>
            {
                self.line(&format!("`{command}`"))
            }
            _ => self.code("sh", lines),
        }
    }

    fn line(&mut self, content: &str) {
        match self.last {
            Last::Label => self.output.push(' '),
            Last::Text => {
                // Unlike a backslash, two spaces do not change a command that is read in the Markdown itself.
                self.output.push_str("  ");
                self.new_line();
            }
            Last::Opening | Last::Block => self.start_block(),
        }
        self.output.push_str(&inline::line(content));
        self.last = Last::Text;
    }

    fn item(&mut self, source_indent: usize, number: Option<&str>) {
        let outer = self.items.iter().take_while(|item| item.source_indent + 2 <= source_indent).count();
        let depth = outer.min(MAX_LIST_DEPTH - 1);
        let continues_a_list = self.items.get(depth).is_some_and(|item| item.is_numbered == number.is_some());
        self.items.truncate(depth);
        if continues_a_list {
            self.new_line()
        } else {
            self.start_block()
        }
        let marker = number.map_or("- ".into(), |number| format!("{number}. "));
        self.output.push_str(&marker);
        self.items.push(Item {
            source_indent,
            indent: self.indent() + marker.len(),
            is_numbered: number.is_some(),
        });
        self.last = Last::Opening;
    }

    /// Leaves the items that a line of this indent is not part of.
    fn close_items(&mut self, source_indent: usize) {
        let open = self.items.iter().take_while(|item| item.source_indent < source_indent).count();
        if open < self.items.len() {
            self.items.truncate(open);
            self.last = Last::Block;
        }
    }

    fn start_block(&mut self) {
        if self.last != Last::Opening {
            self.output.push('\n');
            self.new_line();
        }
    }

    fn new_line(&mut self) {
        self.output.push('\n');
        self.output.extend(std::iter::repeat_n(' ', self.indent()));
    }

    fn indent(&self) -> usize {
        self.items.last().map_or(self.margin, |item| item.indent)
    }
}

fn indent_of(line: &str) -> usize {
    line.bytes().map_while(|byte| [(b' ', 1), (b'\t', 4)].iter().find(|it| it.0 == byte).map(|it| it.1)).sum()
}

fn unindent(line: &str, by: usize) -> &str {
    match line.strip_prefix('\t') {
        Some(rest) if by >= 4 => rest,
        _ => &line[line.bytes().take(by).take_while(|byte| *byte == b' ').count()..],
    }
}

/// The item's number if it has one, and its text.
fn list_marker(content: &str) -> Option<(Option<&str>, &str)> {
    let (marker, rest) = content.split_once(' ')?;
    let number = marker.strip_suffix(['.', ')']);
    let number =
        number.filter(|it| (1..=4).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_digit()));
    (number.is_some() || matches!(marker, "-" | "*" | "•")).then(|| (number, rest.trim_start()))
}

/// The fence, and the language that it names.
fn opening_fence(content: &str) -> Option<(&str, &str)> {
    let mark = content.chars().next().filter(|it| matches!(it, '`' | '~'))?;
    let (fence, language) = content.split_at(content.len() - content.trim_start_matches(mark).len());
    let language = language.trim();
    // More than a name after the fence is text, which must not be lost.
    let is_name =
        language.len() <= 20 && language.chars().all(|it| it.is_ascii_alphanumeric() || "+#-".contains(it));
    (fence.len() >= 3 && is_name).then_some((fence, language))
}
