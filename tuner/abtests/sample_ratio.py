"""Tests whose arms differ in size by more than chance allows."""

import pandas as pd
from scipy.special import chdtrc

from tuner.abtests.table import READING, TEST
from tuner.tabular.spec import quote

ALPHA = 0.001  # the chance of naming any test in a table of sound ones
MOST_NAMED = 10


def sample_ratio_notes(frame: pd.DataFrame) -> list[str]:
    """A χ² test against the nearest split in whole multiples of the smallest arm, such as 1:1 or 9:1.

    Each test is judged on its metric with the most units, since others may count only those who did something.
    """
    rows = frame[[*READING, "units", "control_units"]].dropna().astype({"units": float, "control_units": float})
    controls = rows.drop_duplicates(READING)
    arms = pd.concat([controls.assign(units=controls["control_units"]), rows], ignore_index=True)
    arms["reading"] = arms.groupby(READING, sort=False).ngroup()
    units = arms["units"].groupby(arms["reading"])
    multiple = (arms["units"] / units.transform("min")).round()
    expected = units.transform("sum") * multiple / multiple.groupby(arms["reading"]).transform("sum")
    chi_square = ((arms["units"] - expected) ** 2 / expected).groupby(arms["reading"]).sum()
    readings = controls.reset_index(drop=True).assign(total=units.sum(), p=chdtrc(units.size() - 1, chi_square))
    tests = readings.sort_values("total", ascending=False, kind="stable").drop_duplicates(TEST)
    uneven = tests[tests["p"] * len(tests) < ALPHA].sort_values(["p", "test"])
    if uneven.empty:
        return []
    named = [
        f"{quote(test)} ({' : '.join(f'{count:,.0f}' for count in units.get_group(reading))} units)"
        for reading, test in uneven["test"][:MOST_NAMED].items()
    ]
    others = f" and {len(uneven) - MOST_NAMED:,} more" * (len(uneven) > MOST_NAMED)
    return [
        f"Sample ratio mismatch in {', '.join(named)}{others}. Unless that split was planned, units were lost and "
        "the effects cannot be trusted. Correct or remove such a test."
    ]
