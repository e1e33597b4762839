use proptest::prelude::*;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::*;

const MARKUP: &str = r#"([-+=#>|*_~`!<&\\\[\]()$:;. \n\t{]|\n\n|\n  |\n    |\n- |\n   - |\n1\. |\n12\) |\n```\n|\n  ```sh\n|\n~~~\n|``|\ncd x|\n\|-\||\n---|\n# |a|1|<b>|&lt;|\[x\]\(y\)|\[ \] |https://x\.example|www\.x|@x|#1|é|\u{a0}){1,24}"#;

fn events(markdown: &str) -> Vec<Event<'_>> {
    let absent_from_github =
        Options::ENABLE_SMART_PUNCTUATION | Options::ENABLE_SUPERSCRIPT | Options::ENABLE_SUBSCRIPT;
    Parser::new_ext(markdown, Options::all() - absent_from_github).collect()
}

/// The text that `markdown` shows. An error names whatever else it holds besides paragraphs, lists and code.
fn shown(markdown: &str) -> Result<String, TestCaseError> {
    let (mut shown, mut in_code) = (String::new(), false);
    for event in events(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Start(Tag::Paragraph | Tag::List(_) | Tag::Item) | Event::HardBreak => {}
            Event::End(TagEnd::Paragraph | TagEnd::List(_) | TagEnd::Item) => {}
            Event::Code(code) => shown += &code,
            Event::Text(text) => {
                let links = ["://", "www.", "@", "#1"].iter().any(|link| text.contains(link));
                prop_assert!(in_code || !links, "a link in {}", markdown);
                shown += &text;
            }
            other => prop_assert!(false, "{:?} from {}", other, markdown),
        }
    }
    Ok(shown)
}

fn passage(text: &str) -> String {
    let mut markdown = Markdown::default();
    markdown.paragraphs(&text.into());
    markdown.text
}

fn detail(text: &str) -> String {
    let mut markdown = Markdown::default();
    markdown.bullet("Lead");
    markdown.detail("Plan", &text.into());
    markdown.text
}

#[test]
fn prose_stays_readable() {
    assert_eq!(
        inline("Run `make test`, then see (a).\nDone - yes!"),
        "Run `make test`, then see (a). Done - yes!"
    );
    assert_eq!(inline("[a](https://x.example/) @me"), "\\[a\\]\\(`https://x.example/`) `@me`");
    assert_eq!(inline("node_modules && _this_"), "node_modules && \\_this\\_");
}

#[test]
fn a_command_in_backticks_is_kept_to_the_letter() {
    let text = "Run `kubectl get pods -o jsonpath={.items[0]} | jq  '.a\\b' >out`, or `` a`b ``.";
    assert_eq!(passage(text), format!("{text}\n"));
    assert_eq!(inline("`a[0]|b`"), "`a[0]`\\|`b`");
}

#[test]
fn lists_and_code_blocks_stay_what_they_are() {
    let text = "Steps:\n\n1. Send\n\n   - twice\n2. Read\n\n```python\nif a < b:\n\n    x_y = 1\n```\n";
    assert_eq!(passage(text), text);
    assert_eq!(
        passage("Steps:\n1) Send\n   ~~~mermaid\n   a\n   ~~~"),
        "Steps:\n\n1. Send\n\n   ```text\n   a\n   ```\n"
    );
}

#[test]
fn commands_on_lines_of_their_own_become_code() {
    let expected =
        "- Lead\n  - Plan:\n\n    ```sh\n    cd /src\n    python3 t.py \\\n      -k '*'\n    ```\n";
    assert_eq!(detail("cd /src\npython3 t.py \\\n  -k '*'"), expected);
    assert_eq!(detail("grep -r '<b>' src/*"), "- Lead\n  - Plan: `grep -r '<b>' src/*`\n");
    assert_eq!(detail("One.\nTwo."), "- Lead\n  - Plan: One.  \n    Two.\n");
}

#[test]
fn runs_of_backticks_that_github_does_not_count_close_nothing() {
    let run = "`".repeat(300);
    let mut markdown = Markdown::default();
    markdown.fenced(&format!("{run}\n<b>").into());
    assert_eq!(markdown.text, format!("{0}text\n    {run}\n    <b>\n{0}\n", &run[..255]));
    assert!(!inline(&format!("{run}<b>{run}")).contains(['`', '<']));
}

proptest! {
    #![proptest_config(crate::testing::seeded(3000))]

    #[test]
    fn inline_text_renders_as_itself_and_nothing_else(text in MARKUP) {
        let markdown = inline(&text);
        let letters = |text: &str| text.replace(|it: char| it.is_whitespace() || it == '`', "");
        prop_assert_eq!(letters(&shown(&markdown)?), letters(&text));
        let is_block = |event: &Event| matches!(event, Event::Start(tag) if *tag != Tag::Paragraph);
        prop_assert!(!events(&markdown).iter().any(is_block), "{}", markdown);

        let table = format!("| a | b |\n|---|---|\n| {markdown} | end |");
        prop_assert!(events(&table).contains(&Event::Text("end".into())), "{}", table);
    }

    #[test]
    fn a_passage_loses_no_text_and_gains_no_live_markup(text in MARKUP) {
        // Fences and the markers of lists are structure, and are not shown.
        let letters = |text: &str| text.replace(|it: char| it.is_whitespace() || "`~-*.)12sh".contains(it), "");
        for (markdown, ours) in [(passage(&text), ""), (detail(&text), "LeadPlan:")] {
            let (shown, text) = (letters(&shown(&markdown)?), letters(&format!("{ours}{text}")));
            // The name after a fence is not shown either.
            prop_assert_eq!(shown.replace(['a', '#', '+'], ""), text.replace(['a', '#', '+'], ""), "{}", markdown);

            let followed = format!("{markdown}\n# End\n");
            let events = events(&followed);
            prop_assert!(matches!(events.last(), Some(Event::End(TagEnd::Heading(_)))), "{}", followed);
        }
    }

    #[test]
    fn code_cannot_close_its_fence(code in MARKUP) {
        let mut markdown = Markdown::default();
        markdown.fenced(&code.as_str().into());
        prop_assert_eq!(shown(&markdown.text)?, format!("{code}\n"));
    }
}
