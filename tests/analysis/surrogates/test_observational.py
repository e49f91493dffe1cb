import numpy as np
import pytest

from analysis.surrogates import observational


def panel(temperament, units=3000, spans=8):
    """γ is 0.2 and β is 0.5."""
    rng = np.random.default_rng(0)
    lasting = rng.normal(0, temperament, (units, 1))
    engagement, activity = lasting + rng.normal(size=(units, spans)), lasting + rng.normal(size=(units, spans))
    for span in range(1, spans):
        activity[:, span] += 0.2 * engagement[:, span - 1] + 0.5 * activity[:, span - 1]
    return activity, engagement


def test_without_confounding_the_cumulative_effect_is_recovered():
    fit = observational.controlled(*panel(0.0), [])
    assert (fit.effect.estimate, fit.persistence.estimate) == pytest.approx((0.2, 0.5), abs=0.02)
    assert fit.cumulative.interval[0] < 0.4 < fit.cumulative.interval[1] < 0.46


def test_controls_remove_much_of_temperament_and_the_variance_shows_it():
    activity, engagement = panel(1.0)
    assert observational.unadjusted(activity, engagement).effect.estimate > 1
    assert observational.with_history(activity, engagement, []).effect.estimate < 0.4
    assert observational.share_between_units(engagement) == pytest.approx(0.5, abs=0.03)


def test_repeating_each_units_rows_adds_no_precision():
    activity, engagement = (np.pad(one[:, :2], ((0, 0), (0, 1)), constant_values=np.nan) for one in panel(1.0))
    once, often = (observational.unadjusted(np.tile(activity, n), np.tile(engagement, n)) for n in (1, 5))
    assert often.rows == 5 * once.rows
    assert often.effect.interval == pytest.approx(once.effect.interval, rel=1e-3)


def test_constant_activity_or_few_units_give_nothing():
    activity, engagement = panel(0.0)
    assert observational.controlled(0 * activity + 7, engagement, []) is None
    assert observational.controlled(activity[:20], engagement[:20], []) is None
