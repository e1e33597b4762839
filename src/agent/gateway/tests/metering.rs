//! The counts, the estimates and the caps.

use std::fs;

use super::super::meter::MAX_OPEN;
use super::*;

/// What the meter's file says after one response.
fn metered(agent: Agent, response: String) -> (Spend, Vec<Event>) {
    let (upstream, site) = (Server::answering(response), Site::new());
    let gateway = site.try_start(agent, &upstream.url(), Caps::default()).unwrap();
    let path = if agent == Agent::Claude { "POST /v1/messages" } else { "POST /v1/responses" };
    site.send(path, "", &format!("{:<400}", json!({"model": MODEL}).to_string()));
    assert_eq!(gateway.spent(), site.metered().total);
    (gateway.spent(), site.events())
}

fn whole(body: Value) -> String {
    format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\r\n{body}")
}

#[test]
fn every_form_of_response_is_counted_exactly() {
    let anthropic = json!({
        "input_tokens": 1, "output_tokens": 20, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 4000,
        "cache_creation": {"ephemeral_1h_input_tokens": 100},
    });
    let start = event(json!({"type": "message_start", "message": {"usage": anthropic}}));
    let streamed = [STREAM_HEAD, ": comment\n\n", &start, &message_end(20)].concat();
    let crlf = STREAM_HEAD.to_owned() + &(start + message_end(20).trim_end()).replace('\n', "\r\n");
    for response in [streamed, crlf, whole(json!({"usage": anthropic}))] {
        let (spend, events) = metered(Agent::Claude, response);
        assert_eq!((spend.tokens, spend.unfinished, events), (tokens(1, 20, 300, 4000), 0, vec![]));
        assert_eq!(spend.nanodollars, 4000 + 20 * 20_000 + 200 * 5000 + 100 * 8000 + 4000 * 200);
    }
    let details = json!({"cached_tokens": 4000, "cache_write_tokens": 300});
    let openai =
        json!({"usage": {"input_tokens": 4301, "output_tokens": 20, "input_tokens_details": details}});
    let ending = |kind| STREAM_HEAD.to_owned() + &event(json!({"type": kind, "response": openai}));
    for response in [ending("response.completed"), ending("response.incomplete"), whole(openai.clone())] {
        let (spend, events) = metered(Agent::Codex, response);
        assert_eq!((spend.tokens, spend.unfinished, events), (tokens(1, 20, 300, 4000), 0, vec![]));
    }
}

#[test]
fn a_compaction_and_the_model_that_answered_are_counted() {
    let pass = |input: u64| json!({"input_tokens": input, "output_tokens": 10});
    let usage = json!({"input_tokens": 5, "output_tokens": 10, "iterations": [pass(100), pass(5)]});
    assert_eq!(metered(Agent::Claude, whole(json!({"usage": usage}))).0.tokens, tokens(105, 20, 0, 0));
    let cost = |model| metered(Agent::Claude, whole(json!({"model": model, "usage": pass(0)}))).0.nanodollars;
    assert_eq!([cost("claude-opus-4-1"), cost("a name with no price")], [10 * 75_000, 10 * 20_000]);
}

#[test]
fn a_response_without_its_final_counts_is_estimated_and_marked() {
    let deltas = event(json!({"type": "response.output_text.delta", "delta": "x".repeat(80)}));
    let chunked = STREAM_HEAD.replace("connection: close", "transfer-encoding: chunked");
    for (agent, response, expected) in [
        (Agent::Claude, [STREAM_HEAD, &message_start(7), &text_delta(80)].concat(), tokens(7, 20, 0, 0)),
        (Agent::Codex, STREAM_HEAD.to_owned() + &deltas, tokens(100, 20, 0, 0)),
        (Agent::Codex, format!("{chunked}{:x}\r\n{deltas}\r\n", deltas.len()), tokens(100, 20, 0, 0)),
        (Agent::Claude, "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{".into(), tokens(100, 0, 0, 0)),
        (Agent::Claude, String::new(), tokens(100, 0, 0, 0)),
    ] {
        let (upstream, site) = (Server::answering(response), Site::new());
        let _gateway = site.try_start(agent, &upstream.url(), Caps::default()).unwrap();
        let path = if agent == Agent::Claude { "POST /v1/messages" } else { "POST /v1/responses" };
        let _response = site.begin(path, "", &format!("{:<400}", json!({"model": MODEL}).to_string()));
        wait_until(|| site.events() == [Event::Upstream(Failure::Cut)]);
        let total = site.metered().total;
        assert_eq!((total.tokens, total.unfinished), (expected, 1));
    }
    let overloaded = STREAM_HEAD.to_owned() + &event(json!({"type": "error", "error": {}}));
    assert_eq!(metered(Agent::Claude, overloaded).0, Spend::default());
}

#[test]
fn hanging_up_before_the_counts_does_not_avoid_them() {
    let ((upstream, gate), site) = (
        Server::pausing(STREAM_HEAD.to_owned() + &message_start(5), text_delta(1) + &message_end(9000)),
        Site::new(),
    );
    let gateway = site.start(&upstream, Caps::default());
    read_past(&mut site.begin_usual(), "input_tokens");
    assert_eq!(site.send("HEAD /", "", "").status(), 404);
    gate.open();
    wait_until(|| gateway.traffic().open == 0);
    assert_eq!((gateway.spent().tokens, gateway.spent().unfinished), (tokens(5, 9000, 0, 0), 0));
}

