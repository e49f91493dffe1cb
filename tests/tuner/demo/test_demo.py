import re
import tempfile
from datetime import date

import numpy as np
import pytest
from scipy.optimize import differential_evolution

from tests.live import live_server, seeded_salts
from tests.service import TOKEN, days
from tuner.alerts.models import Alert, Alerts
from tuner.cli import main
from tuner.client import Client
from tuner.demo import commands as demo
from tuner.demo import product, year
from tuner.demo.users import Users
from tuner.programs import periods


def test_the_best_possible_gain_agrees_with_a_global_search():
    def loss(points):
        values = dict(zip(product.START, points, strict=True))
        return 10 * (product.true_changes(values)["reports"] > product.MOST_REPORTS) - product.true_gain(values)

    bounds, whole = zip(*(((one.min, one.max), one.integer) for one in product.PROGRAM.parameters), strict=True)
    found = differential_evolution(
        loss, bounds, integrality=whole, rng=0, tol=1e-5, polish=False, vectorized=True, updating="deferred"
    )
    assert product.true_gain(product.best_values()) == pytest.approx(-found.fun, abs=2e-4)


def test_the_rows_follow_the_stated_truth(monkeypatch):
    def means(values):
        users = Users(20_000, date(2025, 1, 1), seed=1)
        monkeypatch.setattr(users, "values", lambda _: values)
        total = users.rows(days("2026-01-01", 28), None).sum(numeric_only=True)
        return np.array([total.minutes, total.clicks / total.views, total.reports])

    truth = product.true_changes(best := product.best_values())
    expected = [truth[name] for name in ("minutes", "ctr", "reports")]
    assert means(best) / means(product.START) - 1 == pytest.approx(expected, abs=0.015)


def test_the_demo_gains_leaves_a_review_waiting_and_cleans_up(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TUNER_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    printed, statuses = [], []

    def try_it():
        printed.append(capsys.readouterr().out)
        with Client(*re.findall(r"export TUNER_\w+=(\S+)", printed[0])) as client:
            statuses.extend(review.status for review in client.reviews(year.NAME))

    monkeypatch.setattr(demo, "_wait_for_interrupt", try_it)
    with pytest.raises(SystemExit) as ended:
        main(["demo", "--months", "3", "--port", "0"])
    assert ended.value.code == 0
    gain, best = map(float, re.search(r"True return +(\S+)%, best possible (\S+)%.*simulated", printed[0]).groups())
    assert 0.3 * best < gain <= best
    claimed = float(re.search(r"Claimed return (\S+)% \((measured|expected);", printed[0])[1])
    assert 0.5 * gain < claimed < 1.6 * gain
    assert statuses[0] == "pending"
    assert list(tmp_path.iterdir()) == []


def test_a_blocked_review_is_rejected_and_the_year_goes_on(tmp_path, monkeypatch):
    blocker = Alert(kind="sample_ratio", message="Uneven.", blocks=True)
    monkeypatch.setattr("tuner.reviews.validity.alerts", lambda *_: Alerts(stale=False, alerts=[blocker]))
    with live_server(tmp_path / "home", rehearse=year.EVE) as server, Client(server.url, TOKEN) as client:
        months = list(year.tune(client, 2, seed=0, users=300))
    assert [month.review.status for month in months] == ["rejected", "pending"]
    assert months[-1].values == product.START


def test_the_simulated_team_sends_rows_in_time_for_pulls_and_an_early_review(tmp_path, monkeypatch):
    monkeypatch.setattr(periods, "new_salt", seeded_salts())
    with live_server(tmp_path / "home", rehearse=year.EVE) as server, Client(server.url, TOKEN) as client:
        (month,) = year.tune(client, 1, seed=0, users=30_000)
    assert month.pulls
    assert month.early[0].status == "approved"
    assert product.true_gain(month.values) > 0


def test_the_demo_refuses_a_home_that_holds_anything(tmp_path, capsys):
    (tmp_path / "tuner.db").touch()
    with pytest.raises(SystemExit, match="1"):
        main(["demo", "--home", str(tmp_path)])
    assert "not empty" in capsys.readouterr().err
