//! A PoC and its receipts as text, for the command line and the deck alike.

use std::fmt;

use super::receipt::Output;
use super::verdict::Facts;
use super::{Poc, PocEvidence, PocReceipt, Purpose, Strength, Verdict};
use crate::base::outline::{Outline, Part};
use crate::base::text::{self, UntrustedText};
use crate::review::repro::describe_sandbox;

impl Strength {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Isolated => "the step could reach only the target's port",
            Self::InProcess => "the step ran on the target's side, so it could have taken a short cut",
            Self::SelfReported => "the step's own output says so",
        }
    }
}

impl Verdict {
    /// A run that failed counts as inconclusive.
    pub fn of(result: &anyhow::Result<PocEvidence>) -> Self {
        result.as_ref().map_or(Self::Inconclusive, |it| it.receipt.verdict)
    }
}

impl Poc {
    /// Its record's fingerprint, or else its path, safe to print.
    pub fn name(&self) -> String {
        self.spec.fingerprint.as_ref().map_or_else(|| text::path(&self.path), ToString::to_string)
    }

    /// All that would run, for the user to read first.
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        outline.optional("Claim", Some(self.spec.claim.clone()).filter(|it| !it.is_blank()));
        outline.field("Proof", format!("{} ({})", self.spec.oracle.event(), self.spec.oracle.kind()));
        outline.list("Services", &Vec::from_iter(self.spec.services.iter().map(|it| it.as_str().into())));
        self.spec.commands().for_each(|(name, command)| outline.field(name, command));
        outline.list("Files", &Vec::from_iter(self.files.0.iter().map(|it| text::path(&it.path).into())));
        outline
    }
}

/// One safe line, for lists.
impl fmt::Display for PocReceipt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { id, verdict, strength, .. }, when) =
            (self, self.started_at.strftime("%Y-%m-%d %H:%M UTC"));
        write!(formatter, "{id}  {when}  PoC {verdict} ({strength}) at {}", self.place())
    }
}

impl Facts {
    /// "fired, exit 0".
    pub fn result(&self) -> String {
        let fired = if self.sign.is_some() { "fired" } else { "did not fire" };
        let exit = self.exit_code.map(|code| format!("exit {code}"));
        let trouble = self.trouble.as_ref().map(|it| it.raw().lines().next().unwrap_or_default().to_owned());
        Vec::from_iter([fired.to_owned()].into_iter().chain(exit).chain(trouble)).join(", ")
    }
}

impl Output {
    /// "attack (exit 0, 120 ms)".
    pub fn title(&self) -> String {
        let ending = self.exit_code.map_or("still running".into(), |code| format!("exit {code}"));
        format!("{} ({ending}, {} ms)", self.name, self.elapsed_ms)
    }
}

impl PocEvidence {
    /// The name of the trial that decided the verdict, what fired in it, and its commands' output.
    pub fn deciding(&self) -> (String, Option<&UntrustedText>, &[Output]) {
        let trial =
            self.receipt.deciding.and_then(|it| self.receipt.trials.get(it).zip(self.outputs.trials.get(it)));
        trial.map_or_else(
            || ("the build".to_owned(), None, self.outputs.build.as_slice()),
            |(facts, outputs)| (facts.name(), facts.sign.as_ref(), &outputs[..]),
        )
    }

    /// The verdict, its reason, and the trial that decided it.
    pub fn brief_outline(&self) -> Outline {
        let (receipt, mut outline) = (&self.receipt, Outline::default());
        outline.field("Verdict", format!("{}: {}", receipt.verdict, receipt.reason.raw()));
        outline.field("Strength", format!("{}: {}", receipt.strength, receipt.strength.meaning()));
        outline.field("At", receipt.place());
        receipt.notes.iter().for_each(|note| outline.warning(note.clone()));
        let (name, sign, outputs) = self.deciding();
        outline.section(&format!("Decided by {name}"), |outline| {
            outline.optional("Fired on", sign.cloned());
            for output in outputs {
                outline.text(output.title());
                outline.0.extend((!output.text.is_blank()).then(|| Part::Code(output.text.clone())));
            }
        });
        outline
    }

    pub fn outline(&self) -> Outline {
        let (receipt, mut outline) = (&self.receipt, Outline::default());
        outline.field("Receipt", receipt.id.to_string());
        outline.optional("Finding", receipt.fingerprint.clone());
        outline.optional("Claim", Some(receipt.claim.clone()).filter(|it| !it.is_blank()));
        outline.field("Started", receipt.started_at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string());
        if let Purpose::AfterFix { before, outcome } = &receipt.purpose {
            outline.field("Fix", format!("{outcome}, against receipt {before}"));
        }
        let mut outline = outline.then(self.brief_outline());
        outline.section("Trials", |outline| {
            receipt.trials.iter().for_each(|it| outline.field(it.name(), it.result()))
        });
        outline.section("Files", |outline| {
            outline.field("PoC", receipt.path.clone());
            outline.optional("Stored copy", self.folder.as_deref().map(text::path));
        });
        outline.then(describe_sandbox(&receipt.proof, &[]))
    }
}
