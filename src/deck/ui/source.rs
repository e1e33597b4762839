//! One step of a trace over its source.

use ratatui::text::Span;

use super::detail_page::DetailPage;
use super::wrap::{self, Flow};
use crate::audit::source::highlight::{Class, Tokens};
use crate::deck::app::App;
use crate::deck::app::event::Content;

/// Lines on either side of the cited one. The editor shows the rest.
const CONTEXT: usize = 500;
const MAX_ROWS_FOR_A_LINE: usize = 8;

pub fn title(app: &App, index: usize) -> String {
    let location = app.step(index).map(|step| step.location()).unwrap_or_default();
    match &app.viewer.content {
        Some(Ok(Content::Source { file, .. })) => {
            format!(
                "{location} {}",
                file.commit.as_ref().map_or("in the working tree".into(), |it| format!("at {}", it.short()))
            )
        }
        _ => location,
    }
}

pub fn compose(page: &mut DetailPage, app: &App, index: usize) {
    let Some(step) = app.step(index) else { return };
    step.description.iter().for_each(|description| page.text(description.raw()));
    let (file, lines) = match (&app.target, &app.viewer.content) {
        _ if step.file.is_none() => return,
        (Err(why), _) => return page.warning(format!("No source: {why}.")),
        (_, None) => return page.styled("muted", "Reading…"),
        (_, Some(Err(why))) => return page.warning(format!("No source: {why}.")),
        (_, Some(Ok(Content::Source { file, lines }))) => (file, lines),
        (_, Some(Ok(_))) => return,
    };
    file.warnings.iter().for_each(|warning| page.warning(warning));
    let cited = step.line.map(|line| line as usize);
    if let Some(line) = cited.filter(|line| !(1..=lines.len()).contains(line)) {
        page.warning(format!(
            "Line {line} does not exist: the file has {}.",
            crate::base::text::count(lines.len(), "line")
        ));
    }
    page.lines.push(page.theme.span("border", "─".repeat(page.width.into())).into());
    page.pin();

    let same_file = app
        .traced()
        .into_iter()
        .flat_map(|record| record.citations())
        .filter(|other| other.file == step.file);
    let also_cited: Vec<usize> = same_file.filter_map(|other| Some(other.line? as usize)).collect();
    let centre = cited.unwrap_or(1).min(lines.len());
    let digits = lines.len().to_string().len();
    for (tokens, number) in lines.iter().zip(1..).skip(centre.saturating_sub(CONTEXT)).take(2 * CONTEXT) {
        let (sign, style) = match Some(number) == cited {
            true => ('▸', "heading"),
            false if also_cited.contains(&number) => ('•', "label"),
            false => (' ', "muted"),
        };
        let gutter = page.theme.span(style, format!("{sign} {number:digits$}  "));
        let flow = Flow::code(page.width, digits as u16 + 4).at_most(MAX_ROWS_FOR_A_LINE);
        let mut rows = wrap::wrap([gutter].into_iter().chain(coloured(page, tokens)), flow);
        if number == centre {
            page.anchor = Some(page.lines.len());
        }
        if Some(number) == cited {
            rows.iter_mut().for_each(|row| row.style = page.theme.style("source.cited"));
        }
        page.lines.extend(rows);
    }
}

fn coloured(page: &DetailPage, tokens: &Tokens) -> Vec<Span<'static>> {
    let span = |(class, text): &(Class, String)| match class {
        Class::Plain => text.clone().into(),
        class => page.theme.span(&format!("syntax.{class}"), text),
    };
    tokens.iter().map(span).collect()
}
