//! Tokens, and what they cost.

use std::cmp::Reverse;
use std::iter::Sum;
use std::ops::AddAssign;

pub use crate::agent::transcript::counts::Tokens;

/// What some model responses used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Spend {
    pub tokens: Tokens,
    pub responses: u64,
    /// Responses whose final output count was never written.
    pub unfinished: u64,
    /// Some request's tokens are missing altogether, so that all four counts are lower bounds.
    pub has_unrecorded: bool,
    /// Responses of a model that has no price.
    pub unpriced: u64,
    /// Billionths of a dollar, so that a sum does not depend on its order.
    pub nanodollars: u64,
}

impl Spend {
    /// An estimate at list prices. `None` when no response has a price.
    pub fn dollars(&self) -> Option<f64> {
        (self.unpriced == 0 || self.unpriced < self.responses).then_some(self.nanodollars as f64 / 1e9)
    }

    pub fn output_is_lower_bound(&self) -> bool {
        self.unfinished > 0 || self.has_unrecorded
    }

    pub fn cost_is_lower_bound(&self) -> bool {
        self.output_is_lower_bound() || self.unpriced > 0
    }

    /// "$12.40", "$12.40+" for a lower bound, or "no price".
    pub fn cost_label(&self) -> String {
        self.dollars().map_or("no price".into(), |cost| at_least(dollars(cost), self.cost_is_lower_bound()))
    }

    /// All four kinds together: "1.2M", or "1.2M+" for a lower bound.
    pub fn tokens_label(&self) -> String {
        at_least(compact(self.tokens.total()), self.output_is_lower_bound())
    }

    pub fn output_label(&self) -> String {
        at_least(compact(self.tokens.output), self.output_is_lower_bound())
    }

    /// Input, output, cache write and cache read, each marked if it is a lower bound.
    pub fn labels(&self) -> [String; 4] {
        let label = |count| at_least(compact(count), self.has_unrecorded);
        let Tokens { input, cache_write, cache_read, .. } = self.tokens;
        [label(input), self.output_label(), label(cache_write), label(cache_read)]
    }

    /// An even share, for an agent that worked on several units.
    pub fn divided_by(mut self, parts: u64) -> Self {
        let Tokens { input, output, cache_write, cache_read } = &mut self.tokens;
        for amount in [input, output, cache_write, cache_read, &mut self.nanodollars] {
            *amount /= parts.max(1);
        }
        self
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.tokens.input, other.tokens.input),
            (&mut self.tokens.output, other.tokens.output),
            (&mut self.tokens.cache_write, other.tokens.cache_write),
            (&mut self.tokens.cache_read, other.tokens.cache_read),
            (&mut self.responses, other.responses),
            (&mut self.unfinished, other.unfinished),
            (&mut self.unpriced, other.unpriced),
            (&mut self.nanodollars, other.nanodollars),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.has_unrecorded = self.has_unrecorded || other.has_unrecorded;
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

pub(super) fn costliest_first<T>(totals: impl IntoIterator<Item = (T, Spend)>) -> Vec<(T, Spend)> {
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, spend)| Reverse((spend.nanodollars, spend.tokens.total())));
    totals
}

fn at_least(figure: String, is_lower_bound: bool) -> String {
    if is_lower_bound { figure + "+" } else { figure }
}

/// "950", "14.5k", "148k", "1.2M": at most five columns.
pub fn compact(number: u64) -> String {
    let mut scaled = number as f64;
    for suffix in ["", "k", "M", "G", "T", "P", "E"] {
        match scaled {
            ..99.95 if !suffix.is_empty() => return format!("{scaled:.1}{suffix}"),
            ..999.5 => return format!("{scaled:.0}{suffix}"),
            _ => scaled /= 1000.0,
        }
    }
    number.to_string()
}

/// "$0.04", "$12.40", "$1250". A cost too small for cents is not shown as nothing.
pub fn dollars(amount: f64) -> String {
    match amount {
        999.995.. => format!("${amount:.0}"),
        ..0.005 if amount > 0.0 => "<$0.01".into(),
        _ => format!("${amount:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_stay_short() {
        let figures = [0, 999, 1000, 14_494, 99_950, 999_499, 999_500, u64::MAX].map(compact);
        assert_eq!(figures, ["0", "999", "1.0k", "14.5k", "100k", "999k", "1.0M", "18.4E"]);
        assert_eq!([0.0, 0.001, 12.4, 1250.2].map(dollars), ["$0.00", "<$0.01", "$12.40", "$1250"]);
    }

    #[test]
    fn a_missing_price_is_never_zero() {
        let unpriced = Spend { responses: 1, unpriced: 1, ..Spend::default() };
        let priced = Spend { responses: 1, nanodollars: 2_500_000_000, ..Spend::default() };
        let both: Spend = [unpriced, priced].into_iter().sum();
        assert_eq!([unpriced, priced, both].map(|it| it.cost_label()), ["no price", "$2.50", "$2.50+"]);
    }
}
