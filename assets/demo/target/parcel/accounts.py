import hmac
import secrets

KEYS = {"acme": "dummy-key-acme", "birch": "dummy-key-birch"}
OUTBOX = []


def merchant_for(key):
    for merchant, known in KEYS.items():
        if hmac.compare_digest(known, key):
            return merchant
    return None


def request_reset(request):
    token = secrets.token_urlsafe(24)
    host = request.headers.get("X-Forwarded-Host", "parcel.example")
    OUTBOX.append((request.params["email"], f"https://{host}/reset/{token}"))
    return 202, "check your mail"
