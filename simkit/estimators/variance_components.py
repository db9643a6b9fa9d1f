"""How much of the scores' variance comes from clusters, a crossed factor, prompts and generations.

The model is the random-effects ANOVA. Prompt i of cluster g, under the crossed value k, has the mean score

    μ + cluster_g + crossed_k + interaction_gk + prompt_i + prompt_by_crossed_ik + generations' noise,

whose terms are uncorrelated and have mean 0. Their variances are estimated by Henderson's first method: each
grouping's sum of squares is set equal to its expectation. That is unbiased with missing cells and unequal
counts, as long as which cells are missing does not depend on the scores. In a balanced design it gives the
textbook's estimates from mean squares.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.errors import InputError
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target

Source = Literal["clusters", "crossed", "interaction", "prompts", "prompts_by_crossed", "generations"]
"""A term of the model. "interaction" is that of the clusters with the crossed factor."""

_REDRAWN: dict[Target, set[Source]] = {
    "new_clusters": {"clusters", "crossed", "interaction", "prompts", "prompts_by_crossed", "generations"},
    "new_prompts": {"prompts", "prompts_by_crossed", "generations"},
    "these_prompts": {"generations"},
}


@dataclass(frozen=True)
class Component:
    """The variance from one source, or from several that the design cannot tell apart."""

    sources: tuple[Source, ...]
    """Several if they are confounded, as interaction and generations are with one generation in a cell."""
    variance: float
    """The unbiased estimate, which may be negative. It is NaN if the design says nothing of it, as with one
    cluster. For generations alone it is that of one generation; in a sum they count as a cell's mean."""
    of_mean: float
    """What it adds to the variance of the mean score: `variance` over the effective number of draws."""
    df: int
    """The degrees of freedom of its line in the ANOVA table."""


@dataclass(frozen=True)
class VarianceComponents:
    """The components that a design has, in the order of `Source`.

    Where every cluster is one prompt, "clusters" and "interaction" stand for the prompts too.
    """

    components: tuple[Component, ...]

    def __getitem__(self, source: Source) -> Component:
        """Return the component that holds this source, or raise KeyError if the design has none."""
        return {each: component for component in self.components for each in component.sources}[source]

    def __contains__(self, source: Source) -> bool:
        return any(source in component.sources for component in self.components)

    def shares(self, target: Target = "new_clusters") -> Floats:
        """Compute each component's share of the mean's variance, counting a negative estimate as 0.

        A component counts if the target draws any of its sources again. The shares are NaN if one that
        counts is unknown, or if all are 0.
        """
        redrawn = _REDRAWN[target]
        if "prompts" in redrawn and "prompts" not in self:
            redrawn = redrawn | {"clusters", "interaction"}
        parts = np.maximum([each.of_mean if redrawn & {*each.sources} else 0 for each in self.components], 0)
        return ratio(parts, parts.sum(), np.nan)


def variance_components(
    data: Outcomes, average: Average = "micro", *, less: Outcomes | None = None
) -> VarianceComponents:
    """Split the variance of one model's scores on one benchmark, or of its scores less another model's.

    `data` has no leading axes; for a suite, pass each of `by_benchmark`. With `less`, the prompts that both
    models have count, and the generations' variance is the sum of the two models' own. Gold labels are not
    used. `average` sets the weights of the mean, and so changes `of_mean` alone.

    Without a crossed factor, "clusters", "prompts" and "generations" estimate what `planning.variances` calls
    `cluster`, `prompt` and `generation`. These are not shrunk, nor kept above 0, as a plan's should be.
    """
    models = _on_shared_prompts([data] if less is None else [data, less])
    values = models[0].scores - (models[1].scores if models[1:] else 0)
    weights, groupings = models[0].weights(average), _groupings(models[0])
    generations = [_generation_variances(each) for each in models]
    noise, last = np.zeros(len(values)), []
    if np.isnan(generations).any():
        finest = max(groupings, key=lambda sources: groupings[sources].max())
        groupings = {(*s, "generations") if s == finest else s: codes for s, codes in groupings.items()}
    else:
        noise = np.sum([own / each.trials for own, each in zip(generations, models, strict=True)], axis=0)
        variance, df = np.mean(generations, axis=-1).sum(), sum(int((m.trials - 1).sum()) for m in models)
        last.append(Component(("generations",), float(variance), float(dot(weights**2, noise)), df))
    variances, dfs = _henderson(values, noise, list(groupings.values()))
    components = [
        Component(sources, float(variance), float(variance * np.sum(np.bincount(codes, weights) ** 2)), df)
        for (sources, codes), variance, df in zip(groupings.items(), variances, dfs, strict=True)
    ]
    return VarianceComponents((*components, *last))


