//! Matching phrases in a model's prose, whatever its case, accents and punctuation.

use regex::bytes::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The start of a text says what it is about, and no more is read.
const MAX_CHARACTERS: usize = 2000;

/// Lower-case words with one space between them. A sentence ends in ` .` and a clause in ` ;`. A name such as
/// `API_KEY` becomes `envvar`, and "isn't" becomes `is not`.
pub fn normalize(text: &str) -> String {
    let letters: String =
        text.chars().take(MAX_CHARACTERS).nfd().filter(|it| !is_combining_mark(*it)).collect();
    let letters = letters
        .replace('’', "'")
        .replace("can't", "cannot")
        .replace("can not", "cannot")
        .replace("n't", " not");
    let mut words = Vec::new();
    for token in letters.split_whitespace() {
        for name in token.split(|it: char| !it.is_alphanumeric() && it != '_') {
            if name.contains('_')
                && name.starts_with(char::is_uppercase)
                && !name.contains(char::is_lowercase)
            {
                words.push("envvar");
            } else {
                words.extend(name.split('_').filter(|word| !word.is_empty()));
            }
        }
        match token.trim_end_matches([')', '"', '\'', '*']).chars().next_back() {
            Some('.' | '?' | '!') if !matches!(token.trim_start_matches('('), "e.g." | "i.e.") => {
                words.push(".")
            }
            Some(';' | ':' | '—' | '–') => words.push(";"),
            _ => {}
        }
    }
    words.join(" ").trim_end_matches([' ', '.', ';']).to_lowercase()
}

/// One pattern for any of `phrases`, which are regular expressions that start and end at a word boundary. In them,
/// `~` stands for up to four words of the same clause, and `*` for the rest of a word.
pub fn pattern(phrases: &[&str]) -> Regex {
    let any = phrases.join("|").replace('*', r"\w*").replace('~', r"(\w+ ){0,4}?").replace('(', "(?:");
    RegexBuilder::new(&format!(r"\b(?:{any})\b")).unicode(false).build().expect("the phrases are our own")
}
