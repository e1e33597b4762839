use std::collections::BTreeMap;

use super::BlockerKind::*;
use super::*;

fn plan(local: &str, deployment: &str) -> Plan {
    let half = |text: &str| (!text.is_empty()).then(|| text.into());
    Plan::new(half(local), half(deployment))
}

fn guess(text: &str) -> Vec<BlockerKind> {
    Blocker::new(text.into(), Arc::default()).kinds().to_vec()
}

#[test]
fn the_samples_model_labelled_blockers_get_their_main_kinds() {
    let labels: BTreeMap<String, String> =
        serde_json::from_str(include_str!("../../../../tests/fixtures/runs/shop/blocker-kinds.json"))
            .unwrap();
    let wrong = Vec::from_iter(labels.iter().filter(|(text, kind)| guess(text)[0].to_string() != **kind));
    assert_eq!((labels.len(), wrong), (37, Vec::new()));
}

#[test]
fn model_labelled_blockers_worded_as_real_ones_get_all_their_kinds() {
    #[derive(serde::Deserialize)]
    struct Labelled {
        text: String,
        kinds: Vec<String>,
    }
    let labels: Vec<Labelled> =
        serde_json::from_str(include_str!("../../../../tests/fixtures/blockers.json")).unwrap();
    let guessed = labels.iter().map(|it| {
        (&it.text, it.kinds.join("+"), Blocker::new(it.text.as_str().into(), Arc::default()).label())
    });
    let wrong = Vec::from_iter(guessed.filter(|(_, expected, guessed)| expected != guessed));
    assert_eq!((labels.len(), wrong), (30, Vec::new()));
}

#[test]
fn one_blocker_may_name_two_kinds() {
    assert_eq!(guess("No OS-enforced sandbox exists, and node_modules is absent."), [Sandbox, Toolchain]);
    assert_eq!(guess("The parser isn't installed in the sandbox."), [Toolchain]);
    assert_eq!(guess("sandbox_unavailable"), [Sandbox]);
    assert_eq!(guess("It is hard to say."), [Other]);
}

#[test]
fn the_plans_decide_where_the_words_do_not() {
    let kind = |local, deployment| {
        Blocker::new("Whether the exporter escapes commas.".into(), plan(local, deployment).into()).kind()
    };
    assert_eq!(kind("Export a dummy row.", ""), Sandbox);
    assert_eq!(kind("Export a dummy row.", "Not needed."), Sandbox);
    assert_eq!(kind("", "Ask the team."), Deployment);
    assert_eq!(kind("Give the exporter two commas.", "Ask the team."), Sandbox);
    assert_eq!(kind("Start it.", "Ask which exporter is in use."), Deployment);
}

#[test]
fn who_settles_a_lead_follows_from_its_kinds_and_plans() {
    for (kinds, local, deployment, settler) in [
        (&[Sandbox, Toolchain][..], "Run it.", "Ask.", Settler::You),
        (&[Sandbox], "", "", Settler::You),
        (&[Sandbox], "Not possible.", "Ask.", Settler::Owner),
        (&[Sandbox, Deployment], "Run it.", "Ask.", Settler::Both),
        (&[Other], "Run it.", "Ask.", Settler::Owner),
        (&[Sandbox, Other], "Run it.", "Not required.", Settler::You),
        (&[Sandbox, Deployment], "Run it.", "Not required.", Settler::Both),
        (&[], "", "Ask.", Settler::You),
    ] {
        let plan = plan(local, deployment);
        assert_eq!(Settler::of(kinds.iter().copied(), Some(&plan)), settler, "{kinds:?} {plan:?}");
    }
}
