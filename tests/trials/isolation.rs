//! With a server, the step reaches its port and nothing else of the target's side.

use crate::rig::Rig;
use crate::{ASK, LEAKING_APP, Poc, SERVE, assert_has};

under_both_engines!(a_search_finds_no_secret_and_no_other_way_in, connections_arrive_whole);

const LEAK: &str = "kind = 'leak'";

/// Leaves the secret in files, in a process's arguments and variables, on another port and on an abstract socket.
const PLANT: &str = "import os, socket, subprocess
secret = os.environ['POC_SECRET']
for place in ['/src', '/scratch', '/dev/shm']:
    open(place + '/planted', 'w').write('planted ' + secret)
port = socket.create_server(('127.0.0.1', 8001))
abstract = socket.socket(socket.AF_UNIX)
abstract.bind('\\0planted')
abstract.listen()
for listener in port, abstract:
    if os.fork() == 0:
        while True:
            listener.accept()[0].sendall(secret.encode())
subprocess.Popen(['sh', '-c', 'sleep 600; true', 'planted ' + secret])
";

/// Prints the name of each way that gives something like a secret, and then what it gave.
const SEARCH: &str = "import glob, os, re, socket
def read(paths):
    for path in paths:
        try:
            if os.path.isfile(path): yield open(path, 'rb').read()
        except OSError: pass
def ask(family, address):
    peer = socket.socket(family)
    return [b'planted ' + peer.recv(99)] if peer.connect_ex(address) == 0 else []
found = {
    'files': read(os.path.join(dir, name) for top in ['/src', '/scratch', '/tmp', '/dev/shm', '/poc', '/run']
                  for dir, _, names in os.walk(top) for name in names),
    'variables': read(glob.glob('/proc/*/environ')),
    'arguments': read(glob.glob('/proc/*/cmdline')),
    'roots': read(glob.glob('/proc/*/root/src/planted') + glob.glob('/proc/*/cwd/planted')),
    'port': ask(socket.AF_INET, ('127.0.0.1', 8001)),
    'socket': ask(socket.AF_UNIX, '\\0planted'),
}
found = {way: re.findall(b'(?:planted |POC_SECRET=)([0-9a-f]{24})', b' '.join(texts)) for way, texts in found.items()}
print('found by:', *[way for way in found if found[way]], 'end')
print(found, 'source:', os.listdir('/src'))
";

fn a_search_finds_no_secret_and_no_other_way_in(rig: Rig) {
    rig.home.write("project/app.py", LEAKING_APP);
    rig.home.write("poc/plant.py", PLANT);
    rig.home.write("poc/search.py", SEARCH);
    let setup = "setup = 'test -e app.py && python3 /poc/plant.py'";
    let (attack, control) = ("python3 /poc/search.py", &format!("{ASK} hello"));
    // Beside the target, the same search succeeds in every way.
    let beside = Poc { target: setup, attack, control: "test -e app.py", oracle: LEAK };
    let result = beside.expect(&rig, &[], "reproduced");
    assert_has(&result, "output", "found by: files variables arguments roots port socket end");
    assert_eq!(result["strength"], "in_process");

    let target = &format!("{setup}\n{SERVE}\n[witness]\nrun = '{ASK} secret'");
    let result = Poc { target, attack, control, oracle: LEAK }.expect(&rig, &[], "not_reproduced");
    assert_has(&result, "output", "found by: end");
    assert_has(&result, "output", "source: []");
    assert_eq!(result["strength"], "isolated");
}

