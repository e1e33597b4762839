//! Everything that a key can do, declared once. Keymaps, the palette, help and hints all read this list.

use strum::IntoEnumIterator;

use super::views::View;

macro_rules! actions {
    ($($group:literal { $($variant:ident => $name:literal, $hint:literal, $description:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            /// Declared by the view itself, as its `command`.
            Show(View),
            $($($variant,)*)*
        }

        impl Action {
            const DECLARED: &[Self] = &[$($(Self::$variant,)*)*];

            /// What keymaps call it.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* Self::Show(view) => view.command().name }
            }

            /// A word or two for the hint bar.
            pub fn hint(self) -> &'static str {
                match self { $($(Self::$variant => $hint,)*)* Self::Show(view) => view.command().name }
            }

            pub fn description(self) -> &'static str {
                match self { $($(Self::$variant => $description,)*)* Self::Show(view) => view.command().description }
            }

            pub fn group(self) -> &'static str {
                match self { $($(Self::$variant => $group,)*)* Self::Show(_) => "Views" }
            }
        }
    };
}

actions! {
    "Triage" {
        Trace => "trace", "trace", "Walk the trace over the source";
        Decide => "decide", "decide", "Choose a decision from a menu";
        DecideReproduced => "decide-reproduced", "reproduced", "Decide reproduced, and go to the next";
        DecideRefuted => "decide-refuted", "refuted", "Decide refuted, and go to the next";
        DecideAccepted => "decide-accepted", "accepted", "Decide accepted, and go to the next";
        DecideFixed => "decide-fixed", "fixed", "Decide fixed, and go to the next";
        DecideAskOwner => "decide-ask-owner", "ask owner", "Decide to ask the owner, and go to the next";
        DecideInvestigating => "decide-investigating", "investigating", "Decide investigating, and go to the next";
        DecideOpen => "decide-open", "reopen", "Set the decision back to open";
        NextUndecided => "next-undecided", "next", "Go to the next undecided record";
        Note => "note", "note", "Write a note";
        NoteInEditor => "note-in-editor", "note", "Write a note in the editor";
        Blockers => "blockers", "blockers", "Tick off blockers, and record answers";
        BlockerKind => "blocker-kind", "kind", "Correct a blocker's guessed kind";
        Priority => "priority", "priority", "Give the record a priority of your own";
        Assign => "assign", "assign", "Say who has the record";
        Match => "match", "match", "Confirm or deny that an earlier run had the record under another fingerprint";
        Mark => "mark", "mark", "Mark the record, to decide in bulk";
        MarkAll => "mark-all", "mark all", "Mark every listed record, or none";
        Undo => "undo", "undo", "Undo your last change";
    }
    "Overview" {
        FirstStep => "first-step", "next step", "Take the first of the next steps";
        SecondStep => "second-step", "second step", "Take the second of the next steps";
        ThirdStep => "third-step", "third step", "Take the third of the next steps";
    }
    "PoC" {
        WritePoc => "write-poc", "edit PoC", "Write or edit the record's PoC";
        RunPoc => "run-poc", "run PoC", "Run the record's PoC, or those of the marked records";
        CheckFix => "check-fix", "check fix", "Run the PoC at the audited commit and on the working tree";
        ShowPoc => "show-poc", "show PoC", "Show the PoC's commands and its runs";
        CopyPoc => "copy-poc", "copy PoC", "Start the PoC as a copy of another record's";
    }
    "Audit" {
        StartAudit => "start-audit", "new audit", "Start a new audit of this repository, in a container and under a cap";
        Settle => "settle", "settle", "Have an agent draft PoCs for the marked, the filtered or all open leads";
        ShowAgent => "show-agent", "agent", "Show the contained agent's state, spending and last words";
        StopAgent => "stop-agent", "stop", "Stop the contained agent; it can be resumed";
        ResumeAgent => "resume-agent", "resume", "Resume the contained agent";
        RaiseCap => "raise-cap", "cap", "Change the contained agent's cap, and go on";
    }
    "Reproduce" {
        Reproduce => "reproduce", "reproduce", "Reproduce the record in the sandbox";
        ClosePane => "close-pane", "close", "End the pane's command, or close an ended pane";
        CompareReceipts => "compare-receipts", "compare", "Compare the receipt with the one before it";
        DeleteReceipt => "delete-receipt", "delete", "Delete the receipt";
        CheckSandbox => "check-sandbox", "prove", "Check the sandbox again";
    }
    "Coverage" {
        ToggleMap => "toggle-map", "map/list", "Switch between the map and the list";
        ToggleTree => "toggle-tree", "source/map", "Switch between the source tree and the map";
        MapAxis => "map-axis", "axis", "Map by subsystem, surface or boundary";
    }
    "Agents" {
        AgentsLayout => "agents-layout", "layout", "Switch between the tree, the timeline and the ledger's agents";
    }
    "Runs" {
        Compare => "compare", "compare", "Compare this run with another";
        Union => "union", "union", "Show the records of all runs of this repository";
        SwitchRun => "switch-run", "switch", "Switch to the run that has just appeared";
    }
    "Look" {
        Open => "open", "open", "Go into the selection";
        Back => "back", "back", "Go back, or clear marks or the filter";
        Related => "related", "related", "Go to a related unit, record, agent or file";
        Filter => "filter", "filter", "Filter the list";
        Sort => "sort", "sort", "Group and sort another way";
        Fold => "fold", "fold", "Fold or unfold the group";
        Raw => "raw", "raw", "Switch to the record's JSON, the file's text or the run's fields, and back";
        Zoom => "zoom", "zoom", "Give the panel the whole screen, or take it back";
        Copy => "copy", "copy", "Copy the selection";
        Edit => "edit", "edit", "Open the file in the editor, at the line";
        Export => "export", "export", "Export a report, SARIF, CSV, decisions and more";
        ImportDecisions => "import-decisions", "import", "Merge a file of decisions";
    }
    "Move" {
        Down => "down", "down", "Down";
        Up => "up", "up", "Up";
        Left => "left", "left", "Left: the list, a column or a step back";
        Right => "right", "right", "Right: the detail, a column or a step on";
        Top => "top", "top", "To the top";
        Bottom => "bottom", "bottom", "To the bottom";
        PageDown => "page-down", "page down", "Down a page";
        PageUp => "page-up", "page up", "Up a page";
        HalfPageDown => "half-page-down", "half down", "Down half a page";
        HalfPageUp => "half-page-up", "half up", "Up half a page";
        ScrollDetailDown => "scroll-detail-down", "scroll", "Scroll the detail down from the list";
        ScrollDetailUp => "scroll-detail-up", "scroll", "Scroll the detail up from the list";
        SwitchPanel => "switch-panel", "panel", "Move to the other panel";
    }
    "Views" {
        NextView => "next-view", "next view", "The next view";
        PreviousView => "previous-view", "previous view", "The previous view";
    }
    "Deck" {
        Palette => "palette", "commands", "Search all commands";
        Help => "help", "help", "Show the keys and the filter language";
        ToggleMouse => "toggle-mouse", "mouse", "Turn the mouse on or off";
        Redraw => "redraw", "redraw", "Repaint the screen";
        Suspend => "suspend", "suspend", "Suspend to the shell";
        Quit => "quit", "quit", "Quit";
    }
}

impl Action {
    /// In the order of the help page.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for &action in Self::DECLARED {
            if action == Self::NextView {
                all.extend(View::iter().filter(|view| view.definition().command.is_some()).map(Self::Show));
            }
            all.push(action);
        }
        all
    }

    /// Whether one press writes to the decision store, starts a PoC, or starts or stops an agent.
    pub fn changes_data(self) -> bool {
        use Action::*;
        matches!(
            self,
            DecideReproduced
                | DecideRefuted
                | DecideAccepted
                | DecideFixed
                | DecideAskOwner
                | DecideInvestigating
                | DecideOpen
                | Undo
                | FirstStep
                | SecondStep
                | ThirdStep
                | RunPoc
                | CheckFix
                | StopAgent
                | ResumeAgent
        )
    }
}
