from tests.faults import kills
from tests.faults.processes import LONG


def test_a_killed_server_loses_nothing_acknowledged_and_half_applies_nothing(tmp_path):
    wanted = 200 if LONG else 3
    landed = kills.run(tmp_path, wanted)
    assert landed.total() == wanted
    if LONG:
        assert {("upload", "during the refresh"), ("approval", "before the commit")} <= landed.keys()
