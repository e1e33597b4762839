//! Text laid out once as headings, fields and items. The screen, plain text and Markdown all render it.

use crate::base::text::UntrustedText;

/// Labels and texts are all untrusted; each renderer makes them safe in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Heading(UntrustedText),
    Text(UntrustedText),
    /// A short label and its value.
    Field(UntrustedText, UntrustedText),
    /// A line that introduces, and the text below it.
    Item(UntrustedText, UntrustedText),
    Code(UntrustedText),
    Warning(UntrustedText),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline(pub Vec<Part>);

impl Outline {
    pub fn heading(&mut self, heading: impl Into<UntrustedText>) {
        self.0.push(Part::Heading(heading.into()));
    }

    pub fn text(&mut self, text: impl Into<UntrustedText>) {
        self.0.push(Part::Text(text.into()));
    }

    pub fn field(&mut self, label: impl Into<UntrustedText>, value: impl Into<UntrustedText>) {
        self.0.push(Part::Field(label.into(), value.into()));
    }

    pub fn item(&mut self, label: impl Into<UntrustedText>, text: impl Into<UntrustedText>) {
        self.0.push(Part::Item(label.into(), text.into()));
    }

    pub fn warning(&mut self, text: impl Into<UntrustedText>) {
        self.0.push(Part::Warning(text.into()));
    }

    pub fn optional(&mut self, label: &str, value: Option<impl Into<UntrustedText>>) {
        value.into_iter().for_each(|value| self.field(label, value));
    }

    pub fn list(&mut self, label: &str, values: &[UntrustedText]) {
        let joined = values.iter().map(UntrustedText::raw).collect::<Vec<_>>().join(", ");
        self.optional(label, (!values.is_empty()).then_some(joined));
    }

    /// Adds a heading and whatever `fill` adds. An empty section is left out.
    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        fill(self);
        if self.0.len() > start {
            self.0.insert(start, Part::Heading(heading.into()));
        }
    }

    pub fn passage(&mut self, heading: &str, text: Option<&UntrustedText>) {
        self.section(heading, |section| text.into_iter().for_each(|text| section.text(text.clone())));
    }

    pub fn then(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }

    /// Safe plain text.
    pub fn plain(&self) -> String {
        let indented = |text: &UntrustedText, by: &str| text.paragraphs().replace('\n', &format!("\n{by}"));
        let line = |part: &Part| match part {
            Part::Heading(heading) => format!("\n{heading}\n"),
            Part::Text(text) => format!("  {}\n", indented(text, "  ")),
            Part::Field(label, value) => format!("  {label}: {}\n", indented(value, "    ")),
            Part::Item(label, text) if text.is_blank() => format!("  {label}\n"),
            Part::Item(label, text) => format!("  {label}\n    {}\n", indented(text, "    ")),
            Part::Code(code) => format!("    | {}\n", indented(code, "    | ")),
            Part::Warning(text) => format!("  ! {}\n", indented(text, "    ")),
        };
        self.0.iter().map(line).collect()
    }
}
