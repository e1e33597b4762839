//! The verdict on a shell call, without parsing the many lines that only read.

use std::borrow::Cow;

use foldhash::HashMap;

use super::key::Key;
use super::tally::CallClass;
use crate::agent::shell_line::{Class, Line};

const REMEMBERED: usize = 1 << 13;
const GIT_READERS: [&str; 9] =
    ["log", "show", "diff", "status", "grep", "blame", "ls-files", "rev-parse", "branch"];
/// The bytes that stand for themselves in a word. A table, since a `match` mispredicts in every path.
const IS_LITERAL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphabetic() || matches!(byte, b'*'..=b':' | b'_' | b'=' | b'@' | b'%' | b'~');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy, Hash)]
pub enum Command<'a> {
    Line(&'a str),
    Words(&'a [Cow<'a, str>]),
}

/// Agents repeat their commands, and copies repeat them again.
#[derive(Default)]
pub struct Judge(HashMap<Key, CallClass>);

impl Judge {
    pub fn verdict(&mut self, command: Command) -> CallClass {
        command.at_a_glance().unwrap_or_else(|| {
            if self.0.len() == REMEMBERED {
                self.0.clear();
            }
            *self.0.entry(Key::of(command)).or_insert_with(|| command.parse().0)
        })
    }
}

impl Command<'_> {
    /// As a person would type it.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Line(text) => (*text).into(),
            Self::Words(words) => shell_words::join(*words).into(),
        }
    }

    /// With the paths that it writes.
    pub fn judge(self) -> (CallClass, Vec<String>) {
        self.at_a_glance().map_or_else(|| self.parse(), |verdict| (verdict, Vec::new()))
    }

    fn parse(self) -> (CallClass, Vec<String>) {
        let line = match self {
            Self::Line(text) => Line::parse(text),
            Self::Words(words) => Line::of_words(words),
        };
        let verdict = match line.class() {
            Class::Plain => CallClass::Plain,
            Class::Wrapped => CallClass::Wrapped,
            Class::Unwrapped => CallClass::Unwrapped,
        };
        (verdict, line.writes().into())
    }

    /// Only for a row of the commonest readers and the wrapper, which expands nothing and writes nothing.
    fn at_a_glance(self) -> Option<CallClass> {
        let Self::Line(mut rest) = self else { return None };
        let mut verdict = CallClass::Plain;
        while let Some(program) = word(&mut rest)? {
            // Options by which these would run another program.
            let mut is_harmless = match program {
                "cat" | "cd" | "cut" | "diff" | "echo" | "file" | "grep" | "head" | "jq" | "ls" | "nl"
                | "pwd" | "sed" | "sort" | "stat" | "tail" | "tr" | "tree" | "true" | "uniq" | "wc"
                | "rg" | "find" => true,
                "git" => false,
                _ if program.rsplit('/').next() == Some("audit-sandbox")
                    && !program.contains(['=', '"', '\'']) =>
                {
                    verdict = CallClass::Wrapped;
                    true
                }
                _ => return None,
            };
            let mut is_directory = false;
            while let Some(argument) = word(&mut rest)? {
                match program {
                    "rg" | "find"
                        if argument.starts_with("--pre")
                            || argument.starts_with("-exec")
                            || argument.starts_with("-ok") =>
                    {
                        return None;
                    }
                    // Quotes could hide such an option.
                    "rg" | "find"
                        if argument.contains(['"', '\''])
                            && argument.trim_start_matches(['"', '\'']).starts_with('-') =>
                    {
                        return None;
                    }
                    "git" if !is_harmless && !is_directory && argument != "-C" => {
                        is_harmless = GIT_READERS.contains(&argument).then_some(true)?
                    }
                    _ => is_directory = !is_directory && argument == "-C",
                }
            }
            is_harmless.then_some(())?;
            match ["&&", "||", "|", ";"].iter().find_map(|operator| rest.strip_prefix(operator)) {
                Some(next) if !next.trim_start_matches(' ').is_empty() => rest = next,
                _ => return rest.is_empty().then_some(verdict),
            }
        }
        None
    }
}

/// Takes the next word, with its quotes. `Some(None)` at an operator or the end, and `None` at anything subtle.
fn word<'a>(rest: &mut &'a str) -> Option<Option<&'a str>> {
    *rest = rest.trim_start_matches(' ');
    if let Some(after) = ["2>&1", "2>/dev/null"].iter().find_map(|it| rest.strip_prefix(it)) {
        let silence = &rest[..rest.len() - after.len()];
        *rest = after;
        return matches!(after.as_bytes(), [] | [b' ' | b'|' | b';' | b'&', ..]).then_some(Some(silence));
    }
    let (bytes, mut end) = (rest.as_bytes(), 0);
    while let Some(&byte) = bytes.get(end) {
        end += match byte {
            _ if IS_LITERAL[usize::from(byte)] => 1,
            b' ' | b'&' | b'|' | b';' => break,
            b'\'' => memchr::memchr(b'\'', &bytes[end + 1..])? + 2,
            b'"' => {
                let inside = &bytes[end + 1..][..memchr::memchr(b'"', &bytes[end + 1..])?];
                (memchr::memchr2(b'$', b'`', inside).is_none() && !inside.ends_with(b"\\"))
                    .then_some(inside.len() + 2)?
            }
            _ => return None,
        };
    }
    let (word, after) = rest.split_at(end);
    *rest = after;
    Some((end > 0).then_some(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PROGRAMS: &str =
        "(cat|cd|sed|rg|find|git|echo|audit-sandbox|/opt/audit-sandbox|A=/audit-sandbox|make|tee)";
    const ARGUMENTS: &str = r#"( (log|-C|bisect|run|make|-n|--pre|-exec|'-exec'|-""ok|x/y|'a \| b'|"a\|b"|"\$\(make\)"|`make`|2>&1|2>/dev/null|> x|#|'|"\\")){0,3}"#;

    #[test]
    fn the_commonest_lines_are_not_parsed() {
        for (line, verdict) in [
            ("cd /src && rg -n \"fn (a|b)\" . 2>/dev/null | head -5", Some(CallClass::Plain)),
            ("git -C /src log --oneline; sed -n '1,9p' a.rs", Some(CallClass::Plain)),
            ("/usr/local/bin/audit-sandbox /src cargo test 2>&1 | tail", Some(CallClass::Wrapped)),
            ("cat a && cargo test", None),
        ] {
            assert_eq!(Command::Line(line).at_a_glance(), verdict, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn a_glance_never_disagrees_with_the_parser(
            line in proptest::string::string_regex(&format!(r"{PROGRAMS}{ARGUMENTS}(( && | \| |;|\n| & ){PROGRAMS}{ARGUMENTS})?")).unwrap()
        ) {
            if let Some(verdict) = Command::Line(&line).at_a_glance() {
                prop_assert_eq!(Command::Line(&line).parse(), (verdict, Vec::new()));
            }
        }
    }
}
