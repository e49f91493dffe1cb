"""Events reach a receiver on loopback: signed, once each, and retried until it accepts them."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.service import summaries
from tuner import clock, tick
from tuner.webhooks.delivery import deliver_due


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/secret-path"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def service(start_service, monkeypatch):
    monkeypatch.setattr(tick, "deliver_due", lambda home: None)  # the tests say when to deliver
    service = start_service(public_url="http://127.0.0.1:8000")
    service.create(metrics=[{"name": "y", "weight": 1}, {"name": "reports", "max_rise": 0.02}])
    return service


def delivered(service, receiver):
    service.clock(service.get("/clock")["today"])
    already = len(receiver.requests)
    deliver_due(service.http.app.state.home)
    return [json.loads(body) for _, body in receiver.requests[already:]]


def test_reviews_that_replace_another_are_told_once_a_day(service, receiver):
    service.post("webhooks", {"url": receiver.url, "kinds": ["review_ready"]})
    service.post("reviews")
    told = []
    for most, today in enumerate(["2026-01-02", "2026-01-02", "2026-01-03"], start=2):
        service.clock(today)
        service.patch("parameters/a", {"max": most})
        assert service.get("reviews")["reviews"][0]["id"] == most
        told += [event["url"].rpartition("/")[2] for event in delivered(service, receiver)]
    assert sorted(told) == ["1", "2", "4"]


def test_each_kind_of_event_is_sent_once_and_signed(service, receiver):
    secret = service.post("webhooks", {"url": receiver.url}, 201)["secret"]
    service.clock("2026-02-01")
    assert [event["type"] for event in delivered(service, receiver)] == ["late_data"]

    month = {"day": "2026-01-31", "since": "2026-01-02"}
    rows = [
        summaries(metric="reports", mean=(1, 1, 1.5), **month),
        summaries(parameter="b", units=(9000, 11000, 11000), **month),
    ]
    service.send(pd.concat(rows), to="summaries")
    events = {event["type"]: event for event in delivered(service, receiver)}
    assert events.keys() == {"review_ready", "guardrail", "sample_ratio"}
    assert events["review_ready"]["text"].endswith("http://127.0.0.1:8000/programs/feed/reviews/1")
    assert delivered(service, receiver) == []

    for headers, body in receiver.requests:
        assert Webhook(secret).verify(body, headers)["id"] == headers["webhook-id"]
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(body + b" ", headers)


def test_a_bucket_mismatch_is_sent_to_those_who_asked_for_it(service, receiver):
    service.post("webhooks", {"url": receiver.url, "kinds": ["bucket_mismatch"]})
    service.clock("2026-01-20")
    service.send(service.simulate("2026-01-02", 2, units=200).assign(reports=0, bucket_a="low"))
    assert [(event["type"], event["parameter"]) for event in delivered(service, receiver)] == [("bucket_mismatch", "a")]


def test_an_event_is_retried_under_the_same_id_until_it_is_accepted(service, start_service, receiver, monkeypatch):
    receiver.status = 500
    service.post("webhooks", {"url": receiver.url})
    service.clock("2026-01-20")
    (first,) = delivered(service, receiver)
    assert delivered(service, receiver) == []
    (hook,) = service.get("webhooks")["webhooks"]
    assert (hook["undelivered"], hook["last_error"]) == (1, "It answered 500.")
    assert "secret-path" not in str([hook, service.get("audit")])

    service, now = start_service(), clock.now()
    for hours, receiver.status, expected in ((1, 302, [first]), (2, 204, [first]), (3, 200, [])):
        monkeypatch.setattr(clock, "now", lambda hours=hours: now + timedelta(hours=hours))
        assert delivered(service, receiver) == expected
    assert service.call("DELETE", f"webhooks/{hook['id']}")["undelivered"] == 0


def test_only_the_servers_admin_chooses_where_it_calls(service, receiver):
    service.post("webhooks", {"url": "not a url"}, 422)
    token = service.post("tokens", {"name": "team", "role": "admin"})["token"]
    service.http.headers["authorization"] = f"Bearer {token}"
    service.post("webhooks", {"url": receiver.url}, 403)


def test_each_pull_and_an_early_review_are_sent_once(service, receiver):
    service.post("webhooks", {"url": receiver.url, "kinds": ["pull_in", "review_ready"]})
    service.patch("", {"burn_in_days": 1})
    service.clock("2026-01-02")
    service.send(summaries("2026-01-02", mean=(5, 10, 10)), "summaries")
    (event,) = delivered(service, receiver)
    assert (event["type"], event["parameter"]) == ("pull_in", "a")
    assert "The low side of a is pulled in from 0.4 to" in event["text"]

    service.clock("2026-01-10")
    week = {"day": "2026-01-09", "since": "2026-01-03"}
    service.send(pd.concat([summaries(mean=(9.7, 10, 10.5), **week), summaries(metric="reports", **week)]), "summaries")
    (event,) = delivered(service, receiver)
    assert "It opened early because" in event["text"]
