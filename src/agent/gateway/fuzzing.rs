//! What must hold for any bytes, as a request, as a response and as a meter's file.

use serde_json::Value;

use super::api::Api;
use super::check::check;
use super::response::{Reading, StreamReader};
use crate::agent::usage::Prices;
use crate::agent::usage::meter::Totals;

pub fn fuzz(input: &[u8]) {
    for api in [Api::Messages, Api::Responses] {
        // A second parser has to find the same model, and no tool that the maker's servers would run.
        if let (Ok(checked), Ok(request)) =
            (check(api.rules(), input), serde_json::from_slice::<Value>(input))
        {
            assert_eq!(request["model"], checked.model);
            for kind in request["tools"].as_array().into_iter().flatten().filter_map(|it| it["type"].as_str())
            {
                assert!(["custom", "function", "namespace", "tool_search", "local_shell"].contains(&kind));
            }
        }
    }

    let read = |chunk_size: usize| {
        let mut reader = StreamReader::default();
        input.chunks(chunk_size).for_each(|chunk| reader.feed(chunk));
        reader.finish();
        reader.reading
    };
    let whole = read(usize::MAX);
    assert_eq!(whole, read(usize::from(input.last().copied().unwrap_or(0)) % 7 + 1));
    assert!([whole, Reading::of_whole(input)].iter().all(|it| !it.is_final || it.counts.is_some()));

    let (mut at_once, mut in_two, prices) = (Totals::default(), Totals::default(), Prices::default());
    assert!(at_once.read(input).is_ok() && in_two.read(&input[..input.len() / 2]).is_ok());
    assert!(in_two.read(&input[in_two.bytes as usize..]).is_ok());
    assert_eq!(at_once.metered(&prices), in_two.metered(&prices));
}
