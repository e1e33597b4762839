//! Styles by meaning. Views ask for `severity.high`, never for a colour.

use std::collections::HashMap;
use std::path::Path;

use anyhow::anyhow;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use serde::Deserialize;

use crate::base::text;
use crate::base::toml_file::{Entry, Family, Mistakes};

pub const THEMES: Family = Family {
    noun: "theme",
    embedded: &[
        ("dark", include_str!("../../../themes/dark.toml")),
        ("light", include_str!("../../../themes/light.toml")),
        ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
        ("ansi", include_str!("../../../themes/ansi.toml")),
    ],
};

#[derive(Clone, Debug)]
pub struct Theme(HashMap<String, Style>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StyleSpec {
    fg: Option<ColorSpec>,
    bg: Option<ColorSpec>,
    bold: bool,
    dim: bool,
    italic: bool,
    underline: bool,
    reverse: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a colour: a name, a number from 0 to 255, or \"#rrggbb\"")]
enum ColorSpec {
    Index(u8),
    Name(String),
}

type Palette = HashMap<String, Color>;

impl Theme {
    pub fn load(name: &str, directory: Option<&Path>, mistakes: &mut Mistakes) -> Self {
        let chain = THEMES.chain(name, directory, mistakes);
        let layers: Vec<Vec<Entry>> = chain.iter().map(|file| file.entries(mistakes)).collect();
        let entries = || layers.iter().flatten().filter(|entry| !entry.is_inheritance());
        // The whole palette comes first, so that a later file recolours the styles of an earlier one.
        let mut palette = Palette::new();
        for entry in entries().filter(|entry| entry.key == "palette").filter_map(Entry::entries).flatten() {
            match entry.value::<ColorSpec>().and_then(|color_spec| color_spec.color(&Palette::new())) {
                Ok(color) => drop(palette.insert(entry.key.clone(), color)),
                Err(cause) => mistakes.push(entry.mistake(format!("{cause:#}"))),
            }
        }
        let known: Vec<&str> = layers[0].iter().map(|entry| entry.key.as_str()).collect();
        let mut theme = Self(HashMap::new());
        for entry in entries().filter(|entry| entry.key != "palette") {
            theme.set(&entry.key.to_ascii_lowercase(), entry, &known, &palette, mistakes);
        }
        theme
    }

    fn set(&mut self, key: &str, entry: &Entry, known: &[&str], palette: &Palette, mistakes: &mut Mistakes) {
        // Without quotes, TOML reads `severity.high = ...` as a table in a table.
        let path = |inner: &Entry| format!("{key}.{}", inner.key.to_ascii_lowercase());
        let inner = entry.entries().unwrap_or_default();
        if inner.iter().any(|inner| known.contains(&path(inner).as_str())) {
            return inner.iter().for_each(|inner| self.set(&path(inner), inner, known, palette, mistakes));
        }
        let spec = match entry.entries() {
            _ if !known.contains(&key) => {
                Err(anyhow!(text::unknown("theme key", key, known.iter().copied())))
            }
            Some(_) => entry.value::<StyleSpec>(),
            None => {
                entry.value().map(|color_spec| StyleSpec { fg: Some(color_spec), ..StyleSpec::default() })
            }
        };
        match spec.and_then(|spec| spec.style(palette)) {
            Ok(style) => drop(self.0.insert(key.into(), style)),
            Err(cause) => mistakes.push(entry.mistake(format!("{cause:#}"))),
        }
    }

    pub fn span(&self, key: &str, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(key))
    }

    pub fn style(&self, key: &str) -> Style {
        let style = self.0.get(key);
        debug_assert!(style.is_some(), "the default theme has no key {key}");
        style.copied().unwrap_or_default()
    }
}

impl StyleSpec {
    fn style(self, palette: &Palette) -> anyhow::Result<Style> {
        let color = |color_spec: Option<ColorSpec>| {
            color_spec.map(|color_spec| color_spec.color(palette)).transpose()
        };
        let modifiers = [
            (self.bold, Modifier::BOLD),
            (self.dim, Modifier::DIM),
            (self.italic, Modifier::ITALIC),
            (self.underline, Modifier::UNDERLINED),
            (self.reverse, Modifier::REVERSED),
        ];
        let add_modifier =
            modifiers.into_iter().filter(|(set, _)| *set).map(|(_, modifier)| modifier).collect();
        Ok(Style { fg: color(self.fg)?, bg: color(self.bg)?, add_modifier, ..Style::new() })
    }
}

impl ColorSpec {
    fn color(&self, palette: &Palette) -> anyhow::Result<Color> {
        match self {
            Self::Index(index) => Ok(Color::Indexed(*index)),
            Self::Name(name) => palette.get(name).copied().or_else(|| name.parse().ok()).ok_or_else(|| {
                let basic = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white", "reset"];
                anyhow!(text::unknown("colour", name, palette.keys().map(String::as_str).chain(basic)))
            }),
        }
    }
}
