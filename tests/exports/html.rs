//! The HTML report in a real browser.

use std::path::Path;

use serde_json::{Value, json};

use crate::common::Home;
use crate::common::browser::Browser;
use crate::{ok, shop};

const ELEMENTS: &str = "html head meta link title style body header nav main footer section div p h1 h2 h3 h4 a b i u br \
                        span code pre ul ol li dl dt dd table thead tbody tr th td figure figcaption details summary";
const ATTRIBUTES: &str = "lang data-generator charset http-equiv content name rel href class id style title scope open \
                          aria-hidden data-line";

/// What holds of every report, whatever its run says.
fn assert_sound(browser: &mut Browser, file: &Path) {
    browser.open_file(file);
    let outside = |names: &str, allowed: &str| {
        format!(
            "[...document.querySelectorAll('*')].flatMap(it => {names}).filter(it => !{allowed:?}.split(' ').includes(it))"
        )
    };
    assert_eq!(browser.evaluate(&outside("it.localName", ELEMENTS)), json!([]));
    assert_eq!(browser.evaluate(&outside("it.getAttributeNames()", ATTRIBUTES)), json!([]));
    let leads_nowhere = "[...document.links].map(it => it.getAttribute('href'))
        .filter(it => it[0] != '#' || !document.getElementById(it.slice(1)))";
    assert_eq!(browser.evaluate(leads_nowhere), json!([]));
    assert_eq!(
        browser.evaluate(r"document.body.textContent.match(/[\0-\b\x0b-\x1f\u202a-\u202e]/g)"),
        Value::Null
    );

    let is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128";
    for (media, scheme, expected) in
        [("screen", "light", false), ("screen", "dark", true), ("print", "dark", false)]
    {
        browser.emulate(700, media, scheme);
        assert_eq!(browser.evaluate(is_dark), expected, "{media} {scheme}");
    }
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('.facts')].every(it => it.checkVisibility())"),
        true
    );
    assert!(browser.call("Page.printToPDF", json!({}))["data"].as_str().unwrap().starts_with("JVBERi"));

    browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");
    for width in [360, 768, 1400] {
        browser.emulate(width, "screen", "light");
        let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow), 0, "at {width}");
    }
    let events = |method: &'static str| browser.events.iter().filter(move |it| it["method"] == method);
    let requests =
        events("Network.requestWillBeSent").map(|it| it["params"]["request"]["url"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(requests.filter(|it| !it.starts_with("data:"))),
        [format!("file://{}", file.display())]
    );
    assert_eq!(events("Log.entryAdded").next(), None);
}

#[test]
fn the_sample_has_its_counts_its_map_and_each_findings_source() {
    let Some(mut browser) = Browser::start() else { return };
    let shop = shop();
    ok(&shop, &["triage", "set", "sort-interpolated", "reproduced", "--priority", "critical"]);
    ok(&shop, &["export", "--format", "html", "--output", "report.html"]);
    assert_sound(&mut browser, &shop.rig.home.path.join("report.html"));
    let mut texts = |selector: &str| {
        browser.evaluate(&format!(
            "[...document.querySelectorAll({selector:?})].map(it => it.textContent.trim())"
        ))
    };
    assert_eq!(texts(".headline"), json!(["4 real findings: 1 critical, 2 high, 1 medium."]));
    assert_eq!(texts(".standings b"), json!(["4", "0", "23", "0", "0", "3"]));
    assert_eq!(texts(".card").as_array().unwrap().len(), 30);
    assert!(texts("#finding-1 .here").to_string().contains("ORDER BY"));
    let share = "(box => box(document.querySelector('.map [title^=\"shop/auth.py\"]')) / box(document.querySelector('.map')))
        (it => it.offsetWidth * it.offsetHeight)";
    let share = browser.evaluate(share).as_f64().unwrap();
    assert!((share - 75.0 / 507.0).abs() < 0.02, "{share}");
}

#[test]
fn hostile_text_in_a_run_its_source_and_a_decision_stays_text() {
    let Some(mut browser) = Browser::start() else { return };
    let home = Home::with(&["awkward", "sloppy", "legacy"]);
    let markup = "\"'><img src=x onerror=alert(1)></pre></style><!-- &amp;";
    home.write(format!("target/{}", markup.replace('/', "")), "x\n".repeat(100));
    for name in ["ingest.rs", "render.rs", "plugin.rs"] {
        home.write(format!("target/src/{name}"), format!("{markup} \x1b[2J\n").repeat(300));
    }
    home.ok(&["triage", "set", "markup/html", "reproduced", "--note", markup, "awkward"]);
    home.ok(&["triage", "assign", "markup/html", markup, "awkward"]);
    for sample in ["legacy", "sloppy", "awkward"] {
        let name = format!("{sample}.html");
        home.ok(&[
            "export",
            "--format",
            "html",
            "--payloads",
            "--target",
            "target",
            "--output",
            &name,
            sample,
        ]);
        browser.call("Page.navigate", json!({"url": "about:blank"}));
        assert_sound(&mut browser, &home.path.join(name));
    }
    for selector in [".here", ".index", "#real .facts"] {
        let text = browser.evaluate(&format!(
            "[...document.querySelectorAll({selector:?})].map(it => it.textContent).join()"
        ));
        assert!(text.as_str().unwrap().contains(markup), "{selector}: {text}");
    }
    let titles =
        browser.evaluate("[...document.querySelectorAll('.card h3')].map(it => it.textContent).join()");
    for title in ["<script>alert(1)</script> and <img", r"report\u{202e}fdp.exe", "ログ検索"] {
        assert!(titles.as_str().unwrap().contains(title), "{title}");
    }
}
