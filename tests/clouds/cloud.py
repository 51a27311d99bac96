"""A loopback server that stands in for a cloud, and a way to run Lariat against it."""

import datetime
import ipaddress
import json
import os
import ssl
import subprocess
import tempfile
import threading
import unittest
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT = os.environ["LARIAT_CLOUD_CLIENT"]
# The SDKs must see none of the developer's credentials, profiles or proxies.
os.environ.clear()
os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

KEY = rsa.generate_private_key(65537, 2048)
KEY_PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()

CLAUDE = [
    {"type": "message_start", "message": {"usage": {}, "content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Noon."}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {}},
    {"type": "message_stop"},
]
MESSAGE = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Noon."}]}
# What each route streams, by a part of its path.
ANSWERS = {
    ":streamGenerateContent": [
        {"candidates": [{"content": {"parts": [{"text": "Noon."}]}, "finishReason": "STOP"}]}
    ],
    ":streamRawPredict": CLAUDE,
    "/messages": CLAUDE,
    "/chat/completions": [{"choices": [{"delta": {"content": "Noon."}, "finish_reason": "stop"}]}],
    "/responses": [
        {"type": "response.output_item.done", "output_index": 0, "item": MESSAGE},
        {"type": "response.completed", "response": {"status": "completed", "output": [MESSAGE]}},
    ],
}


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        if self.path.endswith("/token"):
            self.server.token_requests.append(request)
            status, answer = self.server.token_answer
            self.reply(status, "application/json", json.dumps(answer))
        else:
            self.server.requests.append(request)
            events = next(events for route, events in ANSWERS.items() if route in self.path)
            self.reply(
                200, "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events)
            )

    def reply(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def certificate_pem():
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, KEY.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(KEY, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


class CloudTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.server = self.serve()
        self.url = self.server.url

    def serve(self, certificate=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, self.write("key.pem", KEY_PEM))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        server.requests, server.token_requests = [], []
        self.issue_tokens(server, seconds=3600)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def issue_tokens(self, server, seconds):
        token = {"access_token": "issued-token", "token_type": "Bearer"}
        server.token_answer = 200, token | {"expires_in": seconds, "ext_expires_in": seconds}

    def write(self, name, text):
        (self.home / name).write_text(text)
        return str(self.home / name)

    def run_lariat(self, provider, model, env):
        # Without one of these the client would run a default credential chain.
        explicit = {
            "vertex": {
                "CLOUDSDK_AUTH_ACCESS_TOKEN",
                "GOOGLE_VERTEX_API_KEY",
                "GOOGLE_APPLICATION_CREDENTIALS",
            },
            "bedrock": {"AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"},
            "azure": {"AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE"},
        }
        self.assertTrue(explicit[provider] & env.keys())
        env = env | {"HOME": str(self.home), "PATH": os.defpath}
        return subprocess.run(
            [CLIENT, provider, model],
            env=env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def lariat(self, provider, model, **env):
        """The last request that Lariat sends, once it has read both answers."""
        ran = self.run_lariat(provider, model, env)
        self.assertEqual((ran.returncode, ran.stdout), (0, "Noon.\nNoon.\n"), ran.stderr)
        return self.server.requests[-1]

    def lariat_error(self, provider, model, **env):
        ran = self.run_lariat(provider, model, env)
        self.assertEqual((ran.returncode, self.server.requests), (1, []), ran.stderr)
        return ran.stderr

    def sdk(self, stream):
        """The request that an SDK sends for `stream`."""
        list(stream)
        return self.server.requests.pop()

    def assert_same(self, ours, theirs, **known_differences):
        """The path, the body and every header that carries a key or a project must be equal."""
        self.assertEqual(ours.path, theirs.path)
        self.assertEqual(ours.json, theirs.json | known_differences)
        names = ["content-type", "x-api-key", "api-key", "x-goog-api-key", "x-goog-user-project"]
        # A signature depends on the time and on the SDK's own headers, so it is checked apart.
        if not theirs.headers.get("authorization", "").startswith("AWS4"):
            names.append("authorization")
        for name in [*names, "x-amz-security-token"]:
            self.assertEqual(ours.headers.get(name), theirs.headers.get(name), name)
