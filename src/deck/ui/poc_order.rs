//! Every command of the PoCs that are about to run, and where they would run.

use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Clear, Widget};

use crate::base::outline::Outline;
use crate::base::text;
use crate::deck::app::canvas::{self, Canvas};
use crate::deck::app::pocs::{Order, OrderPopup};
use crate::deck::widgets::detail_page::DetailPage;
use crate::review::repro::{Clearance, describe_sandbox};

pub const KEYS: [(&str, &str); 3] = [("enter", "run"), ("j k space", "scroll"), ("esc", "cancel")];

pub fn draw(canvas: &mut Canvas, area: Rect, popup: OrderPopup) {
    let inner = area.inner(Margin::new(2, 1));
    let mut page = DetailPage::new(inner.width, canvas.theme);
    let order = canvas.app.pocs.order.as_ref();
    match order {
        None => page.styled("muted", "Checking the sandbox…"),
        Some(Err(why)) => page.warning(format!("Nothing can run: {why:#}")),
        Some(Ok(order)) => page.outline(&outline(order)),
    }
    Clear.render(area, canvas.buffer);
    canvas.buffer.set_style(area, canvas.theme.style("text"));
    canvas::border(canvas, area, true);
    let title = order.and_then(|order| order.as_ref().ok()).map_or("PoC".into(), |order| {
        let verb = if order.fixed.is_some() { "Check the fix with" } else { "Run" };
        format!("{verb} {}?", text::count(order.pocs.len(), "PoC"))
    });
    canvas::title(canvas, area, &title, true);

    let height = usize::from(inner.height);
    let last = page.lines.len().saturating_sub(height);
    let scroll = popup.scroll.min(last);
    canvas.lines(inner, &page.lines[scroll..]);
    canvas::scrollbar(canvas, inner.right() + 1, inner, scroll..scroll + height, page.lines.len());
    (canvas.geometry.overlay, canvas.geometry.overlay_last) = (area, last);
    canvas.geometry.shows_whole_order = order.is_some() && !inner.is_empty() && scroll == last;
}

fn outline(order: &Order) -> Outline {
    let mut outline = Outline::default();
    match &order.clearance {
        Clearance::Ready => {}
        Clearance::NeedsConsent => outline.warning("Some limits are weaker here. A run needs your consent."),
        Clearance::Refused(why) => outline.warning(format!("Nothing can run: {}", why.raw())),
    }
    outline.field("Target", text::path(&order.site.target.root));
    let then = order.fixed.as_ref().map(|fixed| format!(", then {}", fixed.revision)).unwrap_or_default();
    outline.field("At", format!("{}{then}", order.source.revision));
    if order.proof.passes() {
        outline.field("Sandbox", format!("{}; every control passes", order.proof.backend));
        order.source.notes.iter().for_each(|note| outline.warning(note.clone()));
        order.proof.warnings.iter().for_each(|warning| outline.warning(warning.to_string()));
    } else {
        outline = outline.then(describe_sandbox(&order.proof, &order.source.notes));
    }
    for (record, poc) in order.records.iter().zip(&order.pocs) {
        outline.heading(record.clone());
        outline = outline.then(poc.outline());
    }
    outline
}
