//! Computes a verdict from the facts of a PoC's trials, and says why in one sentence.

use serde::{Deserialize, Serialize};

use crate::base::text::{self, UntrustedText};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Invalid,
    Inconclusive,
    Reproduced,
    Flaky,
    NotReproduced,
}

/// How far the step was kept from the target's side, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Strength {
    SelfReported,
    InProcess,
    Isolated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FixOutcome {
    Fixed,
    NotFixed,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Attack,
    Control,
    Witness,
}

/// What the verdict knows of one trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub role: Role,
    /// It ran on the blank target.
    pub blank: bool,
    /// From 1, for the attack and the control on the real target.
    pub attempt: Option<usize>,
    /// What made the oracle fire, if it did.
    pub sign: Option<UntrustedText>,
    /// The step's status, as a shell reports it. `None` if it did not run, or did not end by itself.
    pub exit_code: Option<u8>,
    /// What went wrong around the step, as a clause.
    pub trouble: Option<UntrustedText>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// The index of the trial that decided it. `None` if the build did.
    pub deciding: Option<usize>,
}

impl Verdict {
    pub fn shows_the_fault(self) -> bool {
        matches!(self, Self::Reproduced | Self::Flaky)
    }
}

impl FixOutcome {
    /// With the reason, in one sentence.
    pub fn of(before: Verdict, after: Verdict) -> (Self, &'static str) {
        match (before, after) {
            (_, Verdict::Reproduced) => (Self::NotFixed, "the attack still works after the fix"),
            (_, Verdict::Flaky) => (Self::NotFixed, "the attack still works at times after the fix"),
            (Verdict::Reproduced, Verdict::NotReproduced) => (
                Self::Fixed,
                "the attack worked before the fix and fails after it, and the control still works",
            ),
            (Verdict::Reproduced, _) => (Self::Inconclusive, "the PoC has no clear result after the fix"),
            (Verdict::Flaky, _) => (Self::Inconclusive, "the attack failed at times before the fix too"),
            _ => (Self::Inconclusive, "the PoC does not reproduce before the fix"),
        }
    }
}

impl Facts {
    /// "attack 2", "the witness", "the control on the blank target".
    pub fn name(&self) -> String {
        match (self.attempt, self.blank) {
            (Some(attempt), _) => format!("{} {attempt}", self.role),
            (None, true) => format!("the {} on the blank target", self.role),
            (None, false) => format!("the {}", self.role),
        }
    }

    fn ending(&self) -> String {
        self.exit_code.map_or("did not end".into(), |code| format!("exited {code}"))
    }

    /// Why it makes the PoC invalid, if it does. `event` is what the oracle's firing means.
    fn invalid(&self, event: &str) -> Option<String> {
        self.sign.as_ref()?;
        match (self.blank, self.role) {
            (true, role) => {
                Some(format!("{event} for the {role} on a blank target, so the PoC causes that by itself"))
            }
            (false, Role::Control) => Some(format!("{event} for the control too, so that shows no fault")),
            (false, _) => None,
        }
    }

    /// Why it makes the PoC inconclusive, if it does.
    fn inconclusive(&self) -> Option<String> {
        let (has_fired, has_passed) = (self.sign.is_some(), self.exit_code == Some(0));
        match (self.blank, &self.trouble, self.role) {
            (true, _, Role::Control) if has_passed => Some(
                "the control passes on a blank target too, so it does not show that the feature works".into(),
            ),
            (true, ..) => None,
            (false, Some(trouble), _) => Some(format!("{}, in {}", trouble.raw(), self.name())),
            (false, None, Role::Control) if !has_passed => {
                Some(format!("the control {}, so the feature was not shown to work", self.ending()))
            }
            (false, None, Role::Witness) if !has_fired => Some(format!(
                "the witness {} and did not fire the oracle, which may be unable to fire",
                self.ending()
            )),
            (false, None, Role::Attack) if !has_fired && !has_passed => Some(format!(
                "the attack {} without firing the oracle, so it may not have been made",
                self.ending()
            )),
            (false, None, _) => None,
        }
    }

    /// Whether no further attempt could make the PoC count.
    pub fn is_decisive(&self) -> bool {
        self.invalid("").is_some() || self.inconclusive().is_some()
    }
}

