//! What needs a process of its own: the environment's proxy and certificates, a kill, and a file that cannot grow.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

const SITE_VARIABLE: &str = "GATEWAY_TEST_SITE";
const UPSTREAM_VARIABLE: &str = "GATEWAY_TEST_UPSTREAM";

/// The calling test again, as a process that only runs a gateway. Dropping it kills it.
struct Process(Child);

impl Process {
    /// The error is why the gateway did not start.
    fn start(site: &Site, upstream: &str, environment: &[(&str, &str)]) -> Result<Self, String> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).arg(env::current_exe().unwrap());
        command
            .args(["--exact", thread::current().name().unwrap()])
            .env_clear()
            .envs(environment.iter().copied());
        command.env(SITE_VARIABLE, &site.path).env(UPSTREAM_VARIABLE, upstream);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut process, mut line) = (Self(piped.spawn().unwrap()), String::new());
        BufReader::new(process.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        if line == "started\n" { Ok(process) } else { Err(line) }
    }

    /// In that process it never returns.
    fn serve_if_started_to() {
        let Some(site) = env::var_os(SITE_VARIABLE) else { return };
        let gateway = Site::at(site.as_ref()).try_start(
            Agent::Claude,
            &env::var(UPSTREAM_VARIABLE).unwrap(),
            Caps::default(),
        );
        let line = gateway.as_ref().map_or_else(|error| format!("{error:#}"), |_| "started".into());
        writeln!(io::stderr(), "{line}").unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
        std::process::exit(0);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Makes `NAME.pem`, a certificate for 127.0.0.1 that vouches for itself, and `NAME.key`.
fn certificate(site: &Site, name: &str) -> String {
    let arguments = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    );
    let made =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(&site.path).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    site.path.join(format!("{name}.pem")).to_str().unwrap().into()
}

fn tls_server(certificate: &str) -> Server {
    let key = PrivateKeyDer::from_pem_file(Path::new(certificate).with_extension("key")).unwrap();
    #[expect(deprecated, reason = "as in the client")]
    let provider = rustls::crypto::ring::default_provider();
    let config =
        rustls::ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let config = Arc::new(config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    Server::over(
        move |tcp| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), tcp),
        |client| client.write_all(stream(1, 2).as_bytes()).and_then(|()| client.flush()).unwrap(),
    )
}

/// Tunnels every connection to `upstream`, whatever it asks for.
fn proxy(upstream: &Server) -> Server {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), upstream.port);
    let proxy = Server { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
    let seen = proxy.seen.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            seen.lock().unwrap().extend(Wire::read(&mut BufReader::new(&client)));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write)));
            }
        }
    });
    proxy
}

#[test]
fn the_key_goes_only_to_an_upstream_whose_certificate_is_trusted() {
    Process::serve_if_started_to();
    let site = Site::new();
    let (trusted, other) = (certificate(&site, "trusted"), certificate(&site, "other"));
    let upstream = tls_server(&trusted);
    for (host, roots, status) in
        [("127.0.0.1", &other, 502), ("localhost", &trusted, 502), ("127.0.0.1", &trusted, 200)]
    {
        let url = format!("https://{host}:{}", upstream.port);
        let _process = Process::start(&site, &url, &[("SSL_CERT_FILE", roots)]).unwrap();
        let response = site.send_usual();
        assert!(
            response.status() == status && response.body.contains("certificate") == (status == 502),
            "{response:?}"
        );
    }
    assert_eq!(Vec::from_iter(upstream.seen().iter().map(|it| it.header("x-api-key"))), [Some(KEY)]);
    assert_eq!(site.metered().total.tokens, tokens(1, 2, 0, 0));
}

#[test]
fn the_operators_proxy_is_used_unless_it_is_exempted_and_never_silently_ignored() {
    Process::serve_if_started_to();
    let site = Site::new();
    let roots = certificate(&site, "trusted");
    let upstream = tls_server(&roots);
    let (proxy, url) = (proxy(&upstream), format!("https://127.0.0.1:{}", upstream.port));
    let address = format!("http://user:secret@127.0.0.1:{}", proxy.port);
    let start = |address: &str, exempt| {
        Process::start(
            &site,
            &url,
            &[("SSL_CERT_FILE", &roots), ("HTTPS_PROXY", address), ("no_proxy", exempt)],
        )
    };
    for exempt in ["a.example", "a.example, 127.0.0.0/8"] {
        let _process = start(&address, exempt).unwrap();
        assert_eq!((site.send_usual().status(), proxy.seen().len()), (200, 1));
    }
    let connect = &proxy.seen()[0];
    assert!(
        connect.head.starts_with(&format!("CONNECT 127.0.0.1:{} ", upstream.port))
            && !connect.head.contains(KEY)
    );
    assert_eq!(connect.header("proxy-authorization"), Some("Basic dXNlcjpzZWNyZXQ="));
    for scheme in ["htp", "socks5"] {
        let error = start(&address.replace("http", scheme), "").err().unwrap();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("secret"), "{error}");
    }
}

#[test]
fn a_killed_gateway_leaves_an_estimate_of_the_response_under_way() {
    Process::serve_if_started_to();
    let ((upstream, _gate), site) = (
        Server::pausing([STREAM_HEAD, &message_start(700), &text_delta(20_000)].concat(), String::new()),
        Site::new(),
    );
    let process = Process::start(&site, &upstream.url(), &[]).unwrap();
    read_past(&mut site.begin_usual(), "xxxx");
    drop(process);
    let spent = site.start(&upstream, Caps::default()).spent();
    assert_eq!((spent.tokens, spent.unfinished), (tokens(700, 5000, 0, 0), 1));
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_is_forwarded_while_the_meter_cannot_be_written_and_no_count_is_lost() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    Process::serve_if_started_to();
    let ((upstream, gate), site) =
        (Server::pausing(STREAM_HEAD.to_owned() + &message_start(5), message_end(900)), Site::new());
    let process = Process::start(&site, &upstream.url(), &[]).unwrap();
    let limit = |current| {
        prlimit(Some(Pid::from_child(&process.0)), Resource::Fsize, Rlimit { current, maximum: None })
    };
    let mut response = site.begin_usual();
    read_past(&mut response, "input_tokens");
    limit(Some(fs::metadata(site.meter()).unwrap().len() + 20)).unwrap();
    gate.open();
    read_past(&mut response, "message_stop");

    let refused = site.send_usual();
    assert!(refused.stops_the_agent() && refused.body.contains("cannot be recorded"), "{refused:?}");
    assert_eq!((upstream.seen().len(), site.metered().total.unfinished), (1, 1));
    limit(None).unwrap();
    assert_eq!(site.send_usual().status(), 200);
    let total = site.metered().total;
    assert_eq!((total.tokens, total.cost_is_lower_bound()), (tokens(10, 1800, 0, 0), false));
}
