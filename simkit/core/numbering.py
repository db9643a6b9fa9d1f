"""Each cell's prompt, benchmark and cluster, whether or not the outcomes have labels for them."""

import numpy as np

from simkit.core.arrays import Array
from simkit.core.outcomes import Outcomes


def prompt_numbers(data: Outcomes) -> Array:
    """Number the cells' prompts, which all models share. Without a crossed factor each cell is a prompt."""
    return np.arange(data.shape[-1]) if data.prompts is None else _first_row(data.prompts)


def prompt_count(data: Outcomes) -> int:
    """Count the prompts, each once however many cells it has, and whether or not it has a result."""
    return data.shape[-1] if data.prompts is None else len(np.unique(prompt_numbers(data)))


def benchmark_numbers(data: Outcomes) -> Array:
    """Number the cells' benchmarks, which all models share. Without a suite all are in benchmark 0."""
    return np.zeros(data.shape[-1], dtype=np.intp) if data.benchmarks is None else _first_row(data.benchmarks)


def drawn_clusters(data: Outcomes) -> Array:
    """Number one model's clusters over a whole suite, where a benchmark with one label has its prompts."""
    if data.benchmarks is None:
        return data.clusters
    present, benchmarks = data.trials > 0, data.benchmarks
    own_clusters = (data.clusters[present & (benchmarks == each)] for each in range(benchmarks.max() + 1))
    has_one_label = np.array([len(np.unique(clusters)) == 1 for clusters in own_clusters])
    return np.where(has_one_label[benchmarks], data.layout.count + prompt_numbers(data), data.clusters)


def _first_row(labels: Array) -> Array:
    """Return the labels of the first model or replication."""
    return np.asarray(labels[(0,) * (labels.ndim - 1)])
