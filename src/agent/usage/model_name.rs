//! Finds a model's standard name within the name that a provider or a setting gives it.

/// What follows a name without making it another model. `0` stands for any digit.
const SUFFIXES: [&str; 8] =
    ["[0m]", ":0", "-v0", "-00000000", "@00000000", "-0000-00-00", "-latest", "@default"];
/// Bedrock puts the maker, and perhaps a region, before the name.
const MAKERS: [&str; 2] = ["anthropic.", "openai."];

/// The name in lower case, and then with one more affix taken off each time.
pub fn spellings(model: &str) -> impl Iterator<Item = String> {
    std::iter::successors(Some(model.to_lowercase()), |name| shortened(name).filter(|it| !it.is_empty()))
}

/// `claude-sonnet-4-5` for `us.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]`.
pub fn plain(model: &str) -> String {
    spellings(model).last().unwrap_or_default()
}

fn shortened(name: &str) -> Option<String> {
    let without_path = || Some(name.rsplit_once('/')?.1);
    let without_maker = || MAKERS.iter().find_map(|maker| Some(name.split_once(maker)?.1));
    let without_suffix = SUFFIXES.iter().find_map(|suffix| strip_pattern(name, suffix));
    if let Some(shorter) = without_suffix.or_else(without_path).or_else(without_maker) {
        return Some(shorter.into());
    }
    // Gateways write `claude-sonnet-4.5`, and Anthropic has the alias `claude-opus-4-0`.
    let version = name.strip_prefix("claude-")?;
    match version.contains('.') {
        true => Some(name.replace('.', "-")),
        false => name.strip_suffix("-0").map(String::from),
    }
}

fn strip_pattern<'a>(name: &'a str, pattern: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(pattern.len())?)?;
    let fits = |(byte, shape): (u8, u8)| if shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
    end.bytes().zip(pattern.bytes()).all(fits).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_and_suffixes_are_taken_off_in_any_combination() {
        for name in [
            "claude-sonnet-4-5-20250929[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "global.anthropic.claude-sonnet-4-5-20250929-v1:0[1M]",
            "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "publishers/anthropic/models/claude-sonnet-4-5-v2@20250929",
            "openrouter/anthropic/claude-sonnet-4.5",
            "claude-sonnet-4-5-latest",
        ] {
            assert_eq!(plain(name), "claude-sonnet-4-5", "{name}");
        }
        assert_eq!(["openai/gpt-5.5-2026-04-23", "openai.gpt-5.5"].map(plain), ["gpt-5.5"; 2]);
        assert_eq!(plain("claude-opus-4-0"), "claude-opus-4");
    }

    #[test]
    fn another_model_keeps_its_name() {
        for name in ["gpt-5.5-pro", "gpt-5-mini", "claude-opus-5-9", "gpt-6.2-sol:free", "a/", "\u{e9}"] {
            assert_eq!(plain(name), name);
        }
    }
}
