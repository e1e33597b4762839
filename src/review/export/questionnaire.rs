//! Questions for the system's owner: every deployment plan, and the open blockers of `ask-owner` leads.

use super::Export;
use super::markdown::{Markdown, inline};
use crate::review::triage::entry::State;

pub fn write(export: &Export) -> String {
    let mut markdown = Markdown::default();
    markdown.heading(1, &format!("Questions for the owner of {}", export.run.repo));
    markdown.block(
        "A security audit of the source code raised these leads. None is a proven finding: each depends on a \
         fact that the source does not show. Please answer from the deployed system, and send no secrets.",
    );
    let mut asked = 0;
    for lead in export.records().into_iter().filter(|record| record.is_lead()) {
        let decision = export.decisions.of(&lead.fingerprint);
        let plan = lead.plan().and_then(|plan| plan.deployment_check());
        let is_asked = decision.state == State::AskOwner;
        if plan.is_none() && !is_asked {
            continue;
        }
        asked += 1;
        markdown.block(format!("## {asked}. {}", inline(lead.title.raw())));
        let label = export.decisions.label(&lead.fingerprint);
        markdown.block(format!("Reference: {}. Decision so far: {label}.", inline(lead.fingerprint.raw())));
        decision.note.iter().for_each(|note| markdown.field("Operator's note", note));
        if let Some(plan) = plan {
            markdown.field("**Please check**", plan);
            markdown.detail("Answer", &"".into());
        }
        for (blocker, number) in lead.blockers().iter().zip(1..) {
            let answer = decision.answers.get(&blocker.text);
            if answer.is_some() || (is_asked && !decision.cleared.contains(&blocker.text)) {
                markdown.field(format_args!("**Blocker {number}**"), &blocker.text);
                markdown.detail("Answer", &answer.cloned().unwrap_or_default());
            }
        }
    }
    if asked == 0 {
        markdown.block("No lead has a question for the owner.");
    }
    markdown.text
}
