"""Limits, cancellation, and stopping."""

import gc
import http.client
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_models import rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import SLOW, until

from seqedge.server.gate import Gate

MEGABYTE = 1_000_000


def connect(server):
    return http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)


def test_too_much_text_or_too_large_a_file_gets_413(start):
    server = start(max_characters=20, max_file=1)
    assert server.translate("🎉" * 20).ok
    assert server.translate(["Good day."] * 3).status_code == 413
    assert server.translate([""] * 1001).status_code == 413
    assert server.upload("a.txt", b"a" * (MEGABYTE + 1)).status_code == 413
    assert server.post("/translate", data=(b"a" * 10_000 for _ in range(100))).status_code == 413


def test_a_size_that_is_announced_is_refused_before_the_body_comes(server):
    connection = connect(server)
    connection.request("POST", "/v2/document", headers={"Content-Length": str(10**12)})
    reply = connection.getresponse()
    assert (reply.status, "50 MB" in json.load(reply)["message"]) == (413, True)


def test_a_full_queue_gives_429_and_recovers(start):
    server = start(max_queue=2)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(server.translate, SLOW) for _ in range(2)]
        until(lambda: len(server.models.held) == 2)
        refused = server.translate("Good day.")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert server.get("/health").json() == {"status": "ok"}
        server.models.release()
        assert [each.result().json()["translatedText"] for each in waiting] == [rot13(SLOW)] * 2
    assert server.translate("Good day.").ok


def test_a_full_store_gives_429_until_a_document_is_fetched(start):
    server, data = start(max_file=1, document_memory=1), b"<!--" + b"a" * 600_000 + b"--><p>Good day.</p>"
    handle = server.upload("a.html", data).json()
    server.finished(handle)
    assert server.upload("b.html", data).status_code == 429
    assert server.result(handle).ok
    assert server.upload("b.html", data).ok


def test_a_document_expires(start):
    server = start(document_minutes=0.001)
    handle = server.upload("a.txt", b"Good day.").json()
    until(lambda: server.status(handle).status_code == 404)
    assert len(server.service.documents) == 0


