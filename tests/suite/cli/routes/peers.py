"""An HTTP or SMTP server on loopback. It prints its port, and then each thing received, as JSON.

usage: peers.py http|smtp plain|tls|starttls [PASSWORD]

A payload that is a number is answered with that status, and the payload "hang" is never answered.
"""

import asyncio
import email
import email.policy
import http.server
import json
import ssl
import sys
import threading
import urllib.parse

from aiosmtpd.smtp import SMTP, AuthResult

protocol, security, *password = sys.argv[1:]
tls = None
if security != "plain":
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")


def tell(value):
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()


class Hook(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {
            name.lower(): urllib.parse.unquote(value)
            for name, value in self.headers.items()
        }
        tell({"peer": self.client_address[1], "headers": headers, "body": list(body)})
        if body == b"hang":
            threading.Event().wait()
        self.send_response(int(body) if body.isdigit() else 200)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mailbox:
    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("nobody@"):
            return "550 no such user"
        if address.startswith("surplus@"):
            return "552 too many recipients"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        part = next(mail.iter_attachments(), mail)
        body = part.get_payload(decode=True)
        headers = {name.lower(): str(value) for name, value in mail.items()}
        tell(
            {
                "peer": session.peer[1],
                "headers": headers,
                "body": list(body),
                "to": envelope.rcpt_tos,
                "file": part.get_filename(),
            }
        )
        if body.strip() == b"hang":
            await asyncio.Event().wait()
        return f"{int(body)} as asked" if body.strip().isdigit() else "250 OK"


def authenticate(_server, _session, _envelope, _mechanism, login):
    given = login.password.decode()
    if [given] == password:
        return AuthResult(success=True)
    return AuthResult(success=False, handled=False, message=f"535 {given} is wrong")


def smtp_session():
    upgrades = security == "starttls"
    return SMTP(
        Mailbox(),
        hostname="localhost",
        tls_context=tls if upgrades else None,
        require_starttls=upgrades,
        authenticator=authenticate,
        auth_required=bool(password),
        auth_require_tls=upgrades,
    )


async def serve_smtp():
    server = await asyncio.get_running_loop().create_server(
        smtp_session, "127.0.0.1", 0, ssl=tls if security == "tls" else None
    )
    tell(server.sockets[0].getsockname()[1])
    await server.serve_forever()


if protocol == "smtp":
    asyncio.run(serve_smtp())
else:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    tell(server.server_address[1])
    server.serve_forever()