#[test]
fn stopping_the_gateway_cuts_a_response_and_keeps_its_estimate() {
    let ((upstream, _gate), site) = (
        Server::pausing([STREAM_HEAD, &message_start(5), &text_delta(40)].concat(), message_end(9)),
        Site::new(),
    );
    let gateway = site.start(&upstream, Caps::default());
    let mut response = site.begin_usual();
    read_past(&mut response, "xxxx");
    drop(gateway);
    assert!(response.lines().all(|line| !line.unwrap().contains("message_stop")));
    assert_eq!((site.metered().total.tokens, site.metered().total.unfinished), (tokens(5, 10, 0, 0), 1));
    assert!(!site.path.join("socket").exists());
}

#[test]
fn a_cap_holds_requests_at_three_quarters_then_stops_them_and_outlasts_a_restart() {
    // Each response has 100 tokens, and costs $0.002.
    let in_dollars =
        |responses: u64| Caps { max_cost: Some(responses as f64 * 0.002), max_tokens: Some(9999) };
    let in_tokens = |responses: u64| Caps { max_cost: None, max_tokens: Some(responses * 100) };
    for caps in [in_dollars, in_tokens] {
        let (upstream, site) = (Server::answering(stream(0, 100)), Site::new());
        let gateway = site.start(&upstream, caps(4));
        (0..2).for_each(|_| assert_eq!(site.send_usual().status(), 200));
        assert_eq!(site.events(), []);
        assert_eq!((site.send_usual().status(), site.events()), (200, vec![Event::ThreeQuarters]));

        let (abandoned, mut waiting) = (site.begin_usual(), site.begin_usual());
        wait_until(|| gateway.traffic() == Traffic { open: 0, held: 2 });
        drop(abandoned);
        wait_until(|| gateway.traffic().held == 1);
        gateway.release();
        assert_eq!(Wire::read(&mut waiting).unwrap().status(), 200);
        gateway.hold();
        assert!(site.send_usual().stops_the_agent());
        assert_eq!(site.events(), [Event::ThreeQuarters, Event::CapReached]);

        drop(gateway);
        let gateway = site.start(&upstream, caps(4));
        assert!(site.send_usual().stops_the_agent());
        gateway.set_caps(caps(50));
        assert_eq!(site.send_usual().status(), 200);
        assert_eq!((upstream.seen().len(), gateway.spent().tokens.output), (5, 500));
    }
}

#[test]
fn what_has_no_price_is_refused_only_under_a_cap_in_dollars() {
    let (upstream, site) = (Server::answering(stream(1, 1)), Site::new());
    let gateway = site.start(&upstream, Caps { max_cost: Some(1.0), max_tokens: None });
    let bodies = [json!({"model": "new"}), json!({"model": MODEL, "speed": "fast"})].map(|it| it.to_string());
    assert!(bodies.iter().all(|body| site.send("POST /v1/messages", "", body).stops_the_agent()));
    let unpriced = ["new".to_owned(), format!("{MODEL}:fast")].map(|it| Event::Unpriced { model: it.into() });
    assert_eq!((site.events(), upstream.seen().len()), (unpriced.into(), 0));
    gateway.set_caps(Caps { max_cost: None, max_tokens: Some(9) });
    assert_eq!(site.send("POST /v1/messages", "", &bodies[1]).status(), 200);
    assert_eq!(gateway.spent().cost_label(), "no price");
}

#[test]
fn counting_tokens_is_free() {
    let (upstream, site) = (Server::answering(whole(json!({"input_tokens": 5}))), Site::new());
    let _gateway = site.start(&upstream, Caps::default());
    assert_eq!(site.send("POST /v1/messages/count_tokens", "", &request()).body, r#"{"input_tokens":5}"#);
    assert_eq!(site.metered(), Metered::default());
}

#[test]
fn only_so_many_responses_are_under_way_and_the_rest_meet_the_cap() {
    let ((upstream, gate), site) =
        (Server::pausing(STREAM_HEAD.into(), message_start(1) + &message_end(1)), Site::new());
    let gateway = site.start(&upstream, Caps { max_cost: None, max_tokens: Some(1) });
    let mut responses = Vec::from_iter((0..MAX_OPEN + 3).map(|_| site.begin_usual()));
    wait_until(|| gateway.traffic() == Traffic { open: MAX_OPEN, held: 3 });
    gate.open();
    let stopped = responses.iter_mut().filter_map(Wire::read).filter(Wire::stops_the_agent).count();
    assert_eq!((stopped, gateway.spent().responses), (3, MAX_OPEN as u64));
}

#[test]
fn a_meter_has_one_writer_and_survives_a_torn_or_damaged_line() {
    let (upstream, site) = (Server::answering(stream(1, 10)), Site::new());
    let gateway = site.start(&upstream, Caps::default());
    site.send_usual();
    let second = site.try_start(Agent::Claude, &upstream.url(), Caps::default());
    assert!(second.is_err_and(|error| format!("{error:#}").contains("another gateway")));
    site.send_usual();
    drop(gateway);

    let lines = fs::read_to_string(site.meter()).unwrap();
    assert!(!lines.contains(KEY));
    fs::write(site.meter(), format!("{lines}{{\"id\": 3, \"model\": \"{}", "torn".repeat(300))).unwrap();
    let _gateway = site.start(&upstream, Caps::default());
    site.send_usual();
    let Metered { total, damaged_lines, .. } = site.metered();
    assert_eq!((total.tokens, total.cost_is_lower_bound(), damaged_lines), (tokens(3, 30, 0, 0), false, 0));

    fs::write(site.meter(), format!("\u{feff}{}\ndamaged\n", lines.replace('\n', "\r\n"))).unwrap();
    let Metered { total, damaged_lines, .. } = site.metered();
    assert_eq!((total.tokens, total.cost_is_lower_bound(), damaged_lines), (tokens(2, 20, 0, 0), true, 1));
}
