import logging
import re

import pytest
from servers import DOUBTFUL, FakeModels

from seqedge.runtime.errors import BundleError, UsageError
from seqedge.server.settings import Settings

BODY = {"q": "Good day.", "source": "en", "target": "de"}
OPEN_PATHS = {"/health", "/languages", "/frontend/settings", "/download_file/{name}"}


@pytest.mark.parametrize(
    ("settings", "host", "status"),
    [
        ({}, "localhost:5000", 200),
        ({}, "LOCALHOST.", 200),
        ({}, "[::1]:5000", 200),
        ({}, "other.example", 403),
        ({}, "127.0.0.1.other.example", 403),
        ({}, "localhost@other.example", 403),
        ({}, "192.0.2.1", 403),
        ({"allow_host": ("Translate.example",)}, "translate.example:443", 200),
        ({"host": "0.0.0.0", "no_api_key": True}, "192.0.2.1:5000", 200),
        ({"host": "0.0.0.0", "no_api_key": True}, "other.example", 403),
    ],
)
def test_the_host_header(server, start, settings, host, status):
    server = start(**settings) if settings else server
    assert server.get("/languages", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_another_sites_page_cant_start_any_work(server, headers):
    asked = len(server.models.asked)
    assert server.post("/translate", data=BODY, headers=headers).status_code == 403
    assert server.get("/v2/translate?text=Hello&target_lang=de", headers=headers).status_code == 403
    assert len(server.models.asked) == asked


def test_the_own_page_and_a_link_to_it_are_let_in(server):
    assert server.post("/translate", json=BODY, headers={"Origin": server.url}).ok
    page = server.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert page.ok
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_named_origin_may_call_and_read_errors_too(start):
    server, origin = start(allow_origin=("https://Wiki.example/",)), {"Origin": "https://wiki.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    replies = [
        server.ask("OPTIONS", "/translate", headers=origin | asking),
        server.post("/translate", json=BODY, headers=origin),
        server.post("/translate", json={}, headers=origin),
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 400]
    assert {reply.headers["Access-Control-Allow-Origin"] for reply in replies} == {"https://wiki.example"}
    assert (
        server.post("/translate", json=BODY, headers={"Origin": "https://other.example"}).status_code == 403
    )


def test_every_route_but_the_open_ones_needs_the_key(start):
    server = start(api_key="secret")
    paths = server.get("/openapi.json").json()["paths"]
    assert len(paths) > 20
    for path in paths.keys() - OPEN_PATHS:
        for method in paths[path]:
            url = re.sub("{.*?}", "x", path)
            assert server.ask(method, url, json={"api_key": "sécret"}).status_code == 403, path
            assert "needs an API key" in server.ask(method, url).text, path
    assert server.post("/translate", json=BODY).status_code == 400
    assert server.get("/metrics", headers={"Authorization": "Bearer secret"}).ok


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": ""},
        {"host": "::"},
        {"host": "translate.example"},
        {"host": "0.0.0.0", "api_key": ""},
        {"allow_origin": ("*",)},
        {"allow_origin": ("null",)},
        {"allow_host": ("https://translate.example",)},
    ],
)
def test_unsafe_or_mistaken_settings_are_refused(settings):
    with pytest.raises(UsageError):
        Settings(**settings)


def test_no_text_reaches_the_log_or_the_metrics(start, caplog, monkeypatch):
    def behave(text):
        if "fails" in text:
            raise RuntimeError(text)
        return text[::-1]

    monkeypatch.setattr(logging.getLogger("seqedge"), "propagate", True)
    caplog.set_level(logging.INFO)
    server, word = start(FakeModels(behave)), "confiden" + "tial"
    assert server.post("/translate", params=BODY | {"q": f"It is {word}."}).ok
    assert server.translate(f"The {word} one fails.").status_code == 500
    assert server.translate(f"<p title='{word}'>{DOUBTFUL}</p>", format="html").json()["flags"]
    assert server.finished(server.upload(f"{word}.json", f'{{"{word}": "{DOUBTFUL}"}}').json())["notices"]
    assert server.finished(server.upload(f"{word}.md", f"The {word} one fails.").json())["status"] == "error"
    assert server.translate("Good day.", target=word).status_code == 400
    assert server.get(f"/{word}").status_code == server.get(f"/download_file/{word}").status_code == 404
    metrics = server.get("/metrics").text
    assert "Unexpected RuntimeError" in caplog.text
    assert word not in caplog.text + metrics
    assert 'seqedge_requests_total{route="/translate",status="200"} 2.0' in metrics
    assert 'seqedge_flags_total{flag="source_kept"} 2.0' in metrics


def test_a_client_isnt_told_the_paths_in_a_models_error(start):
    class Damaged(FakeModels):
        def directions(self, source, target, caller):
            raise BundleError("/srv/models/de is damaged.")

    reply = start(Damaged()).translate("Good day.")
    assert reply.status_code == 503
    assert "/srv" not in reply.text
