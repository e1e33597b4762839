//! Finds the shell commands that an `exec` script spells out. A command that the script computes is not found.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ShellCall {
    pub command: String,
    pub workdir: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    /// `None` for a template with a substitution.
    Text(Option<String>),
    Sign(char),
}

/// Each `exec_command({ cmd: "..." })`, in the order written.
pub fn shell_calls(mut script: &str) -> Vec<ShellCall> {
    let mut tokens = std::iter::from_fn(|| next_token(&mut script)).peekable();
    let mut calls = Vec::new();
    while let Some(token) = tokens.next() {
        let is_call = token == Token::Word("exec_command")
            && ['(', '{'].into_iter().all(|sign| tokens.next_if_eq(&Token::Sign(sign)).is_some());
        if is_call {
            calls.extend(arguments(&mut tokens));
        }
    }
    calls
}

/// Reads an object up to its closing brace.
fn arguments<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) -> Option<ShellCall> {
    let (mut call, mut member, mut depth) = (ShellCall::default(), Vec::new(), 0usize);
    loop {
        let token = tokens.next()?;
        match token {
            Token::Sign(end @ (',' | '}')) if depth == 0 => {
                if let [key, Token::Sign(':'), Token::Text(Some(value))] = member.as_slice() {
                    match key.name() {
                        "cmd" => call.command.clone_from(value),
                        "workdir" => call.workdir.clone_from(value),
                        _ => {}
                    }
                }
                if end == '}' {
                    return Some(call).filter(|call| !call.command.is_empty());
                }
                member.clear();
                continue;
            }
            Token::Sign('(' | '[' | '{') => depth += 1,
            Token::Sign(')' | ']' | '}') => depth = depth.checked_sub(1)?,
            _ => {}
        }
        // A fourth token is enough to show that the value is no plain string.
        if member.len() < 4 {
            member.push(token);
        }
    }
}

impl Token<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Word(name) => name,
            Self::Text(Some(name)) => name,
            _ => "",
        }
    }
}

fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    loop {
        *rest = rest.trim_start();
        *rest = match rest.get(..2) {
            Some("//") => rest.split_once('\n')?.1,
            Some("/*") => rest[2..].split_once("*/")?.1,
            _ => break,
        };
    }
    let length = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    if length > 0 {
        let word;
        (word, *rest) = rest.split_at(length);
        return Some(Token::Word(word));
    }
    let mut characters = rest.chars();
    let token = match characters.next()? {
        quote @ ('"' | '\'' | '`') => string(&mut characters, quote)?,
        sign => Token::Sign(sign),
    };
    *rest = characters.as_str();
    Some(token)
}

/// `None` if the string does not end.
fn string(characters: &mut std::str::Chars, quote: char) -> Option<Token<'static>> {
    let (mut text, mut is_known) = (String::new(), true);
    loop {
        let character = match characters.next()? {
            end if end == quote => return Some(Token::Text(is_known.then_some(text))),
            '$' if quote == '`' && characters.as_str().starts_with('{') => None,
            '\\' => match characters.next()? {
                '\n' => continue,
                'n' => Some('\n'),
                'r' => Some('\r'),
                't' => Some('\t'),
                'x' => code_point(characters.as_str().get(..2)).inspect(|_| _ = characters.nth(1)),
                'u' => code_point(characters.as_str().get(..4)).inspect(|_| _ = characters.nth(3)),
                '0'..='9' | 'b' | 'f' | 'v' => None,
                same => Some(same),
            },
            plain => Some(plain),
        };
        is_known &= character.is_some();
        text.extend(character);
    }
}

fn code_point(digits: Option<&str>) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits?, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(script: &str) -> Vec<String> {
        shell_calls(script).into_iter().map(|call| call.command).collect()
    }

    #[test]
    fn a_command_is_found_however_it_is_quoted() {
        let script = r#"// it's a comment
            await Promise.all([tools.exec_command({"cmd": "a \"b\"\n\u00e9"}), tools.exec_command({
                env: {cmd: "no"}, cmd: 'c \'d\'', }), tools.exec_command({cmd: `e $f \${g}`})])"#;
        assert_eq!(commands(script), ["a \"b\"\n\u{e9}", "c 'd'", "e $f ${g}"]);
        let calls = shell_calls("tools.exec_command({workdir: '/a', cmd: 'b'})");
        assert_eq!(calls, [ShellCall { command: "b".into(), workdir: "/a".into() }]);
    }

    #[test]
    fn a_computed_quoted_or_unfinished_call_is_not_found() {
        for script in [
            "tools.exec_command({cmd: 'a' + b})",
            "tools.exec_command({cmd: `a ${b}`})",
            "tools.exec_command({cmd})",
            "tools.apply_patch(\"+ tools.exec_command({cmd: 'make'})\")",
            "/* tools.exec_command({cmd: 'make'}) */",
            "tools.exec_command({cmd: 'make",
        ] {
            assert_eq!(commands(script), [""; 0], "{script}");
        }
    }
}
