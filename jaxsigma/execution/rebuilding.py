"""Recovering the variants behind stored results, with the settings and the code that they had."""

import functools
import json
import re
from collections.abc import Callable

from jaxsigma.config.specification import Specification, Table
from jaxsigma.config.variant import Variant
from jaxsigma.errors import InputError
from jaxsigma.execution.blocks import get_environment_info
from jaxsigma.execution.plan import Plan
from jaxsigma.results import Results
from jaxsigma.storage.comparability import describe_differences, flatten_settings, get_fingerprint
from jaxsigma.storage.provenance import read_experiments

#: Format 2 has a digest after the name of a function or module.
_CODE_DIGEST = re.compile(r'(?<=\S) [0-9a-f]{8}(?=>")')


def rebuild_variants(
    results: Results,
    indices: list[int],
    given: Specification | None,
    create_experiment: Callable[..., Specification],
    trusts_callbacks: bool = False,
) -> tuple[Specification, list[Variant]]:
    """Return an experiment behind `results`, or else `given`, and its variants at `indices`.

    A callback's code cannot be compared, so it counts as changed unless `trusts_callbacks`.

    Raises:
        InputError: If a variant cannot be rebuilt, or its settings or its code have changed.
    """
    stored_experiments, experiment_indices = read_experiments(results.dataset)

    @functools.cache
    def rebuild_experiment(index: int) -> tuple[Specification, dict[str, Variant]]:
        advice = "Import your own classes, or pass the original Experiment as `experiment`"
        try:
            experiment = given or create_experiment(**stored_experiments[index])
        except (InputError, TypeError) as error:
            raise InputError(f"the experiment cannot be rebuilt: {error}. {advice}") from None
        if given is not None:
            _compare(
                "the experiment",
                *map(_select_run_settings, (stored_experiments[index], given.as_data())),
            )
        return experiment, {variant.label: variant for variant in experiment.variants}

    variants = []
    for index in indices:
        experiment, by_label = rebuild_experiment(int(experiment_indices[index]))
        if (variant := by_label.get(label := results.labels[index])) is None:
            raise InputError(f"the experiment has no variant {label!r}")
        stored = json.loads(_CODE_DIGEST.sub("", results.dataset.settings.values[index]))
        _compare(label, stored, json.loads(json.dumps(variant.describe_settings(experiment))))
        variants.append(variant)
    environment = get_environment_info()
    fingerprints = [get_fingerprint(results.dataset, index, environment) for index in indices]
    if any(fingerprints):
        pairs = zip(fingerprints, Plan(experiment, "xla", variants).fingerprints, strict=True)
        for variant, (old, new) in zip(variants, pairs, strict=True):
            if trusts_callbacks:
                old, new = old and old.partition("+")[0], new.partition("+")[0]
            if old and old != new:
                cause = (
                    "calls back into Python, so it may have"
                    if "+" in new
                    else "or a value that it reads has"
                )
                raise InputError(
                    f"{variant.label}: the code of one of your components {cause} changed since"
                    " these results were stored: restore it, or run the experiment again"
                )
    return experiment, variants


def _select_run_settings(experiment: Table) -> Table:
    """Return what a run's scores depend on, apart from its variant and its seed."""
    unit = "steps" if experiment.get("episodes") is None else "episodes"
    record = experiment.get("record", [])
    tables = [m for m in (record if isinstance(record, list) else [record]) if isinstance(m, dict)]
    return {
        "the budget": f"{experiment[unit]:.0f} {unit}",
        "record": {str(table.get("name")): table for table in tables},
        "record_every": experiment.get("record_every"),
    } | {key: experiment[key] for key in ("error_weighting", "precision") if key in experiment}


def _compare(subject: str, stored: Table, rebuilt: Table) -> None:
    if differences := describe_differences(*map(flatten_settings, (stored, rebuilt))):
        raise InputError(f"{subject}: as stored and as rebuilt, {'; '.join(differences)}")
