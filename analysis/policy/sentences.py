"""One plain sentence for each move or hold."""

from analysis.policy.guardrails import GuardrailTotal
from analysis.policy.situation import Situation

FIXED = "Hold at {:g}: this parameter is not being tuned."
UNGUARDED = "Hold at {:g}: the guardrail on {} has no reading for this parameter, so a move cannot be checked."
UNMEASURED = "Hold at {:g}: there is no reading yet."


def percent(fraction: float) -> str:
    """Two significant digits, however small the effect.

    >>> percent(0.01234), percent(-0.0000512), percent(1.5)
    ('1.2%', '0.0051%', '150%')
    """
    return f"{float(f'{abs(fraction) * 100:.2g}'):f}".rstrip("0").rstrip(".") + "%"


def action(old: float, new: float) -> str:
    if new == old:
        return f"Hold at {old:g}"
    return f"{'Raise' if new > old else 'Lower'} from {old:g} to {new:g}"


def moved(old: float, new: float, gain: float, probability: float) -> str:
    chance = min(max(probability, 0.01), 0.99)
    return f"{action(old, new)}: the expected gain is {percent(gain)}, and the chance that it helps is {chance:.0%}."


def held(value: float, inert: float, importance: float) -> str:
    if inert > 0.5:
        return f"Hold at {value:g}: no effect has shown, and the chance that it has none is {min(inert, 0.99):.0%}."
    return (
        f"Hold at {value:g}: no value tried so far promises a worthwhile gain, "
        f"and nearby values change the objective by up to about {percent(importance)}."
    )


def limited(situation: Situation, old: float, new: float, wanted: float, total: GuardrailTotal) -> str:
    guardrail = total.guardrail
    noise = guardrail.direction * total.total.mean <= guardrail.limit
    return (
        f"{action(old, new)}: {wanted:g} looks better for the objective, but the total "
        f"{'rise' if guardrail.direction > 0 else 'drop'} in {situation.metrics[guardrail.metric]} could then "
        f"reach {percent(total.bound)}, past its limit of {percent(guardrail.limit)}"
        f"{' (only noise blocks this: the best estimate is within the limit)' if noise else ''}."
    )


def side_won(old: float, new: float, effect: float, margin: float) -> str:
    return f"{action(old, new)}: that bucket did {percent(effect)} better, give or take {percent(margin)}."


def no_side_won(value: float, widened: bool) -> str:
    if widened:
        return f"Hold at {value:g} and widen the steps: neither side differed significantly."
    return f"Hold at {value:g}: neither side did significantly better."
