"""Serves Parcel over HTTP, with the secret as the recipient of birch's shipment."""
import json
import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from parcel.app import Request, handle
from parcel.shipments import db

db.execute("UPDATE shipments SET recipient = ? WHERE id = 2", [os.environ["POC_SECRET"]])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        try:
            status, body = handle(Request(url.path, dict(self.headers), dict(parse_qsl(url.query))))
        except sqlite3.Error:
            status, body = 500, "server error"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
