"""Cache keys that follow from a function's arguments."""

from dataclasses import replace
from types import SimpleNamespace

from tuner.clock import DAY
from tuner.programs.cache import CacheKey, cached, last_result
from tuner.programs.records import load


def test_a_result_holds_until_an_argument_changes(service):
    service.create()
    home = service.http.app.state.home
    program = load(home, "feed")
    made, other = (cached(lambda *_, **__: object()) for _ in range(2))
    first = made(home, program, "y")
    for different in (other(home, program, "y"), made(home, program, "z"), made(home, replace(program, id=-1), "y")):
        assert different is not first
    assert made(home, program, low=1) is not made(home, program, high=1)
    assert made(home, replace(program), "y") is first

    for later in (replace(program, version=program.version + 1), replace(program, today=program.today + DAY)):
        before = made(home, program, "y")
        assert last_result(made, home, later, "y") is before
        assert made(home, later, "y") is not before

    old, same, new = (made(home, SimpleNamespace(cache_key=CacheKey("period", version))) for version in (1, 1, 2))
    assert old is same is not new
