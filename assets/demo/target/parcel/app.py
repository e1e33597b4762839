"""Parcel: a small shipping service. Vulnerable on purpose, for auditdeck's demo."""
from dataclasses import dataclass, field

from parcel import accounts, labels, shipments, webhooks


@dataclass
class Request:
    path: str
    headers: dict = field(default_factory=dict)
    params: dict = field(default_factory=dict)


PUBLIC = {"/reset": accounts.request_reset, "/carrier/event": webhooks.receive}
SIGNED_IN = {
    "/shipments/get": shipments.get,
    "/shipments/search": shipments.search,
    "/shipments/create": shipments.create,
    "/labels/print": labels.print_label,
    "/labels/download": labels.download,
    "/webhooks/test": webhooks.send_test,
}


def handle(request):
    if request.path in PUBLIC:
        return PUBLIC[request.path](request)
    merchant = accounts.merchant_for(request.headers.get("Authorization", ""))
    if merchant is None:
        return 401, "sign in first"
    return SIGNED_IN[request.path](request, merchant)
