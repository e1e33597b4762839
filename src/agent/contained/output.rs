//! Reads what an agent prints when it has no screen.

use std::io::{BufRead, BufReader, Read};

use crate::agent::Agent;
use crate::agent::launcher::Said;
use crate::base::text;

/// A longer line is skipped. It holds a tool's result, not words for the operator.
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_CHARACTERS: usize = 4000;

/// Returns when the stream ends. What is not one of the agent's events counts as its words.
pub fn read_events(agent: Agent, stream: impl Read, mut hear: impl FnMut(Said)) {
    for_each_line(stream, |line| match agent.launcher().read_line(line) {
        Ok(Some(Said::Words(words))) => hear(Said::Words(shortened(&words))),
        Ok(Some(Said::Error(error))) => hear(Said::Error(shortened(&error))),
        Err(_) if !line.starts_with('{') => hear(Said::Words(shortened(line))),
        Ok(None) | Err(_) => {}
    });
}

pub fn last_line(stream: impl Read) -> Option<String> {
    let mut last = None;
    for_each_line(stream, |line| last = Some(shortened(line)));
    last
}

fn shortened(words: &str) -> String {
    text::shorten(words.trim(), MAX_CHARACTERS).into_owned()
}

fn for_each_line(stream: impl Read, mut read: impl FnMut(&str)) {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while let Ok(length @ 1..) = stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
        if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            let _ = stream.skip_until(b'\n');
        } else if !line.trim_ascii().is_empty() {
            read(String::from_utf8_lossy(&line).trim());
        }
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parents_words_count_and_an_endless_line_is_skipped() {
        let line = |parent, words| {
            format!(
                r#"{{"type":"assistant","parent_tool_use_id":{parent},"message":{{"content":[{{"text":"{words}"}}]}}}}"#
            )
        };
        let lines =
            ["x".repeat(3 << 20), line("null", "mine"), line("\"toolu_1\"", "a subagent's"), "{cut".into()];
        let mut heard = Vec::new();
        read_events(Agent::Claude, lines.join("\n").as_bytes(), |said| heard.push(said));
        assert_eq!(heard, [Said::Words("mine".into())]);
    }
}
