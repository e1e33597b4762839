//! The most that an agent may spend.

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::agent::usage::spend::Spend;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    /// In US dollars, at list prices.
    pub max_cost: Option<f64>,
    /// All four kinds of token together.
    pub max_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Below,
    ThreeQuarters,
    Reached,
}

impl Caps {
    /// By whichever cap is nearer.
    pub fn level(&self, spent: &Spend) -> Level {
        let max_nanodollars = self.max_cost.map(|dollars| (dollars * 1e9).round() as u64);
        let level = |used: u64, cap: Option<u64>| match cap {
            Some(cap) if used >= cap => Level::Reached,
            Some(cap) if used >= cap - cap / 4 => Level::ThreeQuarters,
            _ => Level::Below,
        };
        level(spent.nanodollars, max_nanodollars).max(level(spent.tokens.total(), self.max_tokens))
    }
}

/// "150", "$150" or "0.5".
pub fn parse_dollars(text: &str) -> anyhow::Result<f64> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|it| *it > 0.0 && it.is_finite())
        .context("expected an amount above zero, such as 150 or 2.50")
}

pub fn parse_tokens(text: &str) -> anyhow::Result<u64> {
    text.trim().parse().ok().filter(|it| *it > 0).context("expected a whole number above zero")
}
