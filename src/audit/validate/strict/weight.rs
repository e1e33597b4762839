//! The limits on the lists of `findings.json` whose items must differ.
//!
//! An item weighs its size as `JSON.stringify` writes it, plus 7 for each string, number and object in it.

use foldhash::HashMap;

use super::validator::Validator;
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::schema::{MAX_ITEM_WEIGHT, MAX_LIST_WEIGHT};
use crate::audit::validate::Rule;

const OVERHEAD: usize = 7;

/// `items` are those of `list` that break no other rule.
pub fn validate<'a>(validator: &mut Validator<'a>, list: Node<'a>, items: impl Iterator<Item = Node<'a>>) {
    // No string grows, and the overhead and the number of a valid item add under 70 bytes.
    if list.span().len() < MAX_ITEM_WEIGHT / 2 {
        return;
    }
    let mut total = 0;
    for item in items {
        let weight = weigh(item);
        total += weight;
        if weight > MAX_ITEM_WEIGHT {
            let message = format!("the item weighs {weight} bytes, over the limit of {MAX_ITEM_WEIGHT}");
            validator.note(item, Rule::Limit, message, "Shorten it.");
        }
    }
    if total > MAX_LIST_WEIGHT {
        let message = format!("the list weighs {total} bytes, over the limit of {MAX_LIST_WEIGHT}");
        validator.note(list, Rule::Limit, message, "Shorten or drop some items.");
    }
}

pub fn weigh(node: Node) -> usize {
    let size = match node.kind() {
        Kind::String if !node.source().contains('\\') => node.source().len(),
        Kind::String => {
            2 + char::decode_utf16(node.utf16()).map(|it| it.map_or(6, escaped_size)).sum::<usize>()
        }
        Kind::Object => {
            // Of two equal keys the last stays.
            let members: HashMap<_, _> = node.members().collect();
            1 + members.iter().map(|(key, value)| key.len() + "\"\":,".len() + weigh(*value)).sum::<usize>()
        }
        _ => node.number().map_or(0, digits),
    };
    OVERHEAD + size
}

fn escaped_size(character: char) -> usize {
    match character {
        '"' | '\\' | '\x08' | '\t' | '\n' | '\x0c' | '\r' => 2,
        ..' ' => 6,
        _ => character.len_utf8(),
    }
}

/// The length of a positive integer as JavaScript prints it: in full, and from 1e21 as in `1.5e+21`.
fn digits(number: f64) -> usize {
    if number < 1e21 { number.to_string().len() } else { format!("{number:e}").len() + "+".len() }
}
