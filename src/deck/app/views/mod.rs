//! The views. Each is a list beside the detail of its selection, described by one [`Definition`].
//!
//! To add a view: write a file here that has a `VIEW`, name it in the list below, and bind its command in
//! `keymaps/default.toml`. If it keeps state of its own, give that a field in [`States`].

pub mod agents;
pub mod checks;
mod common;
pub mod compare;
mod definition;
mod documents;
mod findings;
mod leads;
pub mod map;
mod overview;
pub mod poc;
pub mod runs;
pub mod sandbox;
mod subagents;
mod timeline;
pub mod trace;
pub mod tree;
mod union;
mod units;

use std::sync::Arc;

use definition::{Command, Tab};
use strum::IntoEnumIterator;

use super::Focus;
use super::keymap::Scope;
use crate::audit::compare::{Comparison, Union};
use crate::base::text::UntrustedText;
use crate::deck::list::Key;

pub use definition::Definition;

macro_rules! views {
    ($($view:ident => $module:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter)]
        pub enum View { $($view,)* }

        impl View {
            pub fn definition(self) -> &'static Definition {
                match self { $(Self::$view => &$module::VIEW,)* }
            }
        }
    };
}

// Tabs and commands appear in this order.
views! {
    Overview => overview,
    Map => map,
    Units => units,
    Tree => tree,
    Findings => findings,
    Leads => leads,
    Agents => agents,
    Subagents => subagents,
    Timeline => timeline,
    Documents => documents,
    Runs => runs,
    Sandbox => sandbox,
    Trace => trace,
    Poc => poc,
    Compare => compare,
    Union => union,
    Checks => checks,
}

/// What views keep besides their lists.
#[derive(Default)]
pub struct States {
    pub map: map::Grid,
    /// The record whose trace is shown.
    traced: Option<UntrustedText>,
    /// The record whose PoC is shown.
    pub poc_of: Option<UntrustedText>,
    /// The receipt that is shown as its difference from the one before.
    compared_receipt: Option<Key>,
    comparison: Option<Arc<Comparison>>,
    pub union: Option<Arc<Union>>,
}

/// How a list is grouped and sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    #[strum(to_string = "suggested order, a guess")]
    Suggested,
    Standing,
    Assignee,
    Verdict,
    Blocker,
    #[strum(to_string = "who can settle")]
    Settler,
    #[strum(to_string = "your priority")]
    Priority,
    Decision,
    File,
    Title,
    Subsystem,
    Surface,
    Boundary,
    Status,
    #[strum(to_string = "attack class")]
    Class,
    Wave,
    Role,
    Name,
    Newest,
    Launch,
    State,
    Cost,
    Lines,
    #[strum(to_string = "lines not cited")]
    Uncited,
}

impl View {
    /// The views that have a tab of their own, with its label.
    pub fn tabs() -> impl Iterator<Item = (Self, &'static str)> {
        Self::iter().filter_map(|view| Some((view, view.definition().tab.label()?)))
    }

    /// The view whose tab this one appears under. `None` if it stays under the tab that it was opened from.
    pub fn tab(self) -> Option<Self> {
        match self.definition().tab {
            Tab::Own(_) => Some(self),
            Tab::Under(view) => Some(view),
            Tab::None => None,
        }
    }

    pub fn scopes(self) -> &'static [Scope] {
        self.definition().scopes
    }

    pub fn command(self) -> Command {
        self.definition().command.unwrap_or_default()
    }

    /// The panel that has the focus when the view is shown.
    pub fn first_focus(self) -> Focus {
        if self.definition().summary.is_some() { Focus::Detail } else { Focus::List }
    }
}
