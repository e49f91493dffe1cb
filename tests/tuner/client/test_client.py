import datetime
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from allocation.config import ParameterConfig, ServingConfig
from tests.live import live_server, rows_where_a_helps
from tests.service import TOKEN, summaries, unit_ids
from tuner import errors, tick
from tuner.client import Client
from tuner.evidence.models import Trajectories
from tuner.server import listen

DAY = "2026-01-02"


def started(server):
    client = Client(server.url, TOKEN)
    client.create_program("feed", [{"name": "y", "weight": 1}], burn_in_days=0)
    for name in "ab":
        client.add_parameter("feed", name, value=np.float32(0.5), min=np.int64(0), max=1, step=0.1)
    client.set_clock("2026-01-20")
    return client


@pytest.fixture
def client(tmp_path):
    with live_server(tmp_path / "home") as server, started(server) as client:
        yield client


def test_a_dataframe_leads_to_flat_tables_and_an_approval(client):
    empty = client.estimates("feed")
    seen = []
    upload = client.send_observations("feed", rows_where_a_helps(client), progress=lambda *sent: seen.append(sent))
    assert (upload.rows, seen[-1][0]) == (2400, seen[-1][1])

    estimates = client.estimates("feed")
    assert empty.empty
    assert list(empty.columns) == list(estimates.columns)
    assert (estimates.attrs["period"], estimates.attrs["through"]) == (1, "2026-01-09")
    row = estimates.set_index(["parameter", "metric"]).loc["a", "y"]
    assert row.high_estimate == pytest.approx(0.1, abs=0.03)
    assert row.high_lower < row.high_shrunk < row.high_upper
    held_back = sum(client.assign("feed", one).buckets["a"] == "holdback" for one in unit_ids(300))
    assert row.units_low + row.units_current + row.units_high == 300 - held_back

    whole = client.read(Trajectories, "feed", "trajectories")
    assert client.read(Trajectories, "feed", "trajectories", limit=50) == whole
    assert len(client.trajectories("feed")) == whole.total > 100
    assert set(client.interactions("feed")[["first", "second"]].iloc[0]) == {"a", "b"}
    assert len(client.interaction_table("feed", "a", "b").cells) == 3
    assert client.exclude_day("feed", client.days("feed").date[0]).days[0].excluded

    client.include_day("feed", DAY)
    review = client.open_review("feed")
    assert client.moves("feed", review.id).eval("to > `from`")[0]
    client.approve("feed", review.id, except_="b", substitute={"a": 0.55})
    assert client.stations("feed", "2026-01-21").current.tolist() == [0.55, 0.5]
    assert [period.period for period in client.periods("feed")] == [1, 2]
    assert client.audit("feed").action[0] == "approve"
    assert client.change_program("feed", review_day=5).review_day == 5


def test_every_shape_of_dataframe_gives_the_rows_of_the_plain_file(client, tmp_path):
    numbers = [7, 2**53 + 1, 2**63 + 1]
    texts = [str(number) for number in numbers]
    file = tmp_path / "rows.csv"
    file.write_text("date,unit_id,y\n" + "".join(f"{DAY},{one},1\n" for one in texts))
    assert client.send_observations("feed", file).changed

    plain = pd.DataFrame({"date": DAY, "unit_id": texts, "y": 1.0})
    shapes = [
        plain.assign(unit_id=np.array(numbers, np.uint64)),
        plain.assign(unit_id=pd.Series(numbers, dtype=object)),
        plain.assign(unit_id=pd.Series([7, texts[1], numbers[2]], dtype=object)),
        plain.assign(unit_id=pd.Categorical([7, texts[1], numbers[2]])),
        plain.astype("category"),
        plain.set_index(["date", "unit_id"]),
        plain.set_index("unit_id", drop=False),
        plain.assign(date=pd.Timestamp(f"{DAY} 23:30")),
        plain.assign(date=pd.Timestamp("2026-01-01 23:30", tz="America/New_York")),
        plain.assign(date=pd.Period(DAY, "D")),
        plain.assign(date=[DAY, datetime.date(2026, 1, 2), pd.Timestamp(DAY)], unused=[{}, [1], None]),
    ]
    assert [client.send_observations("feed", shape).changed for shape in shapes] == [False] * len(shapes)
    with pytest.raises(errors.Conflict):
        client.send_observations("feed", plain.assign(unit_id=["007", *texts[1:]]))
    for floats in ([7.0, 8.0, 9.0], ["u", 8.0, 9]):
        with pytest.raises(errors.InvalidInput, match="float"):
            client.send_observations("feed", plain.assign(unit_id=floats))
    with pytest.raises(errors.InvalidInput, match="missing"):
        client.send_observations("feed", plain.assign(unit_id=["u", None, 9]))


