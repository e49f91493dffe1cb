"""The site over plain HTTP: who gets in, what forms do, and what the plots are fed."""

import csv
import re
from datetime import timedelta
from html import unescape

import pandas as pd
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient

from tests.service import TOKEN, days, encode, summaries
from tuner import clock
from tuner.web import formats
from tuner.web.tables import csv_response

FEED = "/programs/feed"


class Browser(TestClient):
    def __init__(self, service, token=None, **options):
        super().__init__(service.http.app, headers={"accept": "text/html"}, **options)
        self.signed_in = token and self.submit("/signin", token=token)

    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/signin").text)[1]

    def submit(self, path, fields=(), **more):
        return self.post(path, data={"csrf": self.csrf(), **dict(fields), **more})


def token_for(service, role):
    return service.post("tokens", {"name": f"the {role}", "role": role})


@pytest.fixture
def measured(service):
    """Ten days in which `a` helps and `b` does not, a metric that never varies, and a review."""
    metrics = [{"name": "y", "weight": 1, "max_drop": 0.2}, {"name": "flat"}]
    service.create(metrics=metrics, burn_in_days=2, early_review=False)
    service.clock("2026-01-12")
    service.send(service.simulate("2026-01-02", 10, units=600, effects={"a": 0.1}).assign(flat=1))
    service.post("reviews")
    return service


def test_a_stranger_signs_in_and_lands_where_they_were_going(service):
    service.create()
    browser = Browser(service, base_url="https://testserver")
    asked = browser.get(f"{FEED}/audit?before=9")
    assert asked.url.path == "/signin"
    assert browser.submit(str(asked.url), token="wrong").status_code == 401
    arrived = browser.submit(str(asked.url), token=f" {TOKEN}\n")
    assert arrived.url.raw_path.decode() == f"{FEED}/audit?before=9"
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(arrived.history[0].headers["set-cookie"].split("; "))
    assert "default-src 'self'" in arrived.headers["content-security-policy"]
    assert browser.get(f"/api/v1{FEED}").status_code == 401
    assert service.http.get(FEED).url.path == "/signin"  # nor does a token in a header open a page


@pytest.mark.parametrize("elsewhere", ["//127.0.0.1:9", "http://127.0.0.1:9", "/%5C127.0.0.1:9", "/%09/127.0.0.1"])
def test_signing_in_stays_on_the_site(service, elsewhere):
    answer = Browser(service, follow_redirects=False).submit(f"/signin?next={elsewhere}", token=TOKEN)
    assert answer.headers["location"] == "/"


def test_a_link_survives_a_preview_and_works_once(service, monkeypatch):
    link, late = (service.post("/sign-in-links")["path"] for _ in range(2))
    assert Browser(service).get(link).status_code == 200
    assert Browser(service).submit(link).url.path == "/"
    assert "used already" in Browser(service).submit(link).text
    later = clock.now() + timedelta(minutes=61)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert Browser(service).submit(late).status_code == 401


def test_a_session_ends_with_its_token_or_on_signing_out(service):
    service.create()
    issued = token_for(service, "read")
    reader, admin = Browser(service, issued["token"]), Browser(service, TOKEN)
    assert reader.get(FEED).url.path == FEED
    service.call("DELETE", f"tokens/{issued['id']}")
    assert reader.get(FEED).url.path == "/signin"
    copied = Browser(service, cookies=dict(admin.cookies))
    admin.submit("/signout")
    assert copied.get(FEED).url.path == "/signin"


def test_every_form_needs_its_own_sessions_csrf_token(measured):
    browser, anothers = Browser(measured, TOKEN), Browser(measured, TOKEN).csrf()
    before = measured.get("audit")
    paths = ["/signin", "/signout", "/new-program"]
    below = "parameters parameters/a/pause reviews reviews/1 connect tokens/1/revoke data/2026-01-05 data/observations"
    for path in [*paths, *(f"{FEED}/{one}" for one in below.split())]:
        for sent in ({}, {"csrf": anothers}):
            assert browser.post(path, data=sent | {"decision": "approve"}).status_code == 403, path
    assert measured.get("audit") == before


