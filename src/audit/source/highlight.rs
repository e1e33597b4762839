//! Source text as classified tokens. The theme, not the highlighter, chooses their colours.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::base::text;

/// Minified code and crafted input can keep a grammar's patterns busy. What is past these stays plain.
const MAX_LINE_BYTES: usize = 2000;
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    Plain,
    Comment,
    String,
    Constant,
    Keyword,
    Function,
    Type,
}

/// One line's tokens, made safe to show.
pub type Tokens = Vec<(Class, String)>;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first scope that fits decides.
static CLASSES: LazyLock<Vec<(Scope, Class)>> = LazyLock::new(|| {
    let classes = [
        ("comment", Class::Comment),
        ("string", Class::String),
        ("constant", Class::Constant),
        ("keyword.operator", Class::Plain),
        ("keyword", Class::Keyword),
        ("storage", Class::Keyword),
        ("entity.name.function", Class::Function),
        ("support.function", Class::Function),
        ("variable.function", Class::Function),
        ("entity.name", Class::Type),
        ("support.type", Class::Type),
        ("support.class", Class::Type),
    ];
    classes.into_iter().filter_map(|(name, class)| Some((Scope::new(name).ok()?, class))).collect()
});

pub fn plain(source: &str) -> Vec<Tokens> {
    source.lines().map(plain_line).collect()
}

fn plain_line(line: &str) -> Tokens {
    vec![(Class::Plain, safe(line))]
}

fn safe(token: &str) -> String {
    text::visible(token.trim_end_matches('\n')).into_owned()
}

pub fn highlight(file: &str, source: &str) -> Vec<Tokens> {
    let path = Path::new(file);
    let by_name = [path.file_name(), path.extension()].into_iter().flatten();
    let by_name = by_name.filter_map(|name| SYNTAXES.find_syntax_by_extension(name.to_str()?)).next();
    let first_line = source.lines().next().filter(|line| line.len() <= MAX_LINE_BYTES);
    let Some(syntax) = by_name.or_else(|| SYNTAXES.find_syntax_by_first_line(first_line?)) else {
        return plain(source);
    };
    let (mut parser, mut scopes, start) = (ParseState::new(syntax), ScopeStack::new(), Instant::now());
    let mut classify = |line: &str| -> Option<Tokens> {
        if line.len() > MAX_LINE_BYTES || start.elapsed() > TIMEOUT {
            return None;
        }
        let changes = parser.parse_line(line, &SYNTAXES).ok()?;
        let mut tokens = Tokens::new();
        for (token, change) in ScopeRegionIterator::new(&changes, line) {
            scopes.apply(change).ok()?;
            match (tokens.last_mut(), class_of(&scopes)) {
                _ if token.is_empty() => {}
                (Some((last, text)), class) if *last == class => text.push_str(&safe(token)),
                (_, class) => tokens.push((class, safe(token))),
            }
        }
        Some(tokens)
    };
    source.split_inclusive('\n').map(|line| classify(line).unwrap_or_else(|| plain_line(line))).collect()
}

fn class_of(scopes: &ScopeStack) -> Class {
    let known = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(known).map_or(Class::Plain, |(_, class)| *class)
}
