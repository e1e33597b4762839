use ratatui::style::Color;

use super::theme::{THEMES, Theme};
use super::*;
use crate::deck::app::action::Action;
use crate::deck::app::keymap::{KEYMAPS, Keymap, Lookup};
use crate::testing::Workspace;

/// What `load` makes of a configuration directory with these files, and its mistakes without the directory.
fn load<T>(files: &[(&str, &str)], load: impl Fn(Option<&Path>, &mut Mistakes) -> T) -> (T, Mistakes) {
    let (workspace, mut mistakes) = (Workspace::new(), Mistakes::new());
    files.iter().for_each(|(name, content)| workspace.write(name, content));
    let loaded = load(Some(&workspace.at("")), &mut mistakes);
    (loaded, mistakes.iter().map(|mistake| mistake.replace(workspace.at("").to_str().unwrap(), "")).collect())
}

fn bound(keymap: &Keymap, keys: &str) -> Lookup {
    let presses: Vec<_> = keys.split(' ').map(|key| key.parse().unwrap()).collect();
    keymap.lookup(&["records"], &presses)
}

#[test]
fn the_shipped_themes_and_keymaps_have_no_mistakes() {
    for (name, _) in THEMES.embedded {
        assert_eq!(load(&[], |directory, mistakes| Theme::load(name, directory, mistakes)).1, [""; 0]);
    }
    for (name, _) in KEYMAPS.embedded {
        assert_eq!(load(&[], |directory, mistakes| Keymap::load(name, directory, mistakes)).1, [""; 0]);
    }
}

#[test]
fn a_keymap_lists_only_what_differs_and_a_mistake_costs_its_line() {
    let patch = "\u{feff}[global]\r\n\"t\" = \"Quit\"\r\n\"q\" = \"none\"\r\n\"w\" = \"trase\"\r\n\"entr\" = \"open\"\r\n[leeds]\r\n";
    let (keymap, mistakes) =
        load(&[("keymap.toml", patch)], |directory, mistakes| Keymap::load("emacs", directory, mistakes));
    assert_eq!(
        ["t", "q", "ctrl-n", "j", "ctrl-x"].map(|keys| bound(&keymap, keys)),
        [
            Lookup::Action(Action::Quit),
            Lookup::Unbound,
            Lookup::Action(Action::Down),
            Lookup::Action(Action::Down),
            Lookup::Pending
        ]
    );
    assert_eq!(
        mistakes,
        [
            r#"keymap.toml:4: unknown action "trase"; did you mean "trace"?"#,
            r#"keymap.toml:5: unknown key "entr"; did you mean "enter"?"#,
            r#"keymap.toml:6: unknown table "leeds"; did you mean "leads"?"#,
        ]
    );
}