def test_a_role_sees_and_does_only_what_it_may(measured):
    measured.post("/programs", {"name": "other", "metrics": [{"name": "y", "weight": 1}]})
    server, reader, sender = (Browser(measured, token_for(measured, r)["token"]) for r in ("serve", "read", "ingest"))
    assert server.signed_in.status_code == 403
    assert "/programs/other" not in reader.get("/").text
    assert reader.get("/programs/other").status_code == 403
    for page in ("reviews", "reviews/1", "parameters", "parameters/a", "data", "connect"):
        assert re.findall(r'<form[^>]* action="([^"]*)"', reader.get(f"{FEED}/{page}").text) == ["/signout"], page
    for path in ("reviews/1", "parameters/a/pause", "parameters", "connect", "data/2026-01-05"):
        assert reader.submit(f"{FEED}/{path}", decision="approve").status_code == 403
    assert sender.get(FEED).url.path == f"{FEED}/data"
    assert "Review 1" not in sender.get("/").text
    for page in ("reviews/1", "matrix.json", "trajectories.csv", "audit", "interactions", "parameters/a"):
        assert sender.get(f"{FEED}/{page}").status_code == 403


@pytest.mark.parametrize("stage", ["empty", "registered", "burn-in", "summaries", "measured", "paused"])
def test_every_link_leads_to_a_page(service, request, stage):
    if stage in ("measured", "paused"):
        request.getfixturevalue("measured")
    else:
        service.create([] if stage == "empty" else ["a", "b"], burn_in_days=2)
        service.clock("2026-01-09")
    if stage == "burn-in":
        service.send(service.simulate("2026-01-02", 1, units=60))
    if stage == "summaries":
        service.send(summaries("2026-01-08", since="2026-01-04"), to="summaries")
    if stage == "paused":
        service.post("reviews/1/approve")
        service.post("parameters/a/pause")
        service.post("parameters", {"name": "c", "value": 2, "min": 1, "max": 99, "scale": "log", "integer": True})
        service.call("PUT", "freeze", {"until": "2026-03-01"})
    elif stage != "empty":
        service.post("reviews")
    browser, waiting, seen, broken = Browser(service, TOKEN), ["/"], set(), []
    while waiting:
        page = browser.get(waiting.pop())
        if page.status_code != 200:
            broken.append(page.url.path)
        for link in map(unescape, re.findall(r'(?:href|src|data-paths)="([/?][^"]*)"', page.text)):
            url = page.url.join(link)
            if (kind := (url.path, url.params.get("show"), "first" in url.params)) not in seen:
                seen.add(kind)
                waiting.append(url)
    assert not broken, " ".join(broken)
    assert (f"{FEED}/audit", None, False) in seen


def test_errors_are_pages_for_browsers_and_documents_for_programs(service):
    browser = Browser(service, TOKEN)
    for path in ("/nowhere", "/programs/nothing"):
        assert (browser.get(path).status_code, browser.get(path).text.strip()[:9]) == (404, "<!doctype")
    assert browser.get("/api/v1/nowhere").json()["status"] == 404
    assert service.http.get("/nowhere").json()["status"] == 404


def test_a_refused_form_keeps_what_was_typed(measured):
    browser = Browser(measured, TOKEN)
    refused = browser.submit("/new-program", {"metrics.6.name": '"><b>'}, name="shop")
    assert refused.status_code == 422
    assert 'value="shop"' in refused.text
    assert 'value="&#34;&gt;&lt;b&gt;"' in refused.text
    refused = browser.submit(f"{FEED}/parameters", name="c", value="7.25", min="0", max="1")
    assert "outside the bounds" in refused.text
    assert 'value="7.25"' in refused.text
    refused = browser.submit(f"{FEED}/reviews/1", {"value:a": "0.55"}, decision="approve", note="my reasons")
    assert (refused.status_code, "my reasons</textarea>" in refused.text) == (422, True)
    assert measured.get("reviews/1")["status"] == "pending"


def test_a_review_is_previewed_then_approved_with_changes(measured):
    browser = Browser(measured, TOKEN)
    changes = {"choice:a": "own", "value:a": "0.55", "choice:b": "keep"}
    gain = measured.post("reviews/1/preview", {"substitute": {"a": 0.55}, "except": ["b"]})["expected_gain"]
    assert formats.percent(gain) in browser.submit(f"{FEED}/reviews/1", changes, decision="preview").text
    assert measured.get("reviews/1")["status"] == "pending"
    assert "The policy proposed 0.6" in browser.submit(f"{FEED}/reviews/1", changes, decision="approve").text
    assert [one["current"] for one in measured.stations("2026-01-13").values()] == [0.55, 0.5]
    assert browser.submit(f"{FEED}/reviews/1", decision="reject").status_code == 409


