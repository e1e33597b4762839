"""The steps of the PoC. Each runs in a sandbox of its own, which reaches only the target's port."""

import http.client
import json
import os
import sys

PORT = 8000
TOKEN = os.environ.get("POC_TOKEN")


def request(method, path, body=None, headers=None):
    """Returns the status and the body. The path is sent as it is, and no redirect is followed."""
    headers = dict(headers or {})
    if isinstance(body, (dict, list)):
        body = json.dumps(body)
        headers.setdefault("Content-Type", "application/json")
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    text = response.read().decode(errors="replace")
    # The oracle reads this, and the receipt keeps it. Indented, a reply cannot pass for report().
    print(f"{method} {path[:200]} -> {response.status}\n{response.headers}{text}".replace("\n", "\n  "), flush=True)
    return response.status, text


def report(what):
    print("VULNERABLE:", what)


def attack():
    # @ATTACK@
    sys.exit("the attack is unfinished")


def control():
    # @CONTROL@
    # For example: status, text = request("GET", "/"); assert status == 200 and "Welcome" in text
    sys.exit("the control is unfinished")
@if witness


def witness():
    # @WITNESS@
    sys.exit("the witness is unfinished")
@end


globals()[sys.argv[1]]()
