"""The plain meaning of each code name, so that no sentence, table or legend shows a name alone."""

import re
from collections.abc import Iterable

PLAIN_NAMES: dict[str, str] = {
    # Intervals for a score
    "clt": "the usual error bar",
    "wilson": "Wilson's interval",
    "clopper_pearson": "the exact binomial interval",
    "cr0": "the plain clustered error bar",
    "cr1": "the corrected clustered error bar",
    "cr2": "the bias-reduced clustered error bar",
    "cluster_bootstrap": "the bootstrap of whole clusters",
    "wild_bootstrap": "the wild cluster bootstrap",
    "korn_graubard": "the survey-sampling interval",
    "gee": "the estimating-equations fit",
    "mixed_lm": "the linear mixed model",
    "two_way": "the two-way clustered error bar",
    "ppi": "prediction-powered inference",
    "beta_pooled": "the Bayesian fit of one rate",
    "beta_binomial": "the Bayesian fit of each prompt",
    "hierarchical": "the Bayesian fit of clusters",
    "robust": "simkit's default",
    "robust_wide": "simkit's cautious interval",
    "anytime": "the interval valid at every look",
    "bhm_esc": "the Bayesian fit of text clusters",
    "bhm_esc_paper": "the paper's fit of text clusters",
    # Intervals for a difference, where no interval for a score has the name
    "unpaired": "the usual two-sample test",
    "paired": "the usual paired test",
    "mcnemar": "McNemar's exact test",
    "bayes_paired": "the Bayesian paired test",
    # Baselines of the clustering study
    "one_cluster": "the fit with a single cluster",
    "true_labels": "the fit with the true clusters",
    "own_clusters": "the fit with no grouping",
    "sample_mean": "the plain average",
    # Rules of the allocation study
    "round_robin": "even spreading",
    "greedy": "the most-informative-first rule",
    "thompson": "Thompson sampling",
    "greedy_decoding": "the likeliest answer alone",
}
"""Each meaning reads as a noun phrase in a sentence."""


def explained(name: str) -> str:
    """Write a code name for a sentence, as in "the usual error bar (clt)". A user's own name is kept."""
    return f"{PLAIN_NAMES[name]} ({name})" if name in PLAIN_NAMES else name


def as_label(name: str) -> str:
    """Write a code name for a legend or a table's cell, as in "usual error bar (clt)"."""
    return explained(name).removeprefix("the ") if name in PLAIN_NAMES else name


def as_subject(name: str) -> str:
    """Write a code name to open a sentence, as in "The usual error bar (clt)"."""
    text = explained(name)
    keeps_case = name not in PLAIN_NAMES or text.startswith("simkit")
    return text if keeps_case else text[0].upper() + text[1:]


def names_key(names: Iterable[str]) -> str:
    """Write a sentence that explains the code names in a table, or nothing if all are the user's own."""
    meanings = [f"{name} is {PLAIN_NAMES[name]}" for name in names if name in PLAIN_NAMES]
    return f"Here {'; '.join(meanings)}." if meanings else ""


_SHAPES = {
    "beta": "Beta-distributed cluster scores",
    "logit_normal": "logit-normal cluster scores",
    "two_point": "a few clusters that always fail",
    "mixture": "a few extreme clusters among varied ones",
    "fixed": "fixed cluster scores",
}
CHOICES: dict[str, dict[str, str]] = {
    "simulator": {
        **_SHAPES,
        "leaderboard": "a simulated ranking of models",
        "irt": "an item-response model",
        "resample": "clusters redrawn from real results",
        "recorded": "one model's recorded results",
    },
    "simulator.crossed_shape": {
        "beta": "Beta-distributed crossed values",
        "logit_normal": "logit-normal crossed values",
        "two_point": "a few crossed values that always fail",
    },
    "simulator.units": {
        "pass_fail": "pass-or-fail scores",
        "rubric": "grades on a rubric",
        "lognormal": "lognormal amounts",
        "gamma": "gamma-distributed amounts",
        "penalty": "penalty points",
    },
    "target": {
        "new_clusters": "all possible clusters",
        "new_prompts": "new prompts from the same clusters",
        "these_prompts": "new runs of the same prompts",
    },
    "average": {"micro": "every prompt counting the same", "macro": "every cluster counting the same"},
    "adjustment": {"step_down": "the stepwise adjustment of all pairs", "holm": "Holm's adjustment"},
    "quantity": {"count": "the count above a threshold as the aim", "mean": "the mean score as the aim"},
    "scheme": {
        "micro": "equal prompt weights",
        "macro": "equal cluster weights",
        "leave_one_out": "leaving out a cluster",
        "dirichlet_clusters": "random cluster weights",
        "dirichlet_prompts": "random prompt weights",
        "medoids": "only typical prompts",
        "distance": "favouring unusual prompts",
        "inverse_distance": "favouring typical prompts",
        "distant_10": "a diverse 10% of prompts",
        "distant_25": "a diverse 25% of prompts",
        "distant_50": "a diverse 50% of prompts",
    },
    "null": {"margins": "shuffles that keep difficulty", "columns": "shuffles that ignore difficulty"},
}
"""The meaning of each value of a study's settings that take a name, by the column of results.csv."""

