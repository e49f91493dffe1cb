from tests.databases import POSTGRES
from tests.faults import kills
from tests.faults.processes import LONG


def test_a_killed_server_loses_nothing_acknowledged_and_half_applies_nothing(tmp_path):
    wanted = (50 if POSTGRES else 200) if LONG else 3
    landed = kills.run(tmp_path, wanted)
    assert landed.total() == wanted
    if wanted == 200:
        assert {("upload", "during the refresh"), ("approval", "before the commit")} <= landed.keys()
