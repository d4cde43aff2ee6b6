"""Simulated participants for `serve`, who take its survey one after another and then stop it.

Usage: python benchmarks/visitors.py serve --port 0 [FLAGS]
"""

import io
import json
import os
import random
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, suppress
from http.client import HTTPConnection
from itertools import count
from typing import Any, TextIO

from humaneval_steer import cli


class _Refused(Exception):
    """The survey is full, or the server can't save."""


def _take_part(server: HTTPConnection, number: int) -> None:
    """The same person gives the same answers, and goes on where an earlier visit stopped."""
    rng = random.Random(number)
    token = rng.randbytes(16).hex()

    def post(path: str, **content: object) -> Any:
        body = json.dumps({"token": token, **content}).encode()
        server.request("POST", path, body, {"Content-Type": "application/json"})
        reply = server.getresponse()
        text = reply.read()
        if reply.status in (410, 503):
            raise _Refused
        assert reply.status == 200, text
        return json.loads(text)

    visit = post("/join", ids={"PROLIFIC_PID": f"{number:024x}"})
    (pages,) = visit["task"]["arms"].values()
    scales = [slider["code"] for slider in visit["task"]["sliders"]]
    answers = {page["code"]: {scale: rng.randrange(71) / 10 for scale in scales} for page in pages}
    for code, response in {"consent": "Y", **answers}.items():
        if code not in visit["answered"]:
            post("/save", code=code, rt=30_000, response=response)


def _fill(port: int) -> None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as server, suppress(_Refused):
            for number in count(1):
                _take_part(server, number)
    finally:
        os.kill(os.getpid(), signal.SIGINT)


class _Watcher(io.TextIOBase):
    """Passes messages on, and sets the visitors off once the server has printed its link."""

    def __init__(self, messages: TextIO) -> None:
        self._messages = messages

    def write(self, text: str) -> int:
        if link := re.match(r"Survey link: http://127\.0\.0\.1:(\d+)/", text):
            threading.Thread(target=_fill, args=(int(link[1]),), daemon=True).start()
        return self._messages.write(text)


@contextmanager
def visited() -> Iterator[None]:
    """A rating survey that this process serves meanwhile is filled, and then stopped as by Ctrl-C."""
    with redirect_stderr(_Watcher(sys.stderr)):
        yield


if __name__ == "__main__":
    with visited():
        cli.main()
