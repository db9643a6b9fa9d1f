"""The three variances that decide what a design can show (Miller 2024)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.outcomes import Outcomes
from simkit.core.summary import ClusterSummary, Weighted
from simkit.core.targets import Average, Target
from simkit.estimators.classical.clustered import cr2_df, cr2_variance
from simkit.estimators.components import BetweenClusters, overall_variance

_SKEW_SD = 0.7
"""The SD of the normal prior that pulls a small pilot's skewness towards 0. A judgement."""
_MOST_SKEW = 2
"""The largest skewness, of either sign, that is taken from a pilot. A judgement."""
CAUTION = 0.9
"""The level of the upper confidence limits on a pilot's variances. A judgement."""


@dataclass(frozen=True)
class Variances:
    """The variance components of one model's score, or of the difference between two models' scores.

    For a difference, `generation` is the sum of the two models' own.
    """

    cluster: float
    prompt: float
    generation: float
    skew: float = 0.0
    """The skewness of the clusters' true values. With few clusters it moves the power of a t-test."""
    slope: float = 0.0
    """The relative rise in the variance within a cluster, per unit of its true value. It moves power too."""
    level: float = 0.5
    """For a difference, the score p at which 2p(1 - p) is the most that the two models' scores could vary."""
    unused: float = 0.0
    """The share of that which their single generations do not vary, as grades do not."""

    def of_prompt(self, generations: Array | int) -> Floats:
        """Return the variance, within its cluster, of one prompt's mean over this many generations."""
        return np.asarray(self.prompt + self.generation / generations)

    def dispersion(self, generations: int) -> float:
        """Return the variance of two models' means of this many generations, as a share of the most."""
        averaged_away = self.generation * (1 - 1 / generations)
        return max(1 - self.unused - float(ratio(averaged_away, 2 * self.level * (1 - self.level))), 0)

    def under(self, target: Target) -> "Variances":
        """Return the components with 0 for those that the target holds fixed."""
        cluster = self.cluster if target == "new_clusters" else 0.0
        return replace(self, cluster=cluster, prompt=0.0 if target == "these_prompts" else self.prompt)


@dataclass(frozen=True)
class Unevenness:
    """The precision that is lost to a pilot's unequal cluster sizes, against equal clusters of their mean."""

    between: float = 1.0
    """The factor on the variance from clusters."""
    within: float = 1.0
    """The factor on the variance from prompts and generations."""
    freedom: float = 1.0
    """The share of the test's degrees of freedom that is left."""
    sizes: tuple[int, ...] = ()
    average: Average = "micro"


@dataclass(frozen=True)
class Pilot:
    """The variance components and the design of a pilot benchmark."""

    variances: Variances
    """`cluster` and `prompt` are posterior means, since a search would exploit a variance of 0."""
    cautious: Variances
    """The same, with the cluster and prompt components at their upper confidence limits."""
    summary: ClusterSummary
    generations: int
    binary: bool
    separable: bool
    """Whether generations can be told from prompts: that takes several, each scored 0 or 1. If not, both
    are in `variances.prompt`."""

    @classmethod
    def of(cls, models: list[Outcomes], binary: bool, average: Average = "micro") -> "Pilot":
        """Estimate the components for one model, or for the first of two models less the second.

        The outcomes have no absent prompt or empty cluster. `binary` says that every generation is 0 or 1.
        The variance between clusters is at least what the clusters that weigh most in the `average` show.
        """
        values, layout = models[0].scores - (models[1].scores if models[1:] else 0), models[0].layout
        summary = ClusterSummary(values, np.ones(len(values), dtype=bool), layout)
        clusters, prompts = int(summary.clusters), float(summary.prompts)
        total = float(overall_variance(summary))
        within = summary.within.sum() / (prompts - clusters) if prompts > clusters else total
        between = cluster = upper_cluster = 0.0
        ceiling = 1.0 if models[1:] else float(values.mean() * (1 - values.mean()))
        if 1 < clusters < prompts:
            fitted = BetweenClusters.of(summary, np.array(within), np.array(summary.means.var()))
            between = float(fitted.variance)
            within = within if between > 0 else total
            noise = within * np.mean(1 / summary.sizes)
            cluster, upper_cluster = mean_and_limit(
                max(between, _weighted_between(Weighted(summary, average), within)), noise, clusters - 1
            )
        separable = binary and all(np.mean(each.trials > 1) > 0.5 for each in models)
        noises = [_generation_variance(each) if separable else 0.0 for each in models]
        noise = sum(own * np.mean(1 / each.trials) for own, each in zip(noises, models, strict=True))
        if noise:
            prompt, upper_prompt = mean_and_limit(within - noise, noise, (prompts - clusters) or prompts - 1)
        else:
            prompt, upper_prompt = within, within * upper_limit_factor(values)
        shape = _asymmetry(values, summary, between, within)
        variances = Variances(min(cluster, ceiling), float(prompt), sum(noises), *shape)
        if models[1:]:
            variances = replace(variances, **_level_of_scores(models, sum(noises) - noise))
        # Together the components cannot exceed the largest variance that such scores can have. The room is
        # taken from that of generations, which is the cheapest to average away.
        room = max(ceiling - upper_cluster, prompt + sum(noises))
        upper_prompt = float(min(upper_prompt, room))
        cautious = replace(
            variances,
            cluster=min(upper_cluster, ceiling),
            prompt=upper_prompt,
            generation=min(sum(noises), room - upper_prompt),
        )
        generations = round(1 / np.mean([1 / each.trials for each in models]))
        return cls(variances, cautious, summary, generations, binary, separable)

    @property
    def clusters(self) -> int:
        """The number of clusters."""
        return int(self.summary.clusters)

    @property
    def prompts(self) -> int:
        """The mean number of prompts in a cluster, rounded."""
        return round(float(self.summary.sizes.mean()))

    def unevenness(self, average: Average) -> Unevenness:
        """Measure what the pilot's unequal cluster sizes cost this average in variance and in df."""
        scores, sizes = Weighted(self.summary, average), self.summary.sizes
        squares = self.clusters * scores.shares**2
        freedom = float(cr2_df(scores)) / (self.clusters - 1) if self.clusters > 1 else 1.0
        within = float(self.prompts * (squares / sizes).sum())
        return Unevenness(float(squares.sum()), within, freedom, tuple(map(int, sizes)), average)


