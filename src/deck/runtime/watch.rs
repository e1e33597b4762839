//! Follows the open run, and resolves its target after each reload, which may run git.

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::audit::follow::{self, Method, Update};
use crate::audit::run::Run;
use crate::base::log::LogError;
use crate::deck::app::event::Event;
use crate::review::session::Session;

/// Ends when the receiver is dropped. Without a `run`, the first one to appear arrives as a reload.
pub fn watch(session: &Session, run: Option<Arc<Run>>, method: Method) -> mpsc::Receiver<Event> {
    let (session, mut updates) = (session.clone(), follow::follow(session.finder.clone(), run, method));
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        // An update is taken only when there is room for it, so that a busy deck skips reloads.
        while let Ok(room) = sender.reserve().await {
            let update = tokio::select! {
            Some(update) = updates.recv() => update,
            () = sender.closed() => return,
            };
            let session = session.clone();
            let event = tokio::task::spawn_blocking(move || to_event(&session, update)).await;
            if let Some(event) = event.or_log("resolve the run's target") {
                room.send(event);
            }
        }
    });
    receiver
}

fn to_event(session: &Session, update: Update) -> Event {
    match update {
        Update::Run(run, news) => {
            let target = session.target(&run);
            Event::Reloaded(run, target, news)
        }
        Update::NewRun(location) => Event::NewRun(location),
        Update::Polling(reason) => Event::Polling(reason),
    }
}
