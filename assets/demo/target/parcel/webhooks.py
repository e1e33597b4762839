import hashlib
import hmac
import os
import urllib.parse
import urllib.request

from parcel.shipments import db


def receive(request):
    secret = os.environ.get("CARRIER_SECRET", "")
    event = f"{request.params['id']}:{request.params['status']}"
    expected = hmac.new(secret.encode(), event.encode(), hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected, request.headers.get("Signature", "")):
        return 403, "bad signature"
    db.execute("UPDATE shipments SET status = ? WHERE id = ?", [request.params["status"], request.params["id"]])
    return 204, ""


def send_test(request, merchant):
    url = request.params["url"]
    if urllib.parse.urlsplit(url).hostname in ("localhost", "127.0.0.1"):
        return 400, "not a public address"
    with urllib.request.urlopen(url, timeout=2) as reply:
        return 200, reply.read(200)