#[test]
fn a_theme_inherits_recolours_and_names_its_mistakes() {
    let files = [
        (
            "themes/mine.toml",
            "inherits = \"light\"\nseverity.low = \"blue\"\n[palette]\naccent = \"#010203\"\n",
        ),
        ("theme.toml", "\"warning\" = { fg = \"purpel\" }\n\"headng\" = {}\n"),
    ];
    let (theme, mistakes) = load(&files, |directory, mistakes| Theme::load("mine", directory, mistakes));
    let colours = ["heading", "severity.low", "warning"].map(|key| theme.style(key).fg.unwrap());
    assert_eq!(colours, [Color::Rgb(1, 2, 3), Color::Blue, Color::Indexed(94)]);
    assert!(mistakes[0].starts_with(r#"theme.toml:1: unknown colour "purpel""#), "{mistakes:?}");
    assert_eq!(mistakes[1], r#"theme.toml:2: unknown theme key "headng"; did you mean "heading"?"#);
}

#[test]
fn settings_survive_each_others_mistakes() {
    let config = "mouse = false\nbell = [\"End\"]\nstall_minutes = -1\nthem = \"light\"\npoll = \nkeymap = \"emacs\"\n";
    let (settings, mistakes) = load(&[("config.toml", config)], Settings::load);
    assert_eq!(
        (settings.mouse, settings.bell, settings.keymap.as_str()),
        (false, vec![BellEvent::End], "emacs")
    );
    for place in ["config.toml:3: stall_minutes must", "config.toml:4: unknown setting", "config.toml:5: "] {
        assert!(mistakes.iter().any(|mistake| mistake.starts_with(place)), "{mistakes:?}");
    }
}

#[test]
fn the_keys_page_is_current() {
    use crate::deck::app::views::View;
    let keymaps = ["default", "emacs"].map(|name| Keymap::load(name, None, &mut Mistakes::new()));
    let mut page = "# Keys\n\nGenerated from the actions and the shipped keymaps. The emacs keymap adds to the default one.\n".to_owned();
    for group in Action::all().chunk_by(|a, b| a.group() == b.group()) {
        page +=
            &format!("\n## {}\n\n| Action | Keys | Emacs | Does |\n|---|---|---|---|\n", group[0].group());
        for action in group {
            let [default, mut emacs] = keymaps.each_ref().map(|keymap| {
                let mut everywhere =
                    <View as strum::IntoEnumIterator>::iter().map(|view| keymap.keys(view.scopes(), *action));
                everywhere.find(|keys| !keys.is_empty()).unwrap_or_default()
            });
            emacs.retain(|key| !default.contains(key));
            let [default, emacs] = [default, emacs]
                .map(|keys| keys.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", "));
            page += &format!("| `{}` | {default} | {emacs} | {} |\n", action.name(), action.description());
        }
    }
    crate::testing::assert_page("docs/reference/keys.md", |_| page);
}

#[test]
fn the_table_of_settings_is_current() {
    let defaults = Settings::default();
    let row = |setting: Setting| {
        let code = |value: &dyn std::fmt::Debug| format!("`{value:?}`");
        let (default, flag, meaning) = match setting {
            Setting::Theme => (
                "by terminal".into(),
                "`--theme`",
                "`dark`, `light`, `high-contrast`, `ansi` (16 colours), or your own",
            ),
            Setting::Keymap => (code(&defaults.keymap), "`--keymap`", "`default`, `emacs`, or your own"),
            Setting::Mouse => (code(&defaults.mouse), "`--no-mouse`", "Whether the deck takes the mouse"),
            Setting::Ascii => {
                ("by locale".into(), "`--ascii`", "Draw with ASCII only; other text then shows as `?`")
            }
            Setting::Bell => (
                code(&!defaults.bell.is_empty()),
                "`--bell`",
                r#"`true`, or a list of `"confirmed"`, `"stall"` (which includes a limit), `"limit"` and `"end"`"#,
            ),
            Setting::Notify => (
                code(&!defaults.notify.is_empty()),
                "`--notify`",
                "The same, for [a notification](../guides/deck.md#being-told) from the terminal",
            ),
            Setting::StallMinutes => (
                code(&(defaults.stall_after.as_secs() / 60)),
                "",
                "How long a run in progress, or a subagent, may be quiet",
            ),
            Setting::Poll => (code(&defaults.poll), "`--poll`", "Poll instead of relying on file events"),
            Setting::Root => (code(&"~/security-audit-skill"), "`--root`", "Where the runs are"),
            Setting::Clipboard => (
                code(&crate::terminal::pane::ClipboardMode::default().to_string()),
                "`--clipboard`",
                "The mode of [the clipboard gate](pane.md#the-gate)",
            ),
            Setting::LinkKbits => (
                "by connection".into(),
                "",
                "The speed that [frames are paced for](../guides/deck.md#over-ssh), in kbit/s; `0` is no limit",
            ),
        };
        format!("| `{setting}` | {default} | {flag} | {meaning} |\n")
    };
    let rows: String = Setting::iter().map(row).collect();
    crate::testing::assert_table(
        "docs/reference/configuration.md",
        "| Key | Default | Flag | Meaning |",
        &rows,
    );
}
