"""What both policies promise on any input."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from analysis.estimation.contrasts import Estimates
from analysis.policy import (
    POLICIES,
    Guardrail,
    Pairs,
    PeriodReadings,
    PolicyInput,
    Posterior,
    StationState,
    check_guardrails,
    first_steps,
    resize,
)
from analysis.space import Served, Space

UNIT = Space(0, 1)
MIDDLE = Served(0.3, 0.5, 0.7)
either = pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
adaptive, simple = POLICIES["adaptive"], POLICIES["simple"]


def period(effects, se=0.001, values=MIDDLE, age=12.0, days=23) -> PeriodReadings:
    """`effects` is [P, 2] for the objective alone, or [P, M, 2]."""
    effect = np.array(effects, float).reshape(len(effects), -1, 2)
    values = np.broadcast_to(np.array(values, float), (len(effect), 3))
    effect = np.where((values[:, ::2] == values[:, [1]])[:, None], np.nan, effect)
    covariance = np.square(se).reshape(-1, 1, 1) * np.array([[1, 0.5], [0.5, 1]])
    return PeriodReadings(values, effect, np.broadcast_to(covariance, (*effect.shape, 2)), days, age)


def program(*history: PeriodReadings, space=UNIT, guardrails=()) -> PolicyInput:
    stations = tuple(
        StationState(f"p{i}", space, history[0].values[i, 1], Served(*served))
        for i, served in enumerate(history[-1].values.tolist())
    )
    return PolicyInput(stations, ("objective", "latency")[: history[0].effect.shape[1]], history, guardrails)


def all_pairs(effects, se, count) -> Pairs:
    return Pairs(Estimates(np.array(effects), np.full_like(effects, se)), np.arange(count), count)


def with_station(inputs: PolicyInput, **changes) -> PolicyInput:
    return replace(inputs, stations=(replace(inputs.stations[0], **changes), *inputs.stations[1:]))


def currents(proposal) -> list[float]:
    return [move.served.current for move in proposal.moves]


@either
def test_clear_slopes_move_and_a_flat_one_holds(policy):
    up, down, flat = policy(program(period([[-0.02, 0.01], [0.01, -0.02], [0, 0]]))).moves
    assert 0.5 < up.served.current <= 0.7
    assert 0.3 <= down.served.current < 0.5
    assert 0.007 < up.expected_gain <= 0.01  # nothing shows yet that the two gains add up
    assert up.probability_of_gain > 0.95
    assert up.reason.startswith("Raise from 0.5 to")
    assert (flat.served.current, flat.expected_gain, flat.probability_of_gain) == (0.5, 0, None)
    assert flat.probability_inert > up.probability_inert
    assert flat.importance < up.importance
    assert up.detectable == pytest.approx(0.0028)


@either
@pytest.mark.parametrize("history", [(), (period([[np.nan] * 2]),), (period([[0, 0]], se=0),)])
def test_no_evidence_changes_nothing(policy, history):
    (move,) = policy(replace(program(period([[0, 0]])), history=history)).moves
    assert (move.served, move.detectable, move.retire) == (MIDDLE, None, False)
    assert "no reading" in move.reason


@either
def test_an_unmovable_station_keeps_its_values_but_counts_in_the_return(policy):
    proposal = policy(with_station(program(period([[-0.02, 0.01]] * 2)), movable=False))
    assert proposal.moves[0].served == MIDDLE
    assert proposal.moves[1].served.current > 0.5
    assert proposal.posterior.change([0.3, 0.5], [0.5, 0.5]).mean == pytest.approx(0.02, rel=0.1)


@either
def test_narrowed_bounds_keep_history_and_are_obeyed(policy):
    narrowed = with_station(program(period([[-0.02, 0.02]])), space=Space(0.4, 0.6), served=Served(0.4, 0.5, 0.6))
    proposal = policy(narrowed)
    assert 0.4 <= min(proposal.moves[0].served) <= max(proposal.moves[0].served) <= 0.6
    assert proposal.posterior.change([0.5], [0.6]).mean == pytest.approx(0.01, abs=0.003)


@either
def test_a_switch_starts_at_a_bound_and_flips(policy):
    inputs = program(period([[0, 0.02]], values=(0, 0, 1)), space=Space(0, 1, integer=True))
    assert policy(inputs).moves[0].served[1:] == (1, 1)


@pytest.mark.parametrize("scale", [1e-3, 25])
def test_the_metrics_scale_does_not_matter(scale):
    effects = np.array([[-0.02, 0.005], [0.002, -0.004], [0.001, 0]])
    plain, scaled = (
        adaptive(replace(program(period(effects * k, se=0.001 * k)), compounding=(1 / k,))) for k in (1, scale)
    )
    assert currents(scaled) == currents(plain)
    assert scaled.gain.mean == pytest.approx(scale * plain.gain.mean)


@either
@pytest.mark.parametrize("seed", range(25))
def test_any_history_gives_finite_values_within_what_was_served(policy, seed):
    rng = np.random.default_rng(seed)
    kinds = [UNIT, Space(-5, 1e4), Space(1e-4, 10, log=True), Space(1, 2, integer=True), Space(1, 900, True, True)]
    spaces = [kinds[k] for k in rng.integers(len(kinds), size=rng.integers(1, 6))]
    count, se, history = len(spaces), 10 ** rng.uniform(-6, -1), []
    for age in range(rng.integers(1, 5), 0, -1):
        values = [s.around(s.value(rng.uniform(-0.2, 1.2)), *10 ** rng.uniform(-3, 0, 2)) for s in spaces]
        values = [Served(v[1], v[1], v[1]) if rng.random() < 0.15 else v for v in values]
        effects = se * 10 ** rng.uniform(-1, 2.7) * rng.standard_normal((count, 2, 2))
        effects[rng.random(effects.shape) < 0.15] = np.nan
        pairs = all_pairs(se * 7 * rng.standard_normal((count * (count - 1) // 2, 2)), se, count) if seed % 2 else None
        history.append(replace(period(effects, se, values, 20.0 * age, rng.integers(1, 60)), pairs=pairs))
    inputs = program(*history, guardrails=(Guardrail(1, -1, se * (seed % 3)),))
    stations = tuple(replace(s, space=space) for s, space in zip(inputs.stations, spaces, strict=True))
    inputs = replace(inputs, stations=stations)

    proposal = policy(inputs)
    assert policy(inputs).moves == proposal.moves
    assert not check_guardrails(proposal.posterior, currents(proposal))[0].breached
    assert np.isfinite(astuple(proposal.gain)).all()
    for i, (move, space) in enumerate(zip(proposal.moves, spaces, strict=True)):
        low, current, high = move.served
        served = np.array([past.values[i] for past in history])
        assert space.minimum <= low <= current <= high <= space.maximum
        assert served.min() <= current <= served.max()
        assert not space.integer or all(value == round(value) for value in move.served)
        assert np.isfinite([move.expected_gain, move.step_cost, move.importance]).all()
        assert np.isfinite(astuple(proposal.posterior.curve(i, inputs.current_positions, 1)[1])).all()


def test_a_curve_passes_through_precise_readings():
    inputs = program(period([[-0.03, 0.01]], se=0.0001))
    values, curve = Posterior(inputs).curve(0, inputs.current_positions)
    assert np.interp(MIDDLE, values, curve.mean) == pytest.approx([-0.03, 0, 0.01], abs=0.001)
    tried, untried = np.interp([0.7, 1.0], values, curve.upper - curve.lower)
    assert untried > 5 * tried


def test_a_clear_interaction_enters_the_move_and_the_return():
    alone = period([[-0.02, 0.01]] * 2)
    paired = adaptive(program(replace(alone, pairs=all_pairs([[-0.01]], 0.0005, 2))))
    assert paired.posterior.response().since_start(np.array([[0.7, 0.7]])).mean == pytest.approx([0.01], abs=0.002)
    assert sum(currents(paired)) < sum(currents(adaptive(program(alone)))) - 0.05
    assert sum(move.expected_gain for move in paired.moves) == pytest.approx(paired.gain.mean)


def test_resize_holds_every_value_and_narrows_a_costly_step():
    (served,) = resize(program(period([[-0.05, 0.01]])))
    assert served.current == 0.5
    assert served.low > 0.3


def test_first_steps_stay_within_the_bounds():
    assert first_steps(UNIT, 0.5) == (0.32, 0.5, 0.68)
    assert first_steps(UNIT, 1.0).high == 1.0
    assert first_steps(Space(1, 4, integer=True), 3) == (2, 3, 4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_value_in_a_wide_range_is_tuned_on_its_own_scale(sign):
    space = Space(*sorted((0, sign * 60_000)))
    served = first_steps(space, sign * 200)
    assert sorted(np.abs(served)) == [100, 200, 400]
    heights = -0.02 * np.log(np.abs(served) / 300) ** 2
    (move,) = adaptive(program(period([heights[::2] - heights[1]], values=served), space=space)).moves
    assert 230 < sign * move.served.current < 400
    assert np.abs(move.served).max() < 3000


def test_a_parameter_that_stays_silent_is_offered_for_retirement():
    months = [period([[0, 0], [-0.01, -0.01]], values=(0, 0.5, 1), age=30.0 * k) for k in range(8, 0, -1)]
    assert [move.retire for move in adaptive(program(*months)).moves] == [True, False]
    assert not adaptive(program(months[-1])).moves[0].retire


def test_simple_follows_its_rule():
    moves = simple(program(period([[0, 0.0021], [0, 0.0019], [-0.01, -0.01]]))).moves
    assert [move.served for move in moves] == [(0.5, 0.7, 0.9), (0.2, 0.5, 0.8), MIDDLE]


@either
def test_small_harms_add_up_against_the_limit(policy):
    """Each harm is one standard error, and all ten come to twice the limit."""
    reading = period([[[-0.01, 0.01], [-0.002, 0.002]]] * 10, se=[0.001, 0.002])
    proposal = policy(program(reading, guardrails=(Guardrail(1, +1, 0.01),)))
    assert 1.5 < sum((value - 0.5) / 0.2 for value in currents(proposal)) < 5
    assert any("latency" in move.reason for move in proposal.moves)
    (everything,) = check_guardrails(proposal.posterior, [0.7] * 10)
    assert (everything.breached, everything.noise_only) == (True, False)
    assert everything.total.mean == pytest.approx(0.02, rel=0.15)


def test_noise_alone_can_block_and_says_so():
    reading = period([[[-0.01, 0.01], [0, 0]]], se=[0.001, 0.05])
    proposal = adaptive(program(reading, guardrails=(Guardrail(1, -1, 0.01),)))
    assert check_guardrails(proposal.posterior, [0.7])[0].noise_only
    assert "noise" in proposal.moves[0].reason


def test_past_the_limit_holding_and_retreating_are_allowed():
    reading = period([[[-0.01, 0.01], [-0.02, 0.02]]])
    past = with_station(program(reading, guardrails=(Guardrail(1, +1, 0.01),)), start=0.3)
    proposal = adaptive(past)
    assert [check_guardrails(proposal.posterior, [v])[0].breached for v in (0.45, 0.5, 0.55)] == [0, 0, 1]
    assert check_guardrails(proposal.posterior, currents(proposal))[0].bound <= 0.01
    assert 0.3 < currents(proposal)[0] < 0.42


@either
def test_a_guardrail_with_no_reading_holds_the_station(policy):
    reading = period([[[-0.01, 0.01], [np.nan, np.nan]], [[-0.01, 0.01], [0, 0]]])
    blind, seen = policy(program(reading, guardrails=(Guardrail(1, +1, 0.05),))).moves
    assert blind.served.current == 0.5 < seen.served.current
    assert "latency has no reading" in blind.reason


def test_no_station_is_moved_only_to_buy_allowance_for_another():
    reading = period([[[-0.02, 0.02], [-0.03, 0.03]], [[0, 0], [-0.004, 0.004]]])
    useful, idle = adaptive(program(reading, guardrails=(Guardrail(1, +1, 0.02),))).moves
    assert idle.served.current == 0.5 < useful.served.current < 0.7


def test_a_cautious_first_step_widens_gradually():
    (served,) = resize(program(period([[0, 0]], values=(0.48, 0.5, 0.52))))
    assert 0.04 < served.high - served.low <= 0.185


def test_a_side_ventures_past_the_tried_range_only_where_it_is_not_known_to_be_worse():
    (served,) = resize(program(period([[-0.02, 0.02]], se=0.003)))
    assert 0.3 <= served.low < 0.5
    assert 0.7 < served.high < 1


@either
@pytest.mark.parametrize("movable", [True, False])
@pytest.mark.parametrize("direction", [1, -1])
def test_no_side_is_expected_to_pass_a_limit(policy, movable, direction):
    """The high side gains, but costs twice the limit. A resumed station is not movable."""
    reading = period([[[-0.02, 0.02], [-0.3 * direction, 0.3 * direction]]])
    inputs = with_station(program(reading, guardrails=(Guardrail(1, direction, 0.15),)), movable=movable)
    for low, _, high in (policy(inputs).moves[0].served, *resize(inputs)):
        assert low < high <= 0.605


def test_an_integer_gives_up_a_side_that_one_unit_takes_past_the_limit():
    reading = period([[[-0.02, 0.02], [-0.3, 0.3]]], values=(2, 3, 4))
    inputs = program(reading, space=Space(1, 5, integer=True), guardrails=(Guardrail(1, +1, 0.15),))
    assert adaptive(inputs).moves[0].served[1:] == (3, 3)


@either
def test_sides_that_were_stopped_before_any_reading_are_halved(policy):
    reading = period([np.full((2, 2), np.nan), np.zeros((2, 2))])
    assert policy(program(reading, guardrails=(Guardrail(1, +1, 0.15),))).moves[0].served == (0.4, 0.5, 0.6)


@either
def test_halved_sides_follow_a_value_that_is_set_by_hand(policy):
    inputs = program(period([np.full((2, 2), np.nan), np.zeros((2, 2))]), guardrails=(Guardrail(1, +1, 0.15),))
    by_hand = with_station(inputs, served=Served(0.6, 0.8, 1.0), movable=False)
    assert policy(by_hand).moves[0].served == (0.7, 0.8, 0.9)


@either
def test_steps_do_not_grow_while_a_guardrail_has_no_reading(policy):
    reading = period([[[0, 0], [np.nan, np.nan]]], values=(0.45, 0.5, 0.55))
    low, _, high = policy(program(reading, guardrails=(Guardrail(1, +1, 0.02),))).moves[0].served
    assert 0.45 <= low < 0.5 < high <= 0.55


def test_a_harmless_gain_is_kept_when_another_value_puts_the_limit_out_of_reach():
    reading = period([[[0, 0], [-0.03, 0.03]], [[-0.03, 0.0], [0, 0]]])
    inputs = program(reading, guardrails=(Guardrail(1, +1, 0.02),))
    inputs = with_station(inputs, served=Served(1, 1, 1), movable=False)
    fixed, harmless = inputs.stations
    proposal = adaptive(replace(inputs, stations=(fixed, replace(harmless, start=0.3))))
    assert currents(proposal)[1] >= 0.5


def test_a_long_shot_waits_for_a_second_period_and_says_what_it_is():
    effects = [[-0.004, 0.003], [0.003, -0.004], [-0.0005, 0.0004], *[[0, 0]] * 3]
    once = adaptive(program(period(effects, se=0.001 / 2**0.5))).moves[2]
    twice = adaptive(program(period(effects, age=42.0), period(effects))).moves[2]
    assert once.served.current == 0.5
    assert twice.served.current > 0.5
    assert 0.2 < twice.probability_of_gain <= 0.5
    assert "does nothing" in twice.reason


def test_an_integer_stops_serving_neighbours_that_are_known_to_be_worse():
    evidence = period([[-0.03, -0.03], [0, 0]], values=Served(2, 3, 4))
    peak, flat = adaptive(program(evidence, space=Space(1, 5, integer=True))).moves
    assert (peak.served, peak.step_cost) == ((3, 3, 3), 0)
    assert flat.served.low < 3 < flat.served.high


def test_age_widens_a_return_without_shrinking_it_and_it_follows_a_reversal():
    """A move of +0.2 was measured at +2% a year ago. Narrow steps since then say nothing, or show a reversal."""
    first, narrow, wide = period([[-0.02, 0.02]], age=372.0), Served(0.69, 0.7, 0.71), Served(0.5, 0.7, 0.9)
    quiet = Posterior(program(first, period([[-0.001, 0.001]], values=narrow))).change([0.5], [0.7])
    assert quiet.mean == pytest.approx(0.02, abs=0.002)
    assert quiet.sd > Posterior(program(replace(first, age=12.0))).change([0.5], [0.7]).sd
    turned = Posterior(program(first, period([[0.02, -0.03]], values=wide)))
    assert turned.change([0.5], [0.7]).upper < 0


@pytest.mark.parametrize("speed", [-0.02, 0.02])
def test_a_sliding_peak_is_found_where_it_is_today(speed):
    """Most readings are from when the peak was on the other side of the current value."""
    ages = np.arange(9, -1, -1)
    heights = -0.5 * (np.array(MIDDLE) - (0.5 + speed * (4 - ages[:, None]))) ** 2
    history = [period([row[::2] - row[1]], age=30.0 * age) for row, age in zip(heights, ages, strict=True)]
    assert adaptive(program(*history)).moves[0].served.current == pytest.approx(0.5 + 4 * speed, abs=0.035)


def test_a_guardrail_binds_on_a_widened_interval():
    inputs = program(period([[[-0.02, 0.02], [-0.01, 0.01]]]), guardrails=(Guardrail(1, +1, 0.05),))
    posterior = Posterior(inputs)
    (total,) = check_guardrails(posterior, [0.7])
    band = posterior.effects(0, [0.7], inputs.current_positions, 1)
    assert total.total.mean == pytest.approx(0.01, abs=0.001)
    assert total.bound - total.total.mean == pytest.approx(1.4 * (band.upper - band.mean)[0], rel=0.01)
