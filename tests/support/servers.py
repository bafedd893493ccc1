"""A real server on the loopback address, with models that behave in a known way."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import requests
from fake_models import FakeModel, rot13

from seqedge.runtime.languages.variants import code_of_name
from seqedge.server.app import Server, listen, url_of
from seqedge.server.models import Pairs, ServedModels
from seqedge.server.service import Service
from seqedge.server.settings import Settings

SLOW = "Please wait here."  # the model holds this text until the test lets it go
DOUBTFUL = "Nobody can translate this one."  # the model writes nothing for it
PAIRS = {"en": {"de", "fr", "ar", "zh"}, "de": {"en"}, "fr": {"en"}, "ar": {"en"}}


@dataclass
class FakeModels(ServedModels):
    behaviour: Callable[[str], str] = rot13
    asked: list[tuple[str, str]] = field(default_factory=list)
    held: list[Future] = field(default_factory=list)  # like the engine's futures, cancelled with their caller

    def pairs(self):
        return Pairs.joined([Pairs({source: frozenset(codes) for source, codes in PAIRS.items()})])

    def loaded_bytes(self):
        return 0

    def directions(self, source, target, caller):
        def behave(text):
            if text == SLOW:
                future = Future()
                caller.watch(future)
                self.held.append(future)
                future.result(timeout=60)
            return "" if "translate this one" in text.lower() else self.behaviour(text)

        self.asked.append((source, target))
        model = FakeModel(behave, code_of_name(source), code_of_name(target), alphabet=None)
        return model.directions(source, target, caller)

    def release(self):
        for future in self.held:
            if not future.done():
                future.set_result(None)


class RunningServer:
    def __init__(self, models=None, port=0, **settings):
        self.models = models or FakeModels()
        self.service = Service(self.models, Settings(port=0, **settings))
        listener = listen(Settings(port=port))  # on loopback, whatever address the settings name
        self.url, self.port = url_of(listener), listener.getsockname()[1]
        self.server = Server(self.service)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()
        until(lambda: self.server.started)

    def ask(self, method, path, **arguments):
        return requests.request(method, self.url + path, timeout=60, **arguments)

    def get(self, path, **arguments):
        return self.ask("GET", path, **arguments)

    def post(self, path, **arguments):
        return self.ask("POST", path, **arguments)

    def translate(self, q, source="en", target="de", **more):
        return self.post("/translate", json={"q": q, "source": source, "target": target, **more})

    def upload(self, name, data, **more):
        fields = {"source_lang": "EN", "target_lang": "DE", **more}
        return self.post("/v2/document", files={"file": (name, data)}, data=fields)

    def status(self, handle):
        return self.post(f"/v2/document/{handle['document_id']}", json=handle)

    def finished(self, handle):
        until(lambda: self.status(handle).json()["status"] in ("done", "error"))
        return self.status(handle).json()

    def result(self, handle):
        return self.post(f"/v2/document/{handle['document_id']}/result", json=handle)

    def stop(self):
        self.server.should_exit = self.server.force_exit = True
        self.thread.join(30)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
