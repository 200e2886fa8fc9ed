"""Web servers and a proxy on a test host's loopback. serve.sh starts them, in the folder of their certificates.

8080 is plain. 8443 has a certificate from ca.crt, 8444 one that signs itself, and 8445 wants the client's. 3128 is a
proxy for those alone, which like Squid opens tunnels only to TLS ports, and notes each use in /srv/proxy.log.
"""

import base64
import email.policy
import email.utils
import gzip
import hashlib
import json
import select
import socket
import ssl
import threading
import time
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import parse_http_list, parse_keqv_list

USER, PASSWORD = "ann", "opensesame"
PLAIN_PORT, TLS_PORTS, PROXY_PORT = 8080, {8443: "site", 8444: "own", 8445: "site"}, 3128
ECHOED_HEADERS = ("authorization", "cache-control", "content-type", "cookie", "user-agent", "x-gone", "x-mine")


class Handler(BaseHTTPRequestHandler):
    def version_string(self) -> str:
        return "test"

    def log_message(self, format: str, *args: object) -> None:
        pass


class Site(Handler):
    body = b""

    def answer(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in ({"Content_Type": "text/plain", "Content_Length": str(len(body))} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_json(self, value: object) -> None:
        self.answer(200, json.dumps(value).encode(), Content_Type="application/json")

    def route(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, _, rest = urlsplit(self.path).path[1:].partition("/")
        getattr(self, f"get_{name}")(rest)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = route

    def get_srv(self, rest: str) -> None:
        path = Path("/srv", rest)
        modified, known = int(path.stat().st_mtime), self.headers["If-Modified-Since"]
        if known and email.utils.parsedate_to_datetime(known).timestamp() >= modified:
            self.answer(304)
        else:
            self.answer(200, path.read_bytes(), Last_Modified=self.date_time_string(modified))

    def get_echo(self, _: str) -> None:
        headers = {name: self.headers[name] for name in ECHOED_HEADERS if name in self.headers}
        self.answer_json({"method": self.command, "path": self.path, "headers": headers, "body": self.body.decode()})

    def get_form(self, _: str) -> None:
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = BytesParser(policy=email.policy.HTTP).parsebytes(head + self.body)
        self.answer_json(
            [
                [
                    part.get_param("name", header="content-disposition"),
                    part.get_filename(),
                    part.get_content_type(),
                    repr(part.get_payload(decode=True)),
                ]
                for part in form.iter_parts()
            ]
        )

    def get_status(self, status: str) -> None:
        self.answer(int(status), b"" if status == "204" else b"status\n")

    def get_redirect(self, status: str) -> None:
        self.answer(int(status), Location=urlsplit(self.path).query)

    def get_login(self, _: str) -> None:
        self.answer(302, Location="/echo", Set_Cookie="session=1; Path=/")

    def get_attachment(self, _: str) -> None:
        self.answer(200, b"attached\n", Content_Disposition='attachment; filename="report 1.txt"')

    def get_gzip(self, _: str) -> None:
        self.answer(200, gzip.compress(b"unpacked\n", mtime=0), Content_Encoding="gzip")

    def get_latin(self, _: str) -> None:
        self.answer(200, "café".encode("latin-1"), Content_Type="text/plain; charset=ISO-8859-1")

    def get_truncated(self, _: str) -> None:
        self.answer(200, b"half", Content_Length="8")

    def get_stall(self, _: str) -> None:
        time.sleep(60)

    def get_slow(self, _: str) -> None:
        """Takes longer than two seconds, and never pauses for long."""
        self.answer(200, Content_Length="25")
        for _piece in range(25):
            time.sleep(0.1)
            self.wfile.write(b".")

    def get_basic(self, _: str) -> None:
        if self.headers["Authorization"] == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self.answer(200, b"welcome\n")
        else:
            self.answer(401, WWW_Authenticate='Basic realm="test"')

    def get_digest(self, algorithm: str) -> None:
        def digest(*parts: str | None) -> str:
            return hashlib.new(algorithm.replace("-", ""), ":".join(map(str, parts)).encode()).hexdigest()

        scheme, _, fields = self.headers.get("Authorization", "").partition(" ")
        given = parse_keqv_list(parse_http_list(fields)) if scheme == "Digest" else {}
        secret, target = digest(USER, "a, b", PASSWORD), digest(self.command, self.path)
        expected = digest(secret, "n0nce", given.get("nc"), given.get("cnonce"), "auth", target)
        if (given.get("response"), given.get("opaque")) == (expected, "kept"):
            self.answer(200, b"welcome\n")
        else:
            challenge = f'Digest realm="a, b", nonce="n0nce", qop="auth", opaque="kept", algorithm={algorithm}'
            self.answer(401, WWW_Authenticate=challenge)


class Proxy(Handler):
    def relay(self, port: int, first: bytes) -> None:
        if self.command != "HEAD":
            with open("/srv/proxy.log", "a") as log:
                print(self.command, self.path, self.headers["Proxy-Authorization"], file=log)
        with socket.create_connection(("127.0.0.1", port)) as far:
            far.sendall(first)
            ends = {far: self.connection, self.connection: far}
            while data := (source := select.select(list(ends), [], [])[0][0]).recv(65536):
                ends[source].sendall(data)

    def do_CONNECT(self) -> None:
        port = int(self.path.rpartition(":")[2])
        self.send_response(200 if port in TLS_PORTS else 403)
        self.end_headers()
        if port in TLS_PORTS:
            self.relay(port, b"")

    def do_GET(self) -> None:
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        self.relay(PLAIN_PORT, f"{self.command} {urlsplit(self.path).path} HTTP/1.0\r\n{headers}\r\n".encode())

    do_HEAD = do_GET


def serve(port: int, handler: type[Handler]) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    if name := TLS_PORTS.get(port):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.crt")
        context.load_cert_chain(f"{name}.crt", f"{name}.key")
        context.verify_mode = ssl.CERT_REQUIRED if port == 8445 else ssl.CERT_NONE
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever).start()


for site_port in (PLAIN_PORT, *TLS_PORTS):
    serve(site_port, Site)
serve(PROXY_PORT, Proxy)
print("ready", flush=True)
threading.Event().wait()
