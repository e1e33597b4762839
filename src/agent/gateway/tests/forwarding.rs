//! What reaches the upstream, and what comes back.

use super::super::server::MAX_BODY_BYTES;
use super::*;

#[test]
fn the_body_and_the_makers_headers_pass_unchanged_with_the_operators_key_alone() {
    let inside = "x-api-key: inside\r\nAuthorization: Bearer inside\r\ncookie: inside\r\napi-key: inside\r\n\
                  anthropic-workspace-id: inside\r\nopenai-project: inside\r\nx-codex-auth: inside\r\nhost: inside\r\n\
                  x-http-method-override: inside\r\ncontent-type: application/json; charset=inside\r\n\
                  accept-encoding: inside\r\nanthropic-beta: a,b\r\nanthropic-next-year: c\r\n";
    for (agent, path, header, value) in [
        (Agent::Claude, "/v1/messages?beta=true", "x-api-key", KEY.to_owned()),
        (Agent::Codex, "/v1/responses", "authorization", format!("Bearer {KEY}")),
    ] {
        let answer = stream(1, 1).replacen("\r\n", "\r\nset-cookie: outside\r\nrequest-id: 7\r\n", 1);
        let (upstream, site) = (Server::answering(answer.clone()), Site::new());
        let _gateway =
            site.try_start(agent, &format!("{}/base/v1/", upstream.url()), Caps::default()).unwrap();
        let body = format!("{{ \"model\" :\"{MODEL}\",\n\"metadata\": 1.50}}");
        let response = site.send(&format!("POST {path}"), inside, &body);

        let [seen] = &upstream.seen()[..] else { panic!("{response:?}") };
        assert!(
            seen.head.starts_with(&format!("POST /base{path} ")) && !seen.head.contains("inside"),
            "{seen:?}"
        );
        let passed = [header, "anthropic-beta", "anthropic-next-year"].map(|name| seen.header(name).unwrap());
        assert_eq!((passed, &seen.body), ([&*value, "a,b", "c"], &body));
        assert_eq!((response.header("request-id"), response.header("set-cookie")), (Some("7"), None));
        assert_eq!(response.body, answer.split_once("\r\n\r\n").unwrap().1);
    }
}

#[test]
fn only_the_models_own_paths_are_forwarded() {
    let (upstream, site) = (Server::answering(stream(1, 1)), Site::new());
    let _gateway = site.start(&upstream, Caps::default());
    let lines = [
        "GET /v1/messages".to_owned(),
        "POST /v1/files".into(),
        "POST /v1/responses".into(),
        "POST /v1/messages/batches".into(),
        "POST /v1/messages/../files".into(),
        "POST /v1/messages%2F..%2Ffiles".into(),
        "POST /v1/messages?key=another".into(),
        format!("POST {}/v1/messages", upstream.url()),
        format!("CONNECT 127.0.0.1:{}", upstream.port),
    ];
    for line in &lines {
        assert_eq!(site.send(line, "", &request()).status(), 404, "{line}");
    }
    assert_eq!(site.send("HEAD /", "", "").status(), 404);
    assert_eq!((upstream.seen().len(), site.events().len()), (0, lines.len()));
}

#[test]
fn a_refused_body_goes_nowhere_and_only_so_many_are_reported() {
    let (upstream, site) = (Server::answering(stream(1, 1)), Site::new());
    let _gateway = site.start(&upstream, Caps::default());
    let compressed = site.send(
        "POST /v1/messages",
        "content-encoding: identity\r\ncontent-encoding: gzip\r\n",
        &request(),
    );
    assert!(compressed.status() == 400 && compressed.body.contains("compressed"), "{compressed:?}");
    let announced = format!("POST /v1/messages HTTP/1.1\r\ncontent-length: {}\r\n\r\n", MAX_BODY_BYTES + 1);
    assert_eq!(Wire::read(&mut site.connect(&announced)).unwrap().status(), 413);

    let mut endless = site.connect("POST /v1/messages HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n");
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let sent = (0..64).take_while(|_| endless.get_mut().write_all(chunk.as_bytes()).is_ok()).count();
    assert!(sent < 64 && matches!(site.events()[2], Event::Refused { reason: Refusal::TooLarge(32) }));

    let search = json!({"model": MODEL, "tools": [{"type": "web_search_20250305"}]}).to_string();
    for _ in 0..120 {
        let response = site.send("POST /v1/messages/count_tokens", "", &search);
        assert!(response.status() == 400 && response.body.contains("web_search_20250305"), "{response:?}");
    }
    assert_eq!((upstream.seen().len(), site.events().len()), (0, 100));
}

