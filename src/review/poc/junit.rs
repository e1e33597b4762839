//! PoCs' results as JUnit XML, for a CI system to show.

use std::io;

use anyhow::Result;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Poc, PocEvidence, Verdict};
use crate::base::text;

/// A PoC that reproduces is a failure, and one with no clear verdict is an error.
pub fn junit(results: &[(&Poc, &Result<PocEvidence>)]) -> Result<String> {
    let count = |element| {
        results.iter().filter(|(_, it)| element_of(Verdict::of(it)) == Some(element)).count().to_string()
    };
    let (tests, failures, errors) = (results.len().to_string(), count("failure"), count("error"));
    let totals = [("name", "auditdeck poc"), ("tests", &tests), ("failures", &failures), ("errors", &errors)];
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let cases = |xml: &mut Writer<Vec<u8>>| {
            results.iter().try_for_each(|(poc, result)| write_case(xml, poc, result))
        };
        xml.create_element("testsuite").with_attributes(totals).write_inner_content(cases).map(drop)
    })?;
    Ok(String::from_utf8(xml.into_inner())? + "\n")
}

fn element_of(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::NotReproduced => None,
        Verdict::Reproduced | Verdict::Flaky => Some("failure"),
        Verdict::Invalid | Verdict::Inconclusive => Some("error"),
    }
}

fn write_case(xml: &mut Writer<Vec<u8>>, poc: &Poc, result: &Result<PocEvidence>) -> io::Result<()> {
    let verdict = Verdict::of(result);
    let (reason, details, seconds) = match result {
        Ok(evidence @ PocEvidence { receipt, .. }) => (
            receipt.reason.raw().to_owned(),
            evidence.brief_outline().plain(),
            receipt.ended_at.duration_since(receipt.started_at).as_secs_f64(),
        ),
        Err(error) => (format!("{error:#}"), format!("{error:#}"), 0.0),
    };
    let (name, time, details) = (xml_safe(&poc.name()), format!("{seconds:.3}"), xml_safe(&details));
    let case = xml.create_element("testcase").with_attributes([
        ("classname", "poc"),
        ("name", &name),
        ("time", &time),
    ]);
    let (kind, message) = (verdict.to_string(), xml_safe(&text::one_line(&format!("{verdict}: {reason}"))));
    let content = |xml: &mut Writer<Vec<u8>>| {
        let element = match element_of(verdict) {
            Some(name) => {
                xml.create_element(name).with_attributes([("type", &*kind), ("message", &*message)])
            }
            None => xml.create_element("system-out"),
        };
        element.write_text_content(BytesText::new(&details)).map(drop)
    };
    case.write_inner_content(content).map(drop)
}

/// XML has no way to write these two.
fn xml_safe(content: &str) -> String {
    text::visible(content).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
