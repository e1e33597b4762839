//! The launcher: exactly what would run where, above the plan, and the proof if a control does not pass.

use ratatui::layout::{Margin, Rect};

use crate::audit::run::findings::Finding;
use crate::base::outline::{Outline, Part};
use crate::base::quoting::parse_command;
use crate::base::text;
use crate::deck::app::canvas;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::launcher::Launcher;
use crate::deck::widgets::detail_page::DetailPage;
use crate::review::outline;

pub fn draw(canvas: &mut Canvas, area: Rect, launcher: &Launcher) {
    let (app, inner) = (canvas.app, area.inner(Margin::new(2, 1)));
    let record = app.open.own_record(&launcher.fingerprint);
    canvas::border(canvas, area, true);
    canvas::title(
        canvas,
        area,
        &format!("Reproduce: {}", record.map_or(&launcher.fingerprint, |it| &it.title)),
        true,
    );

    let mut page = DetailPage::new(inner.width, canvas.theme);
    let mut setting = Outline::default();
    match &launcher.prepared {
        None => setting.field("Sandbox", "being checked…"),
        Some(Err(why)) => setting.warning(format!("Nothing can run: {why:#}")),
        Some(Ok(prepared)) => setting = prepared.outline(),
    }
    let proof = Outline(setting.0.split_off(
        setting.0.iter().position(|part| matches!(part, Part::Heading(_))).unwrap_or(setting.0.len()),
    ));
    // The line on the backend says that every control passes.
    let passes = launcher.prepared.iter().flatten().all(|prepared| prepared.proof().passes());
    match parse_command(&launcher.line) {
        Ok(command) => page.spans(
            2,
            [
                canvas.theme.span("key", "$ "),
                canvas.theme.span("title", crate::base::quoting::exact_command(&command)),
            ],
        ),
        Err(why) => page.warning(format!("{}: {why}", text::one_line(&launcher.line))),
    }
    page.outline(&scratch(launcher, record).then(setting));
    let order_end = page.lines.len();
    // A narrow hint bar has no room for these keys.
    page.styled("muted", "s chooses services; r switches between a writable and a read-only /src.");

    page.heading("Commands to start from");
    for offer in &launcher.offers {
        let (pointer, style) = if offer.line == launcher.line { ("> ", "title") } else { ("  ", "text") };
        page.spans(
            4,
            [
                pointer.into(),
                canvas.theme.span(style, &offer.line),
                canvas.theme.span("muted", format!("  {}", offer.origin)),
            ],
        );
    }
    page.blank();
    let plan_and_blockers = record.map(|it| {
        outline::plan(it).then(outline::execution(it)).then(outline::blockers(it, &app.open.decisions))
    });
    match passes {
        true => page.outline(&plan_and_blockers.unwrap_or_default()),
        false => page.beside(&plan_and_blockers.unwrap_or_default(), &proof),
    }

    let height = usize::from(inner.height);
    let last = page.lines.len().saturating_sub(height);
    let scroll = launcher.scroll.min(last);
    canvas.lines(inner, &page.lines[scroll..]);
    canvas::scrollbar(canvas, inner.right() + 1, inner, scroll..scroll + height, page.lines.len());
    canvas.geometry.overlay_last = last;
    canvas.geometry.shows_whole_order =
        !inner.is_empty() && scroll + height >= order_end && app.overlay.is_none();
}

fn scratch(launcher: &Launcher, record: Option<&Finding>) -> Outline {
    let payloads = record.and_then(Finding::confirmation).map_or(0, |it| it.execution.payloads.len());
    let harness = launcher
        .harness
        .as_ref()
        .and_then(|harness| harness.path.file_name())
        .map(|name| text::path(name.as_ref()));
    let files: Vec<_> =
        harness.into_iter().chain((payloads > 0).then(|| text::count(payloads, "payload"))).collect();
    let stored = launcher.stored.as_ref().map(|id| format!("the harness and payloads of receipt {id}"));
    let mut outline = Outline::default();
    outline.optional("In /scratch", stored.or((!files.is_empty()).then(|| files.join(" and "))));
    outline
        .optional("Over /src", launcher.overlay_of.as_ref().map(|id| format!("the files of receipt {id}")));
    outline.optional("Keep", (!launcher.keep.is_empty()).then(|| launcher.keep.join(", ")));
    outline
}