/// `build_trouble` says how the build failed, if it did.
pub fn judge(event: &str, build_trouble: Option<&str>, trials: &[Facts]) -> Judgement {
    let first = |verdict, reason_of: &dyn Fn(&Facts) -> Option<String>| {
        let found =
            |(index, facts)| Some(Judgement { verdict, reason: reason_of(facts)?, deciding: Some(index) });
        trials.iter().enumerate().find_map(found)
    };
    let unbuilt =
        |reason: &str| Judgement { verdict: Verdict::Inconclusive, reason: reason.into(), deciding: None };
    let unclear = first(Verdict::Invalid, &|it| it.invalid(event))
        .or_else(|| build_trouble.map(unbuilt))
        .or_else(|| first(Verdict::Inconclusive, &|it| it.inconclusive().filter(|_| !it.blank)))
        .or_else(|| first(Verdict::Inconclusive, &Facts::inconclusive));
    if let Some(judgement) = unclear {
        return judgement;
    }
    let real = |role| trials.iter().enumerate().filter(move |(_, it)| it.role == role && !it.blank);
    let fired: Vec<_> =
        real(Role::Attack).filter(|(_, it)| it.sign.is_some()).map(|(index, _)| index).collect();
    let (attacks, controls) = (real(Role::Attack).count(), real(Role::Control).count());
    let verdict = match fired.len() {
        _ if attacks == 0 || controls == 0 => return unbuilt("no attempt was made"),
        0 => Verdict::NotReproduced,
        count if count == attacks => Verdict::Reproduced,
        _ => Verdict::Flaky,
    };
    let (attacks, controls) = (text::count(attacks, "attack"), text::count(controls, "control"));
    let works = if verdict == Verdict::NotReproduced { ", and the control works" } else { "" };
    Judgement {
        verdict,
        reason: format!("{event} in {} of {attacks} and 0 of {controls}{works}", fired.len()),
        deciding: fired.first().copied().or(real(Role::Attack).map(|(index, _)| index).next()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two attempts that reproduce, a witness, and a blank target on which both steps break.
    fn reproducing() -> Vec<Facts> {
        let trial = |role, blank: bool, attempt, fires: bool| Facts {
            role,
            blank,
            attempt,
            sign: fires.then(|| "sign".into()),
            exit_code: Some(blank.into()),
            trouble: blank.then(|| "the port never opened".into()),
        };
        vec![
            trial(Role::Control, false, Some(1), false),
            trial(Role::Attack, false, Some(1), true),
            trial(Role::Witness, false, None, true),
            trial(Role::Attack, true, None, false),
            trial(Role::Control, true, None, false),
            trial(Role::Control, false, Some(2), false),
            trial(Role::Attack, false, Some(2), true),
        ]
    }

    #[test]
    fn the_first_row_that_applies_wins() {
        type Edit = fn(&mut Facts);
        let (fire, quiet): (Edit, Edit) = (|it| it.sign = Some("sign".into()), |it| it.sign = None);
        let (fail, pass): (Edit, Edit) = (|it| it.exit_code = Some(1), |it| it.exit_code = Some(0));
        let trouble: Edit = |it| it.trouble = Some("setup exited 1".into());
        type Case<'a> = (&'a [(usize, Edit)], Verdict, usize);
        let cases: &[Case] = &[
            (&[], Verdict::Reproduced, 1),
            (&[(1, fail), (2, fail)], Verdict::Reproduced, 1),
            (&[(1, quiet)], Verdict::Flaky, 6),
            (&[(1, quiet), (6, quiet)], Verdict::NotReproduced, 1),
            (&[(3, pass)], Verdict::Reproduced, 1),
            (&[(6, quiet), (6, fail)], Verdict::Inconclusive, 6),
            (&[(5, fail)], Verdict::Inconclusive, 5),
            (&[(2, quiet)], Verdict::Inconclusive, 2),
            (&[(1, trouble)], Verdict::Inconclusive, 1),
            (&[(4, pass)], Verdict::Inconclusive, 4),
            (&[(0, trouble), (5, fire)], Verdict::Invalid, 5),
            (&[(3, fire)], Verdict::Invalid, 3),
            (&[(4, fire)], Verdict::Invalid, 4),
        ];
        for (number, (edits, verdict, deciding)) in cases.iter().enumerate() {
            let mut trials = reproducing();
            edits.iter().for_each(|(index, edit)| edit(&mut trials[*index]));
            let found = judge("it fired", None, &trials);
            assert_eq!((found.verdict, found.deciding), (*verdict, Some(*deciding)), "case {number}");
        }
        assert_eq!(
            judge("it fired", None, &reproducing()).reason,
            "it fired in 2 of 2 attacks and 0 of 2 controls"
        );
        assert_eq!(
            judge("it fired", Some("the build exited 2"), &reproducing()[3..5]).reason,
            "the build exited 2"
        );
        assert_eq!(judge("it fired", None, &[]).verdict, Verdict::Inconclusive);
    }

    #[test]
    fn only_a_clear_reproduction_that_stops_is_fixed() {
        use Verdict::*;
        let all = [Invalid, Inconclusive, Reproduced, Flaky, NotReproduced];
        let pairs = all.into_iter().flat_map(|before| all.map(|after| (before, after)));
        let with = |outcome| pairs.clone().filter(move |it| FixOutcome::of(it.0, it.1).0 == outcome);
        assert!(with(FixOutcome::Fixed).eq([(Reproduced, NotReproduced)]));
        assert!(with(FixOutcome::NotFixed).eq(pairs.clone().filter(|it| it.1.shows_the_fault())));
    }
}