def test_a_large_upload_never_touches_the_disk(server, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", os.fspath(tmp_path / "absent"))  # any temporary file now fails
    handle = server.upload("a.html", b"<!--" + b"a" * 2 * MEGABYTE + b"--><p>Good day.</p>").json()
    assert server.finished(handle)["status"] == "done"


FILE = f'--b\r\nContent-Disposition: form-data; name="file"; filename="a.md"\r\n\r\n{SLOW}\r\n--b--\r\n'


@pytest.mark.parametrize(
    ("path", "media", "body"),
    [
        ("/translate", "application/json", json.dumps({"q": SLOW})),
        ("/translate", "application/json", json.dumps({"q": [SLOW], "format": "html"})),
        ("/translate_file", "multipart/form-data; boundary=b", FILE),
    ],
)
def test_a_client_that_goes_away_cancels_its_work(start, path, media, body):
    server = start()
    connection = connect(server)
    connection.request("POST", f"{path}?source=en&target=de", body, {"Content-Type": media})
    until(lambda: server.models.held)
    connection.close()
    until(server.models.held[0].cancelled)
    until(lambda: server.service.queue.length == len(server.service.documents) == 0)
    assert f'route="{path}",status="499"' in server.get("/metrics").text


def test_deleting_a_document_cancels_its_work(start):
    server = start()
    handle = server.upload("a.txt", SLOW).json()
    until(lambda: server.models.held)
    assert server.ask("DELETE", f"/v2/document/{handle['document_id']}", json=handle).status_code == 204
    until(server.models.held[0].cancelled)


def test_a_server_that_stops_finishes_and_hands_over_what_is_running(start):
    server = start()
    handle = server.upload("a.txt", SLOW).json()
    with ThreadPoolExecutor() as pool:
        text = pool.submit(server.translate, SLOW)
        until(lambda: len(server.models.held) == 2)
        server.server.should_exit = True
        until(lambda: server.get("/health").status_code == 503)
        assert server.translate("Good day.").status_code == server.upload("b.txt", "Hi").status_code == 503
        server.models.release()
        assert text.result().json()["translatedText"] == rot13(SLOW)
    server.finished(handle)
    assert server.result(handle).text == rot13(SLOW)
    until(lambda: not server.thread.is_alive())


@pytest.mark.slow
def test_requests_leave_nothing_behind(start):
    server = start()

    def objects_after_a_round(first):
        for number in range(first, first + 40):
            assert server.translate(f"We have {number} dogs.", format=("text", "html")[number % 2]).ok
            assert server.get(f"/no/{number}").status_code == 404
        server.models.asked.clear()
        gc.collect()
        return len(gc.get_objects())

    objects_after_a_round(0)
    before = objects_after_a_round(100)
    assert objects_after_a_round(200) - before < 400


MEDIA = [
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data; boundary=b",
    "multipart/form-data",
]
SCRAPS = [
    *(
        b'{"q": ',
        b'{"text": ',
        b'"\\ud800"',
        b'"\\u0000"',
        b"[" * 5000,
        b"1e999",
        b"9" * 5000,
        b"null",
        b"}",
        b"\xff",
    ),
    *(b"q=a&", b"text=<&", b"format=html&", b"tag_handling=xml&", b"%ff", b"alternatives=1e3&", b"file=a&"),
    *(
        b"--b\r\n",
        b'Content-Disposition: form-data; name="q"',
        b'; filename="a.txt"',
        b"\r\n\r\n",
        b"\r\n--b--",
    ),
]


@settings(max_examples=200)
@given(
    st.sampled_from(["/translate", "/translate_file", "/v2/translate", "/v2/document", "/v3/glossaries"]),
    st.sampled_from(MEDIA),
    st.lists(st.sampled_from(SCRAPS), max_size=6).map(b"".join),
)
def test_no_malformed_body_gives_500(server, path, media, body):
    languages = "source_lang=en&target_lang=de" if "/v" in path else "source=en&target=de"
    reply = server.post(f"{path}?{languages}", data=body, headers={"Content-Type": media})
    assert reply.status_code in (200, 400)
    assert reply.json()


def start_upload(server, path, start, size=900_000, **headers):
    """Announces `size` bytes, and sends only the `start` of them."""
    connection = connect(server)
    headers |= {"Content-Length": str(size), "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", path, start, headers)
    return connection


KEY_PART = '--b\r\nContent-Disposition: form-data; name="api_key"\r\n\r\n{}\r\n'
LARGE_START = FILE.replace(SLOW, "a" * 800_000).removesuffix("\r\n--b--\r\n")


@pytest.mark.parametrize(
    ("path", "sent", "headers"),
    [
        ("/v2/document", "", {"Authorization": "DeepL-Auth-Key wrong"}),
        ("/translate_file?api_key=wrong", "", {}),
        ("/translate_file", KEY_PART.format("wrong") + LARGE_START[:70_000], {}),
        ("/v2/document", LARGE_START[:70_000], {}),
    ],
    ids=["header", "query", "form", "none"],
)
def test_an_upload_without_the_key_is_refused_before_its_end(start, path, sent, headers):
    assert start_upload(start(api_key="secret"), path, sent, **headers).getresponse().status == 403


def gate_of(server):
    app = server.server.config.app.middleware_stack
    while not isinstance(app, Gate):
        app = app.app
    return app


def test_uploads_without_a_key_lock_out_nobody_who_has_it(start):
    server = start(api_key="secret", max_file=1, document_memory=3)
    keyless = []
    assert server.get("/health").ok  # the app is put together at its first request
    for size in range(800_000, 800_005):  # each makes way for the next
        keyless.append(start_upload(server, "/translate_file", LARGE_START[:size], size=size + 1))
        until(lambda size=size: [body.size for body in list(gate_of(server)._large)] == [size])
    files, path = (
        {"file": ("a.html", b"<!--" + b"a" * 900_000 + b"-->")},
        "/translate_file?source=en&target=de",
    )
    assert server.post(path, files=files, headers={"Authorization": "Bearer secret"}).ok
    assert server.post(path, files=files, data={"api_key": "secret"}).ok
    assert server.translate("🎉" * 30_000, api_key="secret").ok
    assert server.post(path, files=[*files.items(), ("api_key", (None, "secret"))]).ok  # the key comes last
    keyless[-1].send(b"a")
    assert keyless[-1].getresponse().status == 429


def test_a_running_file_whose_key_came_last_keeps_no_other_out(start):
    server, path = start(api_key="secret", max_file=1), "/translate_file?source=en&target=de"

    def upload(text):
        page = f"<!--{'a' * 900_000}--><p>{text}</p>"
        return server.post(path, files=[("file", ("a.html", page)), ("api_key", (None, "secret"))])

    with ThreadPoolExecutor() as pool:
        first = pool.submit(upload, SLOW)
        until(lambda: server.models.held)
        second = upload("Good day.")
        server.models.release()
    assert (first.result().status_code, second.status_code) == (200, 200)
