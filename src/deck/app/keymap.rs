//! Keys to actions. Help and hints read the same bindings that the keys do.

use std::path::Path;

use anyhow::anyhow;
use indexmap::IndexSet;
use strum::IntoEnumIterator;

use super::action::Action;
use super::views::View;
use crate::base::text;
use crate::base::toml_file::{Entry, Family, Mistakes};
use crate::deck::config::key;
use crate::deck::config::key::KeyPress;

pub const KEYMAPS: Family = Family {
    noun: "keymap",
    embedded: &[
        ("default", include_str!("../../../keymaps/default.toml")),
        ("emacs", include_str!("../../../keymaps/emacs.toml")),
    ],
};

/// Where a binding applies: the name of a table of the keymap. Each view lists its own.
pub type Scope = &'static str;

/// Applies in every view, after the view's own tables.
const GLOBAL: Scope = "global";

#[derive(Clone, Debug)]
struct Binding {
    scope: Scope,
    presses: Vec<KeyPress>,
    /// `None` takes a key away.
    action: Option<Action>,
}

/// The user's bindings come before those that they inherit.
#[derive(Clone, Debug)]
pub struct Keymap(Vec<Binding>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    Action(Action),
    /// The presses so far begin a longer sequence.
    Pending,
    Unbound,
}

impl Keymap {
    pub fn load(name: &str, directory: Option<&Path>, mistakes: &mut Mistakes) -> Self {
        let mut bindings: Vec<Binding> = Vec::new();
        for file in KEYMAPS.chain(name, directory, mistakes) {
            let tables = file.entries(mistakes).into_iter().filter(|entry| !entry.is_inheritance());
            let mut layer: Vec<Binding> = tables.flat_map(|table| read_table(&table, mistakes)).collect();
            // A new global binding also replaces the inherited bindings of that key in each view.
            let replaces = |new: &Binding, old: &Binding| {
                let overlap = new.presses.starts_with(&old.presses) || old.presses.starts_with(&new.presses);
                overlap && (new.scope == old.scope || new.scope == GLOBAL)
            };
            bindings.retain(|old| !layer.iter().any(|new| replaces(new, old)));
            layer.append(&mut bindings);
            bindings = layer;
        }
        Self(bindings)
    }

    /// `scopes` has the most specific first.
    pub fn lookup(&self, scopes: &[Scope], presses: &[KeyPress]) -> Lookup {
        match self.within(scopes).find(|binding| binding.presses.starts_with(presses)) {
            Some(binding) if binding.presses.len() > presses.len() => Lookup::Pending,
            Some(Binding { action: Some(action), .. }) => Lookup::Action(*action),
            _ => Lookup::Unbound,
        }
    }

    /// Every key sequence that runs `action` here, leaving out those that another binding hides.
    pub fn keys(&self, scopes: &[Scope], action: Action) -> Vec<String> {
        let bindings = self.within(scopes).filter(|binding| binding.action == Some(action));
        let working =
            bindings.filter(|binding| self.lookup(scopes, &binding.presses) == Lookup::Action(action));
        working.map(|binding| key::spell(&binding.presses)).collect()
    }

    /// What may follow a pending sequence.
    pub fn continuations(&self, scopes: &[Scope], presses: &[KeyPress]) -> Vec<(String, Action)> {
        let rest =
            |binding: &Binding| Some((key::spell(binding.presses.strip_prefix(presses)?), binding.action?));
        self.within(scopes).filter_map(rest).collect()
    }

    fn within(&self, scopes: &[Scope]) -> impl Iterator<Item = &Binding> {
        scopes
            .iter()
            .chain(&[GLOBAL])
            .flat_map(|scope| self.0.iter().filter(move |binding| binding.scope == *scope))
    }
}

fn read_table(table: &Entry, mistakes: &mut Mistakes) -> Vec<Binding> {
    let scopes: IndexSet<Scope> =
        [GLOBAL].into_iter().chain(View::iter().flat_map(View::scopes).copied()).collect();
    match (scopes.iter().find(|scope| scope.eq_ignore_ascii_case(&table.key)), table.entries()) {
        (Some(&scope), Some(entries)) => {
            let read = |entry: &Entry| {
                read_binding(scope, entry)
                    .map_err(|cause| mistakes.push(entry.mistake(format!("{cause:#}"))))
                    .ok()
            };
            return entries.iter().filter_map(read).collect();
        }
        (_, None) => mistakes.push(table.mistake("a binding belongs in a table, such as [global]")),
        (None, _) => mistakes.push(table.mistake(text::unknown("table", &table.key, scopes.iter().copied()))),
    }
    Vec::new()
}

fn read_binding(scope: Scope, entry: &Entry) -> anyhow::Result<Binding> {
    let presses: Vec<KeyPress> = entry.key.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    if presses.is_empty() {
        return Err(anyhow!("no key is named; the space bar is \"space\""));
    }
    let name: String = entry.value()?;
    let is_named = |action: &Action| text::keyword(action.name()) == text::keyword(&name);
    let action = match Action::all().into_iter().find(is_named) {
        None if text::keyword(&name) == "none" => None,
        None => {
            return Err(anyhow!(text::unknown(
                "action",
                &name,
                Action::all().iter().map(|action| action.name())
            )));
        }
        action => action,
    };
    Ok(Binding { scope, presses, action })
}