def test_forms_pause_exclude_and_reject(measured):
    browser = Browser(measured, TOKEN)
    browser.submit(f"{FEED}/reviews/1", decision="reject", note="no")
    browser.submit(f"{FEED}/parameters/b/pause", value="0.25")
    browser.submit(f"{FEED}/data/2026-01-05", exclude="true")
    assert measured.get("reviews/1")["status"] == "rejected"
    assert measured.stations()["b"]["high"] == 0.25
    assert measured.get("matrix")["excluded"] == ["2026-01-05"]


def test_a_freeze_shows_and_refuses_an_approval_until_it_is_lifted(measured):
    browser = Browser(measured, TOKEN)
    assert "frozen through 1 Mar 2026" in browser.submit(f"{FEED}/freeze", until="2026-03-01").text
    assert browser.submit(f"{FEED}/reviews/1", decision="approve").status_code == 409
    browser.submit(f"{FEED}/freeze/lift")
    assert "Approved by admin" in browser.submit(f"{FEED}/reviews/1", decision="approve").text


def test_text_in_a_download_is_never_a_formula():
    table = pa.table({"level": ['=1+1 <b>"x",', "@a", "plain"], "effect": [-1.5, 0, 1]})
    rows = list(csv.reader(csv_response(table, "levels").body.decode().splitlines()))
    assert rows[1:] == [['\'=1+1 <b>"x",', "-1.5"], ["'@a", "0"], ["plain", "1"]]


def test_an_upload_is_limited_and_leaves_no_scratch_file(start_service):
    service = start_service(max_upload_bytes=2000)
    service.create()

    def send(browser, units):
        headers = {"x-csrf-token": browser.csrf(), "content-type": "text/csv", "accept": "application/json"}
        chunks = iter([encode(service.simulate("2025-12-30", 1, units))])
        return browser.post(f"{FEED}/data/observations", content=chunks, headers=headers).status_code

    admin = Browser(service, TOKEN)
    assert [send(Browser(service), 10), send(admin, 500), send(admin, 10)] == [401, 413, 200]
    assert list(service.http.app.state.home.files.scratch.iterdir()) == []


@pytest.mark.parametrize(("span", "prefix"), [("daily", ""), ("cumulative", "cumulative_")])
def test_the_matrix_holds_the_trajectories_numbers(measured, span, prefix):
    measured.post("reviews/1/approve")
    measured.clock("2026-01-15")
    measured.post("parameters/b/pause")
    measured.clock("2026-01-19")
    measured.send(pd.concat(measured.simulate(day, 1, 600).assign(flat=1) for day in days("2026-01-13", 5)))
    rows = measured.get("trajectories", metric="y")["rows"]
    for show, part, column in [("effects", "y", "effect"), ("effects", "se", "se"), ("levels", "y", "mean")]:
        found = measured.get("matrix", metric="y", span=span, show=show)
        plotted = {
            (cell["parameter"], bucket, day): number
            for cell in found["cells"]
            for bucket, line in cell["lines"].items()
            for day, number in zip(found["dates"], line[part], strict=True)
            if number is not None
        }
        listed = {(row["parameter"], row["bucket"], row["date"]): row[prefix + column] for row in rows}
        assert plotted == pytest.approx({key: number for key, number in listed.items() if number is not None})
    assert measured.get("matrix", periods=1)["dates"][0] == "2026-01-13"


def test_a_cell_with_no_estimate_says_why_and_spoils_no_other(measured):
    cells = {cell["metric"]: cell for cell in measured.get("matrix", parameter="a")["cells"]}
    assert "no variation in flat" in cells["flat"]["reason"]
    assert (cells["flat"]["lines"], list(cells["y"]["lines"])) == ({}, ["low", "high"])


def test_the_curve_comes_with_its_readings_and_history(measured):
    measured.post("parameters/a/pause", {"value": 0.6})
    found, high = measured.get("parameters/a/curve"), measured.estimates()["a", "objective"]["high"]
    low, reading = found["readings"]
    assert (reading["value"], reading["estimate"], reading["se"]) == (0.6, high["estimate"], pytest.approx(high["se"]))
    assert reading["height"] == pytest.approx(0, abs=3 * high["se"])  # the curve is zero at the paused value
    assert low["height"] == pytest.approx(-0.2, abs=0.06)
    assert [(one["current"], one["state"]) for one in found["history"]] == [(0.5, "running"), (0.6, "paused")]


def test_percentages_keep_their_sign_and_small_sizes():
    shown = [formats.percent(one) for one in (0.0123, -0.00004, -1e-9, 0.25, None)]
    assert shown == ["+1.23%", "−0.0040%", "0%", "+25.00%", "–"]
