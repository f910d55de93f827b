"""An OpenAI-compatible server on loopback that adds, or does whatever a test tells it to."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread


def operands(request):
    text = request["messages"][-1]["content"] if "messages" in request else request["prompt"]
    return [int(number) for number in re.findall(r"\d+", text)[-2:]]


def completion(text, reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "text": text, "finish_reason": reason}]}


def adds(request, number):
    return completion(f"It is {sum(operands(request))}.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(request | {"path": self.path, "key": self.headers["Authorization"]})
            number = len(self.server.requests)
        status, body, *headers = self.server.reply(request, number)
        if status is None:
            return
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(reply=adds):
    """`reply` gets a request and its number, and gives a status (None hangs up), a body and any headers."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.reply, server.requests, server.lock = reply, [], Lock()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
