//! The views, and what each is made of. Every view is a list beside the detail of its selection.

use crate::deck::action::Action;
use crate::deck::config::keymap::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::EnumIter)]
pub enum View {
    Overview,
    Map,
    Units,
    Findings,
    Leads,
    /// Those that the run's files name.
    Agents,
    /// Those that the transcripts show.
    Subagents,
    Timeline,
    Documents,
    Runs,
    Sandbox,
    Trace,
    Compare,
    Union,
    Checks,
}

/// How a list is grouped and sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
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
}

/// The views that have a place in the tab bar, by the action that shows each.
pub const TABS: [(Action, &str); 8] = [
    (Action::Overview, "Overview"),
    (Action::Coverage, "Coverage"),
    (Action::Findings, "Findings"),
    (Action::Leads, "Leads"),
    (Action::Agents, "Agents"),
    (Action::Documents, "Documents"),
    (Action::Runs, "Runs"),
    (Action::Sandbox, "Sandbox"),
];

impl View {
    /// `None` for a view that stays under the tab that it was opened from.
    pub fn tab(self) -> Option<Action> {
        Some(match self {
            Self::Overview => Action::Overview,
            Self::Map | Self::Units => Action::Coverage,
            Self::Findings => Action::Findings,
            Self::Leads => Action::Leads,
            Self::Agents | Self::Subagents | Self::Timeline => Action::Agents,
            Self::Documents => Action::Documents,
            Self::Runs | Self::Compare | Self::Union => Action::Runs,
            Self::Sandbox => Action::Sandbox,
            Self::Trace | Self::Checks => return None,
        })
    }

    /// The keymap's tables that apply, the most specific first.
    pub fn scopes(self) -> &'static [Scope] {
        match self {
            Self::Overview => &[Scope::Overview, Scope::Global],
            Self::Map | Self::Units => &[Scope::Coverage, Scope::Global],
            Self::Findings => &[Scope::Findings, Scope::Records, Scope::Global],
            Self::Leads => &[Scope::Leads, Scope::Records, Scope::Global],
            Self::Trace => &[Scope::Trace, Scope::Records, Scope::Global],
            Self::Sandbox => &[Scope::Sandbox, Scope::Global],
            Self::Agents | Self::Subagents | Self::Timeline => &[Scope::Agents, Scope::Global],
            Self::Checks => &[Scope::Checks, Scope::Global],
            Self::Documents => &[Scope::Documents, Scope::Global],
            Self::Runs | Self::Compare | Self::Union => &[Scope::Runs, Scope::Global],
        }
    }

    /// The first is the default. For the map it is the axis.
    pub fn sorts(self) -> &'static [Sort] {
        use Sort::*;
        match self {
            Self::Map => &[Subsystem, Surface, Boundary],
            Self::Units => &[Subsystem, Status, Class, Wave],
            Self::Findings => &[Verdict, Priority, Decision, File, Title],
            Self::Leads => &[Blocker, Settler, Priority, Decision, File, Title],
            Self::Agents => &[Role, Wave, Name],
            Self::Subagents | Self::Timeline => &[Launch, State, Role, Cost],
            Self::Documents | Self::Runs => &[Name, Newest],
            Self::Overview | Self::Sandbox | Self::Trace | Self::Compare | Self::Union | Self::Checks => &[],
        }
    }

    pub fn filter_example(self) -> &'static str {
        match self {
            Self::Findings | Self::Union => "words, or severity:>=high -path:tests/ verdict:lead",
            Self::Leads => "words, or kind:sandbox is:alone decision:open -path:tests/",
            Self::Map | Self::Units => "words, or status:blocked,deferred class:injection wave:2",
            Self::Agents => "words, or role:hunter wave:2",
            Self::Subagents | Self::Timeline => "words, or role:hunter status:running,stuck",
            Self::Checks => "words, or status:error",
            Self::Compare => "words, or change:new,promoted severity:high",
            _ => "words",
        }
    }

    /// What the hint bar offers, the most useful first.
    pub fn hints(self) -> &'static [Action] {
        use Action::*;
        match self {
            Self::Overview => &[Leads, Checks, SwitchPanel, Export, Copy, Zoom, Palette, Quit],
            Self::Map => &[Open, ToggleMap, MapAxis, Filter, Zoom, Palette, Quit],
            Self::Units => &[Open, Related, ToggleMap, Filter, Sort, Raw, Copy, Edit, Palette, Quit],
            Self::Findings => &[
                Trace, Decide, Reproduce, Related, Edit, Copy, Filter, Sort, Note, Raw, Export, Palette, Quit,
            ],
            Self::Leads => &[
                Reproduce,
                Decide,
                Trace,
                Blockers,
                Filter,
                Note,
                Undo,
                Mark,
                BlockerKind,
                Priority,
                Sort,
                Related,
                Edit,
                Copy,
                Export,
                Palette,
                Quit,
            ],
            Self::Sandbox => {
                &[Open, Reproduce, Decide, ClosePane, CompareReceipts, CheckSandbox, Copy, Filter, Quit]
            }
            Self::Agents | Self::Subagents | Self::Timeline => {
                &[Open, AgentsLayout, Related, Filter, Sort, Copy, Palette, Quit]
            }
            Self::Checks => &[Open, Back, Edit, Filter, Fold, Copy, Palette, Quit],
            Self::Documents => &[Open, Zoom, Raw, Related, Edit, Copy, Filter, Sort, Palette, Quit],
            Self::Runs => &[Open, Compare, Union, Filter, Sort, Copy, Palette, Quit],
            Self::Trace => &[Down, Up, Edit, ScrollDetailDown, Back, Decide, Note, Copy, Zoom, Palette],
            Self::Compare | Self::Union => &[Open, Back, Related, Filter, Fold, Copy, Palette, Quit],
        }
    }
}
