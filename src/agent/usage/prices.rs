//! The dated price table, and the user's changes to it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use jiff::civil::Date;
use serde::Deserialize;

use super::model_name;
use super::spend::Spend;
use crate::agent::transcript::tally::{LONG_PROMPT_SIZES, Sum};
use crate::base::text;
use crate::base::toml_file::{Entry, Mistakes, TomlFile};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Prices {
    #[serde(deserialize_with = "day")]
    pub date: Option<Date>,
    models: BTreeMap<String, Price>,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    cache_read: Option<f64>,
    long: Option<LongPrompt>,
}

/// A request whose prompt, cache included, has more than `above` tokens costs a multiple of the price.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongPrompt {
    above: u64,
    /// For the cache too.
    input_times: f64,
    output_times: f64,
}

#[derive(Deserialize)]
struct Day(#[serde(deserialize_with = "day")] Option<Date>);

/// A TOML date, or the same in quotes.
fn day<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let written = value.as_str().map(String::from).or(value.as_datetime().map(ToString::to_string));
    let day = written.and_then(|day| day.parse().ok());
    day.map(Some).ok_or_else(|| serde::de::Error::custom("expected a day, such as 2026-11-23"))
}

impl Prices {
    /// The embedded table, with `prices.toml` in the configuration directory over it.
    pub fn load(directory: Option<&Path>, mistakes: &mut Mistakes) -> Self {
        let mut prices: Self =
            toml::from_str(include_str!("../../../assets/prices.toml")).unwrap_or_default();
        let Some(file) =
            directory.and_then(|directory| TomlFile::open(&directory.join("prices.toml"), mistakes))
        else {
            return prices;
        };
        for entry in file.entries(mistakes) {
            match (&*text::keyword(&entry.key), entry.entries()) {
                ("date", _) => match entry.value() {
                    Ok(Day(date)) => prices.date = date,
                    Err(cause) => mistakes.push(entry.mistake(cause.to_string())),
                },
                ("models", Some(models)) => {
                    mistakes.extend(
                        models.iter().filter_map(|it| Some(it.mistake(prices.set(it).err()?.to_string()))),
                    );
                }
                _ => mistakes
                    .push(entry.mistake(format!("{}: expected date, or the table [models]", entry.key))),
            }
        }
        prices
    }

    fn set(&mut self, entry: &Entry) -> anyhow::Result<()> {
        let is_name = |field: &Entry| field.key != "long" && field.entries().is_some();
        let is_dotted = entry.entries().is_some_and(|fields| fields.iter().any(is_name));
        ensure!(!is_dotted, "{}: a model's name needs quotes if it has a dot", entry.key);
        let price: Price = entry.value()?;
        let mut rates = [0, u64::MAX].into_iter().flat_map(|size| price.rates(size));
        ensure!(
            rates.all(|rate| rate.is_finite() && rate >= 0.0),
            "{}: a price is a number from 0 up",
            entry.key
        );
        let is_known_size = price.long.is_none_or(|long| LONG_PROMPT_SIZES.contains(&long.above));
        ensure!(is_known_size, "{}: long.above is one of {LONG_PROMPT_SIZES:?}", entry.key);
        self.models.insert(entry.key.to_lowercase(), price);
        Ok(())
    }

    /// A name is tried whole, and then without its prefixes and suffixes. A model never gets a similar model's price.
    fn of(&self, model: &str) -> Option<&Price> {
        model_name::spellings(model).find_map(|name| self.models.get(&name))
    }

    pub fn has(&self, model: &str) -> bool {
        self.of(model).is_some()
    }

    pub(super) fn spend(&self, model: Option<&str>, sum: Sum) -> Spend {
        let (tokens, for_an_hour) = (sum.counts.tokens, sum.counts.cache_write_1h);
        let amounts = [
            tokens.input,
            tokens.output,
            tokens.cache_write.saturating_sub(for_an_hour),
            for_an_hour,
            tokens.cache_read,
        ];
        let price = model.and_then(|model| self.of(model));
        let parts =
            price.into_iter().flat_map(|price| price.rates(sum.prompts_above).into_iter().zip(amounts));
        Spend {
            tokens,
            responses: sum.responses,
            unfinished: sum.unfinished,
            has_unrecorded: false,
            unpriced: if price.is_some() { 0 } else { sum.responses },
            nanodollars: parts
                .map(|(rate, amount)| ((rate * 1000.0).round() as u64).saturating_mul(amount))
                .fold(0, u64::saturating_add),
        }
    }
}

impl Price {
    fn rates(&self, prompts_above: u64) -> [f64; 5] {
        let long = self.long.filter(|long| prompts_above >= long.above);
        let (input_times, output_times) = long.map_or((1.0, 1.0), |it| (it.input_times, it.output_times));
        let write = self.cache_write.unwrap_or(self.input);
        [
            self.input * input_times,
            self.output * output_times,
            write * input_times,
            self.cache_write_1h.unwrap_or(write) * input_times,
            self.cache_read.unwrap_or(self.input) * input_times,
        ]
    }
}
