"""Replacing the rules of a map that the trajectory refutes."""

from collections.abc import Sequence

import numpy as np

from pglc.explore.forecast import OVERLAP_NORM, Array
from pglc.explore.goal import Goal
from pglc.explore.problem import Metric, ResourceMap
from pglc.explore.study import Trial

_FEWEST_TRIALS, _TRIALS_PER_PARAMETER = 6, 3
_RIDGE = 0.02
_LEAST_POWER = 0.2
# A rule is refuted when a fitted one leaves this many times less of the variation unexplained.
_REFUTED = 5


def refitted(goal: Goal, resource_map: ResourceMap, trials: Sequence[Trial]) -> ResourceMap:
    """The forecast corrects small errors in a map. This corrects what the map says a resource depends on."""
    if len(trials) < _FEWEST_TRIALS:
        return resource_map
    names = goal.space.names
    logs = np.log([[trial.params[name] for name in names] for trial in trials])
    logs -= logs.mean(axis=0)
    solver = np.linalg.solve(logs.T @ logs + _RIDGE * np.eye(len(names)), logs.T)
    corrected = dict(resource_map)
    for resource, rule in resource_map.items():
        metric = max(goal.problem.metrics, key=lambda each: _share(trials[0], each, resource))
        costs = np.array([_cost_alone(trial, metric, resource) for trial in trials])
        if not costs.all():
            continue
        observed = np.log(costs) - np.log(costs).mean()
        given = np.array([rule.get(name, 0.0) for name in names])
        fitted: Array = (solver @ observed).round(1)
        fitted[np.abs(fitted) < _LEAST_POWER] = 0
        old, new = (np.square(observed - logs @ powers).mean() for powers in (given, fitted))
        # An overlapping cost is only inferred from its share, so its rule gets the benefit of the doubt.
        doubtful = old < np.square(observed).mean() or len(trials) < _TRIALS_PER_PARAMETER * len(names)
        kept = rule and resource in metric.overlapping and doubtful
        if old > _REFUTED * new + 1e-4 and not kept:
            corrected[resource] = {
                name: power for name, power in zip(names, fitted.tolist(), strict=True) if power
            }
    return corrected


def _share(trial: Trial, metric: Metric, resource: str) -> float:
    estimate = trial.metrics[metric.name]
    return estimate.breakdown.get(resource, 0.0) / estimate.value


def _cost_alone(trial: Trial, metric: Metric, resource: str) -> float:
    """What the resource would cost if no other hid it."""
    parts = trial.metrics[metric.name].breakdown
    part = parts.get(resource, 0.0)
    if resource not in metric.overlapping or not part:
        return part
    whole = sum(parts.get(other, 0.0) for other in metric.overlapping)
    return float(whole * (part / whole) ** (1 / OVERLAP_NORM))
