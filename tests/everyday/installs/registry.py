"""One address on loopback for every kind of registry, with a log of what is asked of it.

Usage: registry.py FOLDER [verdaccio | pypi-server]

It serves the files in FOLDER/static, and passes all else to the real registry that is named. It
prints its port, adds each path that it answers to FOLDER/requests, and ends when its input does.
"""

import functools
import http.client
import http.server
import pathlib
import socket
import subprocess
import sys
import threading
import time

FOLDER = pathlib.Path(sys.argv[1])
VERDACCIO = """
storage: ./storage
packages: {'**': {access: $all, publish: $all}}
log: {type: stdout, level: error}
web: {enable: false}
"""


def start(program: str) -> "tuple[subprocess.Popen[bytes], int]":
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if program == "verdaccio":
        config = FOLDER / "verdaccio.yaml"
        config.write_text(VERDACCIO)
        words = ["--config", str(config), "--listen", f"127.0.0.1:{port}"]
    else:
        words = ["run", "--interface", "127.0.0.1", "--port", str(port), "--disable-fallback"]
        words += ["--cache-control", "3600", str(FOLDER / "wheels")]
    log = FOLDER / "log"
    with log.open("w") as out:
        server = subprocess.Popen([program, *words], stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    for _ in range(1200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return server, port
        time.sleep(0.1)
    server.kill()
    sys.exit(f"{program} did not start: {log.read_text()}")


class Handler(http.server.SimpleHTTPRequestHandler):
    real_port = 0

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def do_GET(self) -> None:
        with (FOLDER / "requests").open("a") as log:
            print(self.path, file=log)
        if self.real_port:
            self.do_PUT()
        else:
            super().do_GET()

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        real = http.client.HTTPConnection("127.0.0.1", self.real_port)
        real.request(self.command, self.path, body, dict(self.headers))
        answer = real.getresponse()
        content = answer.read()
        self.send_response(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("connection", "content-length", "date", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)


def main() -> None:
    real = None
    if len(sys.argv) > 2:
        real, Handler.real_port = start(sys.argv[2])
    handler = functools.partial(Handler, directory=str(FOLDER / "static"))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    if real:
        real.kill()
        real.wait()


main()
