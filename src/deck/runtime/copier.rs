//! Copies to the clipboard in order, on a thread of its own, since the desktop and tmux may be slow to answer.

use std::sync::mpsc;

use anyhow::anyhow;

use super::{Deck, Message, Outbox};
use crate::base::text;
use crate::deck::app::event::Event;
use crate::deck::list::PaneId;
use crate::terminal::clipboard::{self, Clipboard, Route};
use crate::terminal::pane::Notice;

pub struct Copier {
    requests: mpsc::Sender<CopyRequest>,
    /// The deck does not quit before these are answered.
    pub pending: usize,
}

pub struct CopyRequest {
    text: String,
    /// The pane that the text is from, and what to say there once it is copied.
    pane: Option<(PaneId, Notice)>,
}

impl Copier {
    pub fn start(outbox: Outbox) -> Self {
        let (requests, queue) = mpsc::channel::<CopyRequest>();
        std::thread::spawn(move || {
            let mut clipboard = Clipboard::default();
            for request in queue {
                let route = clipboard.copy_without_terminal(&request.text);
                outbox.send(Message::Copied(request, route));
            }
        });
        Self { requests, pending: 0 }
    }

    pub fn copy(&mut self, text: String, pane: Option<(PaneId, Notice)>) {
        self.pending += usize::from(self.requests.send(CopyRequest { text, pane }).is_ok());
    }
}

impl Deck {
    /// Without a `route`, neither the desktop nor tmux took the text, and it goes through the terminal.
    pub(super) fn finish_copy(
        &mut self,
        CopyRequest { text, pane }: CopyRequest,
        route: Option<Route>,
    ) -> Event {
        self.copier.pending -= 1;
        let route = route.map_or_else(|| clipboard::copy_through_terminal(&text, self.terminal()?), Ok);
        match (route, pane) {
            (Err(error), _) => Event::Finished(Err(anyhow!("nothing was copied: {error}"))),
            (Ok(route), Some((id, notice))) => Event::PaneNotice(id, notice.sent_by(route).to_string()),
            (Ok(route), None) => {
                Event::Finished(Ok(route.describe(&text::count(text.lines().count(), "line"))))
            }
        }
    }
}
