"""Each arm's estimate beside its benchmark statistics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.shrinkage.joint import shrink_jointly
from analysis.shrinkage.mixture_prior import ShrunkEstimates
from analysis.shrinkage.reference_classes import benchmark
from tuner.abtests.arm_table import ArmTable, panel_of
from tuner.abtests.criteria import listed
from tuner.abtests.models import ClassBy, JudgedArm, JudgedTests
from tuner.abtests.noise import Pairs, noise_of
from tuner.abtests.sample_ratio import sample_ratio_notes
from tuner.errors import NotFound, TooLarge
from tuner.tabular.spec import quote

MOST_METRICS = 100
MOST_COVARIANCES = 20_000_000  # arms × metrics², which joint shrinkage holds in memory


def judge(
    frame: pd.DataFrame, by: ClassBy = "group", stated: Sequence[str] = (), measured: Pairs | None = None
) -> JudgedTests:
    """Newest tests first. An arm's class is the arms that share its label in the column `by`, or else all arms."""
    metrics = sorted(frame["metric"].unique().tolist())
    if not metrics:
        return JudgedTests(scale="own", metrics=[], notes=[], total=0, arms=[])
    if len(metrics) > MOST_METRICS:
        raise TooLarge(f"The tests have {len(metrics):,} metrics, over the limit of {MOST_METRICS}. Leave some out.")
    newest_first = frame.sort_values(["date", "test", "arm"], ascending=[False, True, True])
    panel = panel_of(newest_first, metrics, relative=True)
    if panel.own.size * len(metrics) > MOST_COVARIANCES:
        joint, notes = None, ["There are too many arms and metrics to shrink jointly. Leave out some metrics."]
    else:
        noise, se = noise_of(panel.raw, metrics, metrics, stated, measured or {}), panel.raw.se
        covariance, notes = se[:, :, None] * noise.correlation * se[:, None, :], noise.notes
        joint = shrink_jointly(panel.raw.estimate, covariance) if len(metrics) > 1 else None
    labels: Any = panel.arms[["test", "arm", "program", "group", "date", "launched"]].astype(object)
    labels = labels.where(labels.notna() & (labels != ""), None).to_dict("records")
    groups = [None if by == "none" else label[by] for label in labels]
    by_metric = [_figures(panel, column, groups, joint) for column in range(len(metrics))]
    arms = [
        JudgedArm.model_validate(label | figures | {"metric": metric})
        for label, *own in zip(labels, *by_metric, strict=True)
        for metric, figures in zip(metrics, own, strict=True)
        if figures
    ]
    notes = [*sample_ratio_notes(frame), *notes]
    return JudgedTests(scale=panel.scale, metrics=metrics, notes=notes, total=len(arms), arms=arms)


def narrowed(found: JudgedTests, test: str | None, metric: str | None) -> JudgedTests:
    """Some of the rows. Their classes stay whole."""
    if metric and metric not in found.metrics:
        raise NotFound(f"The tests have no metric {quote(metric)}. They have {listed(found.metrics) or 'none'}.")
    arms = [arm for arm in found.arms if not test or arm.test == test]
    if test and not arms:
        raise NotFound(f"There is no test {quote(test)}. Check the name.")
    arms = [arm for arm in arms if not metric or arm.metric == metric]
    return found.model_copy(update={"arms": arms, "total": len(arms)})


def _figures(
    panel: ArmTable, column: int, groups: list[str | None], joint: ShrunkEstimates | None
) -> list[dict[str, Any] | None]:
    """For each arm, the numbers of its row on one metric."""
    raw = panel.raw[:, column]
    found = benchmark(raw, groups)
    effects = np.c_[raw.estimate, raw.se, found.shrunk.mean, found.shrunk.lower, found.shrunk.upper].tolist()
    plain = {
        "reference_size": found.size.tolist(),
        "reference_mean": found.centre.tolist(),
        "q_value": found.q_value.tolist(),
        "share_significant": found.share_significant.tolist(),
        "kept": found.kept.tolist(),
    }
    return [
        {name: values[arm] for name, values in plain.items()}
        | {
            "effect": {"estimate": estimate, "se": se, "shrunk": shrunk, "interval": ends},
            "reference_group": groups[arm] if found.grouped[arm] else None,
            "joint": joint
            and {"estimate": joint.mean[arm, column], "interval": (joint.lower[arm, column], joint.upper[arm, column])},
        }
        if found.size[arm]
        else None
        for arm, (estimate, se, shrunk, *ends) in enumerate(effects)
    ]
