"""Two processes on one database and one folder."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.databases import database_for
from tests.faults.kills import PROGRAM
from tests.faults.processes import LONG, Process
from tests.live import settings_for
from tests.service import days, encode
from tuner.errors import Conflict
from tuner.store.home import Home


def test_two_servers_open_one_review_and_accept_one_of_two_racing_writes(tmp_path):
    def both(call):
        return list(pool.map(call, (one, other)))

    def race(path, **request):
        return sorted(both(lambda server: server.http.post(f"/api/v1/programs{path}", **request).status_code))

    database_for(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: Process(tmp_path, tick_seconds=0.2), range(2))
        with one, other:
            other.salts.value = 10**6
            assert race("", json=PROGRAM) == [201, 409]
            first = "2026-01-02"
            for month in range(1, 7 if LONG else 2):
                one.clock(f"2026-{month:02}-19")
                span = [day for day in days(first, 40) if str(day) <= f"2026-{month:02}-19"]
                rows = encode(one.simulate(first, len(span), units=200, effects={"a": 0.1}, seed=month))
                assert sorted(both(lambda server, rows=rows: server.send(rows)["changed"])) == [False, True]
                both(lambda server, month=month: server.clock(f"2026-{month:02}-20"))
                reviews = other.get("reviews")["reviews"]
                assert [review["status"] for review in reviews] == ["pending"] + ["approved"] * (month - 1)
                approval = {"override": True, "note": "racing"}
                assert race(f"/feed/reviews/{reviews[0]['id']}/approve", json=approval) == [200, 409]
                assert [entry["action"] for entry in one.get("audit")["entries"]].count("approve") == month
                assert one.get("periods") == other.get("periods")
                first = f"2026-{month:02}-21"


@pytest.mark.postgres
def test_a_folder_and_a_database_that_do_not_belong_together_are_refused_and_unharmed(tmp_path):
    ours = settings_for(tmp_path / "ours")
    Home(ours).close()
    for wrong in (
        settings_for(tmp_path / "ours", database_url=None),
        settings_for(tmp_path / "ours", database_url=database_for(tmp_path / "other")),
        settings_for(tmp_path / "other", database_url=ours.database_url),
    ):
        with pytest.raises(Conflict, match="do not belong together"):
            Home(wrong)
    Home(ours).close()