def _on_shared_prompts(models: list[Outcomes]) -> list[Outcomes]:
    """Keep the prompts that every model has, or refuse outcomes that are not those of one benchmark."""
    if any(len(each.shape) > 1 or len(each.by_benchmark) > 1 for each in models):
        raise InputError("variance components are for one model on one benchmark: pass each in turn")
    shared = np.logical_and.reduce([each.trials > 0 for each in models])
    return [each.by_benchmark[0].take(shared) for each in models]


def _groupings(data: Outcomes) -> dict[tuple[Source, ...], Array]:
    """Map the sources above the generations to each cell's level, joining those with the same levels."""
    clusters, cells = _joint(data.clusters), np.arange(data.shape[-1])
    prompts = cells if data.prompts is None else _joint(clusters, data.prompts)
    several_prompts = prompts.max() > clusters.max()
    levels: dict[Source, Array] = {"clusters": clusters}
    if data.crossed is not None:
        levels |= {"crossed": _joint(data.crossed), "interaction": _joint(clusters, data.crossed)}
    if several_prompts:
        levels["prompts"] = prompts
    if data.crossed is not None and (several_prompts or levels["interaction"].max() < cells.max()):
        levels["prompts_by_crossed"] = cells
    return {
        tuple(other for other in levels if _nested(own, levels[other]) and _nested(levels[other], own)): own
        for own in levels.values()
    }


def _joint(first: Array, second: Array | int = 0) -> Array:
    """Number from 0 the pairs of levels that occur."""
    return np.unique(first * (np.max(second) + 1) + second, return_inverse=True)[1]


def _nested(inner: Array, outer: Array) -> bool:
    """Say whether each level of `inner` lies within one level of `outer`."""
    outer_of_level = np.zeros(inner.max() + 1, dtype=np.intp)
    outer_of_level[inner] = outer
    return np.array_equal(outer_of_level[inner], outer)


def pass_fail_variances(data: Outcomes) -> Floats | None:
    """Return each cell's variance if its generations all scored a bound, or None if the sums rule it out."""
    low, high = data.bounds
    if np.isinf(high - low) or ((data.successes - low * data.trials) % (high - low)).any():
        return None
    return ratio((data.scores - low) * (high - data.scores) * data.trials, data.trials - 1)


def _generation_variances(data: Outcomes) -> Floats:
    """Estimate the variance between each cell's generations, or give NaN unless most cells show theirs.

    A cell that does not show its own gets the mean of the others'. Where no variances were kept, sums that
    passes and failures alone could give are taken to be such.
    """
    repeated, variances = data.trials > 1, data.variances
    if variances is None or np.isnan(variances[repeated]).all():
        variances = pass_fail_variances(data)
    if variances is None:
        return np.full(data.shape, np.nan)
    known = repeated & ~np.isnan(variances)
    if known.mean() <= 1 / 2:  # a judgement: a few repeated cells cannot speak for all the rest
        return np.full(data.shape, np.nan)
    return np.where(known, variances, variances[known].mean())


def _henderson(values: Floats, noise: Floats, groupings: list[Array]) -> tuple[Floats, list[int]]:
    """Solve for each grouping's variance, given each cell's noise, and count its degrees of freedom.

    With n_j cells in group j, of which n_jl have level l of factor f, T = Σ_j (group total)²/n_j has

        E[T] = Nμ² + Σ_f σ²_f·Σ_j Σ_l n_jl²/n_j + Σ_j (the group's summed noise)/n_j.

    Taking away the same for one group of all N cells removes μ.
    """
    centred = values - values.mean()

    def equation(groups: Array) -> Floats:
        """Return the coefficient of each variance in E[T], followed by T less the noise's part."""
        sizes = np.bincount(groups)
        pairs = (_joint(groups, levels) for levels in groupings)
        coefficients = [np.sum(np.bincount(each)[each] / sizes[groups]) for each in pairs]
        squares = np.bincount(groups, centred) ** 2 - np.bincount(groups, noise)
        return np.array([*coefficients, np.sum(squares / sizes)])

    system = np.array([equation(groups) for groups in groupings]) - equation(np.zeros(len(values), dtype=int))
    inverse = np.linalg.pinv(system[:, :-1], 1e-12)  # a smaller singular value is rounding error
    identified = np.isclose(np.diag(inverse @ system[:, :-1]), 1)
    dfs: dict[int, int] = {}
    for own in sorted(range(len(groupings)), key=lambda index: groupings[index].max()):
        coarser = sum(df for other, df in dfs.items() if _nested(groupings[own], groupings[other]))
        dfs[own] = max(int(groupings[own].max()) - coarser, 0)
    return np.where(identified, inverse @ system[:, -1], np.nan), [dfs[own] for own in sorted(dfs)]