_SIMULATOR_SETTINGS = {
    "clusters": "{} cluster[s]",
    "prompts": "{} prompt[s] per cluster",
    "generations": "{} generation[s] per prompt",
    "sizes": "cluster sizes of {}",
    "size_spread": "an SD of {} in the log of cluster size",
    "size_pool": "a pool of {} for cluster sizes",
    "size_link": "a correlation of {} between size and difficulty",
    "mean": "a mean score of {}",
    "icc": "a correlation of {} within a cluster",
    "prompt_icc": "a correlation of {} within a prompt",
    "parts": "{} part[s] per score",
    "extreme": "a score of {} in extreme clusters",
    "extreme_part": "a share of {} of the variance from extreme clusters",
    "thetas": "cluster scores of {}",
    "duplicates": "a share of {} of near-copies",
    "dimensions": "{} embedding dimension[s]",
    "separation": "a separation of {} between embedded clusters",
    "unrelated": "a share of {} of misplaced embeddings",
    "label_noise": "a share of {} of random cluster labels",
    "label_merge": "{} cluster[s] per label",
    "label_split": "{} label[s] per cluster",
    "false_positive": "a chance of {} that the judge wrongly passes",
    "false_negative": "a chance of {} that the judge wrongly fails",
    "judge_icc": "a correlation of {} of the judge's errors in a cluster",
    "judge_favour": "a bias of {} of the judge for the first model",
    "gold_labels": "{} gold label[s]",
    "gold_share": "a share of {} with gold labels",
    "gold_by": "gold labels on random {}",
    "lower_is_better": "lower is better set to {}",
    "benchmarks": "{} benchmark[s] in the suite",
    "benchmark_spread": "a range of {} in the benchmarks' logit scores",
    "benchmark_ratio": "a ratio of {} between benchmark sizes",
    "benchmark_by_model": "an extra range of {} for the last model",
    "crossed_values": "{} crossed value[s]",
    "crossed_icc": "a correlation of {} within a crossed value",
    "crossed_interaction": "an interaction of {} of crossed values with clusters",
    "crossed_by_model": "an interaction of {} of crossed values with models",
    "crossed_shared": "sharing of crossed values set to {}",
    "missing_cells": "a share of {} of missing results",
    "top_grade": "a top grade of {}",
    "magnitude": "a magnitude of {} of the scores",
    "score_cv": "a coefficient of variation of {}",
    "runaway": "a chance of {} of a runaway generation",
    "runaway_factor": "a runaway factor of {}",
    "models": "{} model[s]",
    "gap": "a true gap of {} between models",
    "scores": "true scores of {}",
    "cluster_sd": "a logit SD of {} in cluster difficulty",
    "prompt_sd": "a logit SD of {} in prompt difficulty",
    "interaction_sd": "a logit SD of {} in a model's strength by cluster",
    "redundant": "{} redundant cluster[s]",
    "overweight": "a relative size of {} of the first cluster",
    "discrimination_sd": "an SD of {} in prompt discrimination",
    "skills": "{} skill[s]",
    "skill_sd": "an SD of {} in the effect of skills",
    "skill_icc": "a correlation of {} of skills within a cluster",
    "file": "the file {}",
    "prompts_file": "the prompts file {}",
    "cluster": "the cluster column {}",
    "benchmark": "the benchmark column {}",
    "crossed": "the crossed column {}",
    "gold": "the gold column {}",
    "score": "the score column {}",
    "scale": "a top score of {}",
    "range": "a score range of {}",
    "missing": "handling of missing scores set to {}",
    "model": "the model {}",
    "digest": "the file digest {}",
}
_METHOD_SETTINGS = {
    "resamples": "{} resample[s]",
    "weights": "the bootstrap weights {}",
    "covariance": "the covariance {}",
    "lam": "a weight of {} for the judge",
    "largest_cluster": "a largest cluster of {}",
    "prior": "the prior {}",
    "mean_prior": "the mean prior {}",
    "icc_prior": "the correlation prior {}",
    "correlation_prior": "the correlation prior {}",
    "concentration_prior": "the concentration prior {}",
    "rate_prior": "the rate prior {}",
    "count_prior": "the count prior {}",
    "prompt_icc": "a spread of {} within a cluster",
    "preset": "the preset {}",
    "linkage": "the linkage {}",
}
SETTINGS: dict[str, str] = {
    **{f"simulator.{key}": phrase for key, phrase in _SIMULATOR_SETTINGS.items()},
    **{f"methods.{key}": phrase for key, phrase in _METHOD_SETTINGS.items()},
    "simulator": "the simulator {}",
    "simulator.mean of models": "a true score of {} for the last model",
    "simulator.mean in units": "a mean of {} before scaling to the score's units",
    "confidence_level": "a confidence level of {}",
    "budget": "a budget of {} in generations",
    "threshold": "a threshold of {}",
    "prior": "the prior {}",
    "batch": "{} generation[s] per batch",
    "precision": "a precision of {} at which to stop",
    "replace": "drawing of new generations set to {}",
    "looks": "{} look[s] in all",
    "look": "look {}",
    "concentration": "a concentration of {}",
}
"""How a sentence states each other setting of a study. Its value stands at {}, and [s] marks a plural."""


def setting_phrase(setting: str, value: str, key: str) -> str:
    """State a setting's value for a sentence, with the `key` that sets it unless the words show that.

    Examples
    --------
    >>> setting_phrase("simulator.icc", "0.3", "icc"), setting_phrase("simulator.clusters", "1", "clusters")
    ('a correlation of 0.3 within a cluster (icc)', '1 cluster')
    """
    phrase = SETTINGS[setting].replace("[s]", "" if value == "1" else "s").format(value)
    return phrase + setting_label(setting, key).removeprefix(_bare_label(setting))


def setting_label(setting: str, key: str) -> str:
    """Name a setting for an axis or a header, as in "correlation within a cluster (icc)"."""
    label = _bare_label(setting)
    return label if f" {key.replace('_', ' ')} " in f" {label} " else f"{label} ({key})"


def _bare_label(setting: str) -> str:
    """Take the article and the value out of a setting's phrase."""
    return re.sub(r"^(an?|the) |( of| set to)? {}|^{} ", "", SETTINGS[setting].replace("[s]", "s"))