def test_awkward_ids_are_assigned_as_they_hash(client):
    stations = client.stations("feed")
    parameters = tuple(
        ParameterConfig(s.parameter, (s.low, s.current, s.high), s.salt, 0.5) for s in stations.itertuples()
    )
    config = ServingConfig(1, parameters, stations.attrs["holdback"]["share"], stations.attrs["holdback"]["salt"])
    for unit_id in ["a/b", "..", ".", "../x", "50%", "%2F", "a?b#c", "a b+", "é😀", "/", "007", 7]:
        assert client.assign("feed", unit_id).buckets == config.assign(str(unit_id))[1], unit_id
    with pytest.raises(errors.InvalidInput, match="not a unit id"):
        client.assign("feed", 7.0)


def test_problems_become_their_errors(client, monkeypatch):
    with pytest.raises(errors.NotFound, match="nope"):
        client.program("nope")
    with pytest.raises(errors.InvalidInput, match="not a name"):
        client.program("feed/tokens")
    with pytest.raises(errors.InvalidInput, match="value"):
        client.set_parameter("feed", "a", value=float("nan"))
    with pytest.raises(errors.Unauthenticated, match="TUNER_TOKEN"):
        Client(client.url)
    with pytest.raises(errors.InvalidInput, match="address"):
        Client("localhost:8000", TOKEN)
    monkeypatch.setenv("TUNER_URL", client.url)
    monkeypatch.setenv("TUNER_ADMIN_TOKEN", TOKEN)
    monkeypatch.setenv("TUNER_TOKEN", client.issue_token("feed", "viewer", "read").token)
    with Client() as viewer, pytest.raises(errors.Forbidden, match="viewer"):
        viewer.send_summaries("feed", summaries(DAY))
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
    with pytest.raises(errors.Unavailable, match=f"Cannot reach http://127.0.0.1:{port}"):
        Client(f"http://127.0.0.1:{port}").programs()


def test_a_file_that_grows_while_it_is_sent_stores_nothing(client, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("date,unit_id,y\n" + f"{DAY},u,1\n" * 100_000)

    def grow(*_):
        with file.open("a") as more:
            more.write(f"{DAY},u,1\n")

    with pytest.raises(errors.InvalidInput, match="changed"):
        client.send_observations("feed", file, progress=grow)
    assert client.days("feed").empty


def test_slow_results_are_waited_for_unless_told_not_to(tmp_path, monkeypatch):
    released = threading.Event()
    with live_server(tmp_path / "home", wait_seconds=0) as server, started(server) as client:
        monkeypatch.setattr(tick, "STEPS", (lambda *_: released.wait(20), *tick.STEPS))
        assert client.send_summaries("feed", summaries(DAY), wait=False).stale
        threading.Timer(0.3, released.set).start()
        assert not client.send_summaries("feed", summaries("2026-01-03")).stale
        assert client.estimates("feed").attrs["through"] == "2026-01-03"

        monkeypatch.setattr(tick, "STEPS", (lambda *_: 1 / 0,))
        with pytest.raises(errors.Unavailable, match="rows are stored"):
            client.send_summaries("feed", summaries("2026-01-04"))


def test_sending_a_file_loads_neither_pandas_nor_the_server(client, tmp_path):
    summaries(DAY).to_csv(tmp_path / "rows.csv")
    code = (
        "import sys; from tuner.client import Client;"
        f"Client({client.url!r}, {TOKEN!r}).send_summaries('feed', {str(tmp_path / 'rows.csv')!r});"
        "print(*{'pandas', 'fastapi', 'sqlalchemy', 'analysis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_method_is_documented():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[3] / "docs").rglob("*.md"))
    methods = [name for name in vars(Client) if not name.startswith("_")]
    assert [name for name in methods if not re.search(rf"[`.]{name}[`(]", manual)] == []
