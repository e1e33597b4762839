//! Telling shell commands from the prose, names and paths around them in a record's text.

use crate::base::quoting::is_assignment;

/// Programs that do something useful with no operand.
const WHOLE_ALONE: &str = "ctest jest make mocha nox phpunit pytest rake rspec tox vitest";

const PROGRAMS: &str = "ab awk aws bash bun bundle cargo cat cc cd chmod clang cmake composer cp curl dart deno \
    diff dig docker dotnet echo elixir env export find flask flutter g++ gcc gcloud gh git go gradle grep gunicorn \
    helm java javac jq kubectl ln ls mix mkdir mv mvn mysql nc node npm npx openssl perl php pip pipenv pipx pnpm \
    podman poetry printf psql python rails redis-cli rg rm ruby rustc sed sh sqlite ssh sudo swift tar terraform \
    timeout touch ts-node tsc tsx unzip uv uvicorn valgrind wget wrangler yarn zip";

/// Openings that do nothing until a further operand follows.
const NEED_OPERAND: [&str; 14] = [
    "pip install",
    "pip download",
    "npm run",
    "npm exec",
    "pnpm run",
    "yarn run",
    "bun run",
    "go run",
    "uv run",
    "poetry run",
    "bundle exec",
    "docker run",
    "docker exec",
    "git clone",
];

/// Words that follow "make", "go" or "find" in a sentence, and hardly ever in a command.
const PROSE_WORDS: [&str; 14] =
    ["a", "an", "the", "sure", "that", "to", "is", "are", "was", "and", "of", "with", "whether", "it"];

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The program without its version (`python3.12` is `python`), and its arguments.
fn invocation(text: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = text.split_whitespace().skip_while(|word| is_assignment(word));
    let program = words.next()?;
    let name = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let is_known = is_listed(PROGRAMS, name) || is_listed(WHOLE_ALONE, name);
    let is_local =
        ["./", "vendor/bin/", "node_modules/.bin/", ".venv/bin/"].iter().any(|it| name.starts_with(it));
    (is_known || is_local).then(|| (name, words.collect()))
}

/// Whether a line that no backticks mark is a command, and no sentence.
pub fn is_command_line(line: &str) -> bool {
    let line = line.trim();
    let ends_a_sentence = line.strip_suffix(['.', ':']).is_some_and(|rest| !rest.ends_with([' ', '.', '/']));
    let is_plain_command = |(name, arguments): (&str, Vec<&str>)| {
        let mut unquoted = arguments.iter().take_while(|word| !word.contains(['\'', '"', '#']));
        (!arguments.is_empty() || is_listed(WHOLE_ALONE, name) || name.ends_with(".sh"))
            && !unquoted.any(|word| PROSE_WORDS.contains(word))
    };
    line.starts_with("$ ")
        || (!line.contains('`') && !ends_a_sentence && invocation(line).is_some_and(is_plain_command))
}

/// Whether `text` could run as it stands: it names a program, and lacks no operand and no part.
pub fn is_whole_command(text: &str) -> bool {
    let Some((name, arguments)) = invocation(text) else { return false };
    let operands = Vec::from_iter(arguments.iter().copied().filter(|word| !word.starts_with('-')));
    let opening = format!("{name} {}", operands.first().unwrap_or(&""));
    let needed = match name {
        "cp" | "mv" | "ln" | "chmod" | "diff" => 2,
        _ if NEED_OPERAND.contains(&opening.as_str()) => 2,
        _ if is_listed(WHOLE_ALONE, name) || name.ends_with(".sh") => 0,
        _ if arguments.iter().any(|word| matches!(*word, "--version" | "--test")) => 0,
        _ if name.contains('/') => usize::from(arguments.is_empty()),
        _ => 1,
    };
    let is_cut_off = arguments.last().is_some_and(|last| matches!(*last, "|" | "&&" | "||" | "\\"));
    operands.len() >= needed && !is_cut_off && !arguments.iter().any(|word| is_placeholder(word))
}

/// `...` or `<port>`, which the reader is meant to fill in. In quotes, angle brackets are more likely a payload.
fn is_placeholder(word: &str) -> bool {
    let name = word.split_once('<').and_then(|(_, rest)| rest.split_once('>')).map(|(name, _)| name);
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
    matches!(word, "..." | "…") || (name.is_some_and(is_name) && !word.contains(['\'', '"']))
}

/// The whole commands in `text`: spans in backticks, and lines of their own.
pub fn commands_in(text: &str) -> Vec<String> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let pieces = joined.lines().flat_map(|line| {
        let bare = line.trim_start().trim_start_matches(|it: char| it.is_ascii_digit());
        let bare =
            [". ", ") ", "- ", "* "].iter().find_map(|marker| bare.strip_prefix(marker)).unwrap_or(line);
        line.split('`').skip(1).step_by(2).chain(is_command_line(bare).then_some(bare))
    });
    let pieces = pieces.map(|piece| piece.trim().trim_start_matches("$ "));
    pieces.filter(|piece| is_whole_command(piece)).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_commands_are_found() {
        for command in [
            "pip install --dry-run .",
            "pip3 install -e '.[dev]'",
            "cp -a /src /scratch/copy",
            "go test ./...",
            "node --test",
            "vendor/bin/phpunit --filter Login",
            "curl -d '<b>x</b>' localhost:8000",
            "A=1 pytest",
        ] {
            assert_eq!(commands_in(&format!("Then run `{command}` twice.")), [command]);
            assert_eq!(commands_in(&format!("Steps:\n1. {command}\n2. Read the output.")), [command]);
        }
        assert_eq!(commands_in("```sh\n$ curl -s \\\nlocalhost\n```"), ["curl -s  localhost"]);
    }

    #[test]
    fn fragments_and_sentences_are_not() {
        for text in [
            "`cp -a`",
            "`cp -a /src`",
            "`python3 -c`",
            "`env -i`",
            "`pip install`",
            "`npm run`",
            "`curl localhost:<port>/x`",
            "`git log ...`",
            "`cat x |`",
            "`./shop/auth.py`",
            "make sure that it fails",
            "go to the login page",
            "node runs out of memory.",
        ] {
            assert_eq!(commands_in(text), [""; 0], "{text}");
        }
    }
}