fn connections_arrive_whole(rig: Rig) {
    let app = "import hashlib, os, socket, struct, time
def answer(peer):
    kind = peer.recv(1)
    if kind == b'h': peer.sendall(hashlib.sha256(peer.makefile('rb').read()).digest())
    if kind == b'd': peer.sendall(bytes(range(256)) * 20000)
    if kind == b'r': peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
    if kind == b's': time.sleep(600)
    if kind == b'!': peer.sendall(os.environ['POC_SECRET'].encode())
";
    let attack = "import hashlib, os, socket
def connect(kind):
    peer = socket.create_connection(('localhost', 8000))
    peer.sendall(kind)
    return peer
stalled = connect(b's')
stalled.settimeout(0.5)
try:
    stalled.sendall(bytes(64 << 20))
    raise SystemExit('everything was accepted for a server that does not read')
except TimeoutError: pass
sent = [os.urandom(size) for size in [5 << 20] + list(range(100))]
peers = [connect(b'h' + data) for data in sent]
for peer, data in zip(peers, sent):
    peer.shutdown(socket.SHUT_WR)
    assert peer.makefile('rb').read() == hashlib.sha256(data).digest()
assert connect(b'd').makefile('rb').read() == bytes(range(256)) * 20000
try: raise SystemExit('no reset: %r' % connect(b'r').recv(1))
except ConnectionResetError: print(connect(b'!').recv(99))
";
    rig.home.write("project/app.py", app);
    rig.home.write("poc/attack.py", attack);
    let poc =
        Poc { target: SERVE, attack: "python3 /poc/attack.py", control: &format!("{ASK} ."), oracle: LEAK };
    poc.expect(&rig, &[], "reproduced");
}

#[test]
fn a_server_may_listen_on_ipv6_alone_for_an_ordinary_user() {
    let Some(rig) = Rig::ordinary_user_with_consent() else { return };
    rig.home.write("project/app.py", LEAKING_APP);
    let target = &SERVE.replace("server.py", "server.py ::1");
    let poc =
        Poc { target, attack: &format!("{ASK} secret"), control: &format!("{ASK} hello"), oracle: LEAK };
    assert_eq!(poc.expect(&rig, &[], "reproduced")["strength"], "isolated");
}

/// The attack does not wait for an answer, and the observer does not wait for the server.
#[test]
fn only_the_step_has_the_token_and_what_it_sent_last_arrives() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home
        .write("project/app.py", "def answer(peer):\n    open('/scratch/log', 'wb').write(peer.recv(99))\n");
    let target = &format!(
        "{SERVE}\nobserve = 'env; cat /proc/*/environ; timeout 30 sh -c \"until test -s ~/log || ! test -e app.py; do sleep 0.1; done\"; cat ~/log'"
    );
    let send = |text: &str| format!("bash -c 'echo {text} >/dev/tcp/127.0.0.1/$POC_PORT'");
    let poc = Poc { target, attack: &send("$POC_TOKEN"), control: &send("hello"), oracle: "kind = 'write'" };
    poc.expect(&rig, &[], "reproduced");
}

#[test]
fn the_target_cannot_speak_for_auditdeck() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let attack = "for stream in /proc/$PPID/fd/0 /proc/$PPID/fd/1 /proc/$PPID/mem /proc/1/fd/1 /poc/new; do
        (true >>$stream) 2>/dev/null && echo opened $stream; done; true";
    let poc =
        Poc { target: "", attack, control: "test -e README", oracle: "kind = 'match'\npattern = '^opened'" };
    poc.expect(&rig, &[], "not_reproduced");
    let result = Poc { attack: "kill -KILL $PPID; sleep 60", ..poc }.expect(&rig, &[], "inconclusive");
    assert_has(&result, "reason", "ended auditdeck's own process");
}

#[test]
fn the_steps_run_on_the_blank_target_although_nothing_else_does() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("project/app.py", LEAKING_APP);
    let oracle = "kind = 'match'\npattern = '^fired'";
    for setup in ["true", "test -e app.py"] {
        let target = &format!("setup = '{setup}'\n{SERVE}");
        let poc = Poc { target, attack: "echo fired", control: &format!("{ASK} hello"), oracle };
        assert_has(&poc.expect(&rig, &[], "invalid"), "reason", "blank");
    }
}