def mean_and_limit(estimate: float, noise: float, df: float) -> tuple[float, float]:
    """Return the posterior mean and upper limit of a variance component, estimated as a mean square - noise.

    The mean is that of a normal likelihood cut off at 0. The limit is the chi-squared one, at level CAUTION.
    """
    square = max(estimate, 0) + noise
    error = max(square * (2 / df) ** 0.5, 1e-15)
    mean = estimate + error * (2 / np.pi) ** 0.5 / special.erfcx(-estimate / error / 2**0.5)
    return float(mean), float(max(square * df / special.chdtri(df, CAUTION) - noise, mean))


def upper_limit_factor(values: Floats) -> float:
    """Return the upper confidence limit on the values' variance, as a multiple of that variance.

    The degrees of freedom come from the kurtosis, so that for rare disagreements this is the Poisson limit on
    their count.
    """
    squares = (values - values.mean()) ** 2
    if squares.var() < 1e-15:
        return 1.0
    df = 2 * len(values) * squares.mean() ** 2 / squares.var()
    return float(special.chdtri(df + 2, 1 - CAUTION) / df)


def _weighted_between(scores: Weighted, within: float) -> float:
    """Solve cr2's variance, Σh²·(τ² + within/n) for clusters with the shares h, for τ².

    A random-effects estimate weights large clusters nearly as small ones. On MMLU-Pro's sources the large
    ones differ more, and it is they that move the micro average.
    """
    squares = scores.shares**2
    return float((cr2_variance(scores) - within * np.sum(squares / scores.summary.sizes)) / squares.sum())


def _asymmetry(values: Floats, summary: ClusterSummary, between: float, within: float) -> tuple[float, float]:
    """Estimate the `skew` and `slope` of `Variances`, from third moments, and shrink both towards 0.

    Only clusters of three prompts or more are used. With fewer than three of those, both are 0.
    """
    sizes, means, codes = summary.sizes, summary.means, summary.layout.codes
    if between <= 0 or within <= 0 or (kept := sizes > 2).sum() < 3:
        return 0.0, 0.0
    n, gaps = sizes[kept], means[kept] - means[kept].mean()
    second, third = (np.bincount(codes, (values - means[codes]) ** power)[kept] / (n - 1) for power in (2, 3))
    third *= n / (n - 2)
    joint = gaps * second - third / n  # each cluster's term in Cov(true value, variance within)
    skew = np.mean(gaps**3 - 3 * joint / n - third / n**2) / between**1.5
    shrinkage = _SKEW_SD**2 / (_SKEW_SD**2 + 6 / len(gaps) * (gaps.var() / between) ** 3)
    slope = shrinkage * joint.mean() / (between * within)
    return float(np.clip(shrinkage * skew, -_MOST_SKEW, _MOST_SKEW)), float(slope)


def _level_of_scores(models: list[Outcomes], averaged_away: float) -> dict[str, float]:
    """Estimate the `level` and `unused` of `Variances`, on which the default difference's floors depend.

    `averaged_away` is what single generations vary more than the pilot's means of them.
    """
    most = sum(float(each.scores.mean() * (1 - each.scores.mean())) for each in models)
    seen = sum(float(each.scores.var()) for each in models) + averaged_away
    return {"level": (1 + max(1 - 2 * most, 0) ** 0.5) / 2, "unused": max(1 - float(ratio(seen, most, 1)), 0)}


def _generation_variance(data: Outcomes) -> float:
    """Estimate the mean of theta·(1 - theta) without bias, from the prompts with several generations."""
    each = ratio(data.scores * (1 - data.scores) * data.trials, data.trials - 1)
    return float(ratio(each.sum(), np.count_nonzero(data.trials > 1)))
