//! Where a repository's findings stand, and what to do next.

use strum::IntoEnumIterator;

use super::build;
use crate::base::outline::Outline;
use crate::review::standing::{SinceLastRun, Standing, Step, Tally};

/// Has nothing about the standings where `tally` is unknown.
pub fn standings(tally: Option<&Tally>, since: Option<&SinceLastRun>, next: &[Step]) -> Outline {
    build(|outline| {
        if let Some(tally) = tally {
            let levels = tally.real_levels().into_iter().map(|(level, count)| format!("{count} {level}"));
            let levels = levels.collect::<Vec<_>>().join(", ");
            let real = [Some(tally.count(Standing::Real).to_string()), Some(levels), tally.real_remarks()];
            let real: Vec<_> = real.into_iter().flatten().filter(|part| !part.is_empty()).collect();
            outline.field("Real", real.join("; "));
            let others = Standing::iter().filter(|it| *it != Standing::Real && tally.count(*it) > 0);
            let others: Vec<_> = others.map(|it| format!("{} {}", tally.count(it), it.label())).collect();
            outline.optional("Others", (!others.is_empty()).then(|| others.join(", ")));
        }
        since.into_iter().for_each(|since| outline.field(format!("Since {}", since.run), since.to_string()));
        next.iter().for_each(|step| outline.field("Next", step.to_string()));
    })
}