#[test]
fn each_event_arrives_before_the_next_is_sent() {
    let ((upstream, gate), site) =
        (Server::pausing(STREAM_HEAD.to_owned() + &message_start(5), message_end(6)), Site::new());
    let gateway = site.start(&upstream, Caps::default());
    let mut response = site.begin_usual();
    read_past(&mut response, "input_tokens");
    assert_eq!(gateway.traffic(), Traffic { open: 1, held: 0 });
    gate.open();
    read_past(&mut response, "message_stop");
    assert_eq!((gateway.spent().tokens, gateway.traffic().open), (tokens(5, 6, 0, 0), 0));
}

#[test]
fn an_upstreams_error_is_passed_on_without_the_key_and_costs_nothing() {
    for status in [307, 401, 429, 529] {
        let elsewhere = Server::answering(stream(1, 1));
        let head = format!(
            "HTTP/1.1 {status} No\r\nretry-after: 9\r\nlocation: {}/v1/messages\r\n\r\n",
            elsewhere.url()
        );
        let (upstream, site) = (Server::answering(format!("{head}bad key {KEY}")), Site::new());
        let _gateway = site.start(&upstream, Caps::default());
        let response = site.send_usual();
        assert_eq!((response.status(), &*response.body), (status, "bad key [key]"));
        assert_eq!((response.header("retry-after"), response.header("location")), (Some("9"), None));
        let failure = Failure::Status { status, retry_after: Some(Duration::from_secs(9)) };
        assert_eq!(site.events(), [Event::Upstream(failure)]);
        assert_eq!((site.metered(), elsewhere.seen().len()), (Metered::default(), 0));
    }
}

#[test]
fn an_upstream_that_is_down_is_reported_and_costs_nothing() {
    // The port stays ours, but nothing listens on it.
    let (socket, site) = (tokio::net::TcpSocket::new_v4().unwrap(), Site::new());
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let upstream = format!("http://{}", socket.local_addr().unwrap());
    let _gateway = site.try_start(Agent::Claude, &upstream, Caps::default()).unwrap();
    let response = site.send_usual();
    assert!(response.status() == 502 && response.body.contains("refused"), "{response:?}");
    assert!(matches!(site.events()[..], [Event::Upstream(Failure::Unreachable(_))]));
    assert_eq!(site.metered(), Metered::default());
}

#[test]
fn an_upstream_is_encrypted_or_local_and_holds_no_credential() {
    let joined = |url: &str| url.parse().map(|it: Upstream| it.join("/v1/x")).map_err(|it| it.to_string());
    for (url, expected) in [
        ("https://a.example", "https://a.example/v1/x"),
        ("https://a.example/openai/v1/", "https://a.example/openai/v1/x"),
        ("https://v1", "https://v1/v1/x"),
        ("http://localhost:1/v1", "http://localhost:1/v1/x"),
        ("http://[::1]:1", "http://[::1]:1/v1/x"),
    ] {
        assert_eq!(joined(url).as_deref(), Ok(expected));
    }
    for (url, cause) in [
        ("http://a.example", "unencrypted"),
        ("http://127.0.0.1.a.example", "unencrypted"),
        ("https://user:secret@a.example", "password"),
        ("https://a.example/?key=secret", "no query"),
        ("a.example", "expected a URL"),
        ("ftp://a.example", "expected a URL"),
    ] {
        assert!(joined(url).is_err_and(|it| it.contains(cause) && !it.contains("secret")), "{url}");
    }
    assert_eq!(ApiKey::new(Agent::Codex, " k\n").unwrap().reveal(), "k");
    assert_eq!(ApiKey::new(Agent::Codex, "k\nx: y").err(), Some(KeyError::Malformed("OPENAI_API_KEY")));
    assert_eq!(ApiKey::new(Agent::Codex, " ").err(), Some(KeyError::Missing("OPENAI_API_KEY")));
}
