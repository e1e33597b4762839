//! What comes before a launch: the proof, the checkout and the harness.

use std::io;
use std::path::PathBuf;

use super::{Deck, Message};
use crate::base::text::UntrustedText;
use crate::deck::app::event::Event;
use crate::review::repro::{self, At, Harness, ReceiptId};
use crate::review::session::find_record;
use crate::sandbox::{self, Attachment, Choices, Freshness, Settings};

impl Deck {
    fn in_background(&self, work: impl FnOnce() -> Event + Send + 'static) {
        let outbox = self.outbox.clone();
        std::thread::spawn(move || drop(outbox.send(Message::Event(work()))));
    }

    pub(super) fn prove(&self, freshness: Freshness) {
        let target = self.app.target_root().map(PathBuf::from);
        self.in_background(move || {
            let settings = Settings::load(target.as_deref(), Choices::default());
            let proven =
                settings.and_then(|settings| sandbox::prove(&settings, Attachment::Terminal, freshness));
            Event::Proved(
                target,
                proven.map(|proven| Box::new(proven.proof().clone())).map_err(|error| error.to_string()),
            )
        });
    }

    pub(super) fn prepare(
        &self,
        serial: u64,
        fingerprint: &UntrustedText,
        at: Option<At>,
        like: Option<&ReceiptId>,
    ) {
        let (run, decisions) = (&self.app.run, &self.app.decisions);
        let subject = find_record(run, decisions, fingerprint.raw())
            .and_then(|record| self.session.subject(run, record, &decisions.repository));
        let choices = like
            .and_then(|id| self.app.receipt(id))
            .map(|it| it.choices(Choices::default()))
            .unwrap_or_default();
        self.in_background(move || {
            let prepared =
                subject.and_then(|subject| repro::prepare(subject, at, choices, Attachment::Terminal));
            Event::Prepared(serial, prepared.map(Box::new).map_err(|error| format!("{error:#}")))
        });
    }

    pub(super) fn list_harnesses(&self) -> Event {
        Event::Harnesses(
            self.session
                .archive(&self.app.decisions.repository)
                .map(|archive| archive.harnesses())
                .unwrap_or_default(),
        )
    }

    pub(super) async fn edit_harness(
        &mut self,
        fingerprint: &UntrustedText,
        copy_of: Option<&Harness>,
    ) -> io::Result<Event> {
        let start = || -> anyhow::Result<PathBuf> {
            let archive = self.session.archive(&self.app.decisions.repository)?;
            let harness = match copy_of {
                Some(other) => archive.copy_harness(other, fingerprint),
                None => {
                    archive.start_harness(find_record(&self.app.run, &self.app.decisions, fingerprint.raw())?)
                }
            };
            Ok(harness?.path)
        };
        let edited = match start() {
            Ok(path) => self.edit(&path, None).await?,
            Err(error) => Err(format!("{error:#}")),
        };
        Ok(edited.map_or_else(|why| Event::Told(Err(why)), |()| Event::HarnessEdited))
    }
}
