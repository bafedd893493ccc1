"""Headless browsers. CHROMIUM and FIREFOX name the programs where they aren't on the PATH."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from servers import until

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def _program(*names):
    found = filter(None, [os.environ.get(names[0].upper()), *map(shutil.which, names)])
    return next(found, None) or pytest.skip(f"{names[0]} is absent")


@contextmanager
def chromium():
    """Playwright's browser."""
    playwright, program = pytest.importorskip("playwright.sync_api"), _program("chromium")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=_QUIET)


@contextmanager
def firefox(profile):
    """Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi."""
    client, program = pytest.importorskip("websockets.sync.client"), _program("firefox", "firefox-esr")
    profile.mkdir()
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    # With this variable, Firefox stops rather than connect to another machine.
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            address = profile / "WebDriverBiDiServer.json"
            until(lambda: address.exists() and address.read_text().endswith("}"))
            with client.connect(
                "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text())), proxy=None
            ) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()


class FirefoxTab:
    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, script):
        return self._evaluate(script).get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r})?.textContent") or ""

    def wait_for(self, selector, text):
        until(lambda: text in self.text(selector))

    def type(self, selector, text):
        self.click(selector)
        self.evaluate(f"document.querySelector({selector!r}).select()")
        keys = [
            {"type": kind, "value": key}
            for key in text.replace("\n", "\ue006")
            for kind in ("keyDown", "keyUp")
        ]
        self._send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": "key", "id": "keys", "actions": keys}],
        )

    def click(self, selector):
        place = {"type": "element", "element": self._element(selector)}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": place}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": "pointer", "id": "mouse", "actions": steps}],
        )

    def choose_file(self, selector, path):
        self._send("input.setFiles", context=self._tab, element=self._element(selector), files=[str(path)])

    def _element(self, selector):
        return {"sharedId": self._evaluate(f"document.querySelector({selector!r})")["sharedId"]}

    def _evaluate(self, script):
        reply = self._send(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(timeout=60))
        assert reply["type"] == "success", reply
        return reply["result"]
