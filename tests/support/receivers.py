"""A receiver of webhooks on loopback."""

import base64
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.waiting import PATIENCE, until

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes....").decode()


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def verified(self, secret=SECRET):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver:
    """Gives its `answers` in turn, and the last for ever. Each is a status, or a function of the request's handler."""

    def __init__(self, *answers):
        self.answers, self.posts = list(answers or [204]), []
        self.closed = threading.Event()
        receiver, in_turn = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                post = Post(self.path, headers, self.rfile.read(int(headers["content-length"])))
                with in_turn:
                    answer = receiver.answers.pop(0) if len(receiver.answers) > 1 else receiver.answers[0]
                    receiver.posts.append(post)
                answer(self) if callable(answer) else self.answer(answer)

            def answer(self, status, **headers):
                self.send_response(status)
                for name, value in ({"Content_Length": 0} | headers).items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()

            def hang(self):
                receiver.closed.wait(PATIENCE)

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, count):
        until(lambda: len(self.posts) >= count)
        return self.posts[:count]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


def hang(handler):
    handler.hang()
