"""A stored file that is lost or damaged is noticed, named with its day, and repaired by sending that day again."""

import pyarrow.parquet as pq
import pytest

from tests.faults.save_home import HOMES
from tests.live import settings_for
from tests.service import numbers, summaries
from tuner.errors import Conflict
from tuner.store.backup import back_up, restore

DAY = "2026-01-03"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    column = pq.read_metadata(path).row_group(0).column(1)
    data[(column.dictionary_page_offset or column.data_page_offset) + column.total_compressed_size - 3] ^= 1
    path.write_bytes(data)


def change_a_value(path):
    """Leaves a file that reads well, as a flipped bit can in one without checksums."""
    rows = pq.read_table(path).to_pandas()
    rows.loc[0, "y" if "y" in rows else "mean"] += 1
    rows.to_parquet(path)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def delete(path):
    path.unlink()


def damaged(service, **params):
    return [day["date"] for day in service.get("days", **params)["days"] if day["damaged"]]


@pytest.fixture
def store(service, tmp_path):
    """Sends rows, and gives the one file that they were stored in."""
    service.create()
    service.clock("2026-01-06")

    def store(rows, **options):
        before = set((tmp_path / "home/data").iterdir())
        service.send(rows, **options)
        (path,) = set((tmp_path / "home/data").iterdir()) - before
        return path

    return store


@pytest.mark.parametrize("damage", [delete, cut_short, flip_a_bit, change_a_value])
@pytest.mark.parametrize(("to", "mode"), [("observations", "new"), ("observations", "replace"), ("summaries", "new")])
def test_damage_fails_a_backup_until_the_day_is_sent_again(service, store, tmp_path, damage, to, mode):
    rows = summaries(DAY) if to == "summaries" else service.simulate(DAY, 1, units=300)
    path, settings = store(rows, to=to), settings_for(tmp_path / "home")
    before = numbers(service.estimates())
    damage(path)
    assert damaged(service, verify=damage in (flip_a_bit, change_a_value)) == [DAY]
    with pytest.raises(Conflict, match=rf"{path.name} is (missing|damaged) \(feed, {DAY}\)"):
        back_up(settings, tmp_path / "saved.zip")
    answer = service.send(rows, to=to, mode=mode)
    assert (answer["changed"], answer["rows_after"], "repaired" in answer["notes"][0]) == (True, len(rows), True)
    assert (damaged(service, verify=True), numbers(service.estimates())) == ([], before)
    assert len(back_up(settings, tmp_path / "saved.zip").files) == 1
    assert not service.send(rows, to=to, mode=mode)["changed"]


@pytest.mark.parametrize("damage", [delete, flip_a_bit])
def test_measuring_stops_at_damage_and_names_the_day(service, store, damage):
    first, second = (service.simulate(DAY, 1, units=300, seed=seed) for seed in (0, 1))
    path = store(first)
    store(second, mode="append")
    damage(path)
    service.send(service.simulate("2026-01-02", 1, units=300), status=202)
    assert f"{DAY} cannot be read: {path}" in service.alerts("job_failed")[0]["message"]
    assert "mode=replace" in service.send(second[:99].assign(y=1), mode="append", status=409)["detail"]
    assert service.send(first, mode="append")["rows_after"] == 600
    assert (service.alerts("job_failed"), service.estimates()["a", "y"]["days"]) == ([], 2)


def test_some_of_a_lost_days_summaries_do_not_pass_for_all(service, store):
    delete(store(summaries(DAY), to="summaries"))
    assert "has fewer" in service.send(summaries(DAY)[:2], to="summaries", status=409)["detail"]
    assert damaged(service) == [DAY]


@pytest.mark.parametrize("folder", sorted(HOMES.glob("*")), ids=lambda folder: folder.name)
def test_files_of_every_stored_format_verify(folder, tmp_path):
    settings = settings_for(tmp_path / "home")
    files = restore(settings, folder / "home.zip").files
    assert back_up(settings, tmp_path / "again.zip").files == files != []
