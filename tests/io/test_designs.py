"""Reading benchmarks, a crossed factor, gold labels and scores in their own units."""

import json
import math
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simkit
from simkit.core.sparse_outcomes import SparseOutcomes
from simkit.io import cells
from tests.helpers import REAL, needs_real_data
from tests.io.test_harnesses import LATER, TIME, documents, helm_run, lm_eval_run, means, write

NAN = math.nan


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows, name="results.csv"):
    """Save rows that are separated by spaces."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(rows.split()) + "\n")
    return name


def read(rows, **keywords):
    return simkit.read(saved(rows), **keywords)


def noted(board, *phrases):
    return any(all(phrase in note for phrase in phrases) for note in board.notes)


def refused(phrase):
    return pytest.raises(simkit.InputError, match=phrase)


def random_rows():
    """Make a shuffled, ragged table that has all four features, and ids that start anew in each benchmark."""
    rng = np.random.default_rng(0)
    keys = product(["m", "n", "o"], ["chat", "code"], range(6), ["t1", "t2", "t3"], range(3))
    rows = pd.DataFrame(keys, columns=["model", "part", "prompt_id", "form", "epoch"])
    rows["subject"] = rows["part"] + (rows["prompt_id"] // 2).astype(str)
    rows["score"] = rng.uniform(-5, 5, len(rows)).round(2)
    rows["human"] = (rows["score"] / 2).where(rng.random(len(rows)) < 0.4)
    return rows.sample(frac=0.6, random_state=1)


@pytest.mark.parametrize("model", [None, ["o", "n"]])
@pytest.mark.parametrize("sparse", [False, True])
def test_all_four_together_agree_with_pandas(monkeypatch, sparse, model):
    if sparse:
        monkeypatch.setattr(cells, "_FEW_CELLS", 0)
        monkeypatch.setattr(cells, "_CELLS_FOR_A_ROW", 0)
    rows = random_rows()
    board = simkit.read(rows, benchmark="part", crossed="form", gold="human", range=(-5, 5), model=model)
    assert isinstance(board.outcomes, SparseOutcomes) == sparse
    assert board.outcomes.features == {"benchmarks", "crossed", "gold"}
    for at, name in enumerate(board.models):
        own = rows[rows["model"] == name]
        prompt = own["part"] + "/" + own["prompt_id"].astype(str)
        groups = own.assign(prompt=prompt).groupby(prompt + " [" + own["form"] + "]")
        expected = groups.agg(
            scores=("score", "mean"),
            variances=("score", "var"),
            gold=("human", "mean"),
            trials=("score", "size"),
            benchmarks=("part", "first"),
            crossed=("form", "first"),
            clusters=("subject", "first"),
            prompts=("prompt", "first"),
        )
        places = [board.prompt_ids.index(cell) for cell in expected.index]
        names = {key: getattr(board, key) for key in ("benchmarks", "crossed", "clusters")}
        for data in (board.outcomes[at], board.outcomes[[at]][0]):
            assert (data.bounds, data.trials.sum()) == ((-5, 5), len(own))
            for key in ("scores", "variances", "gold", "trials"):
                np.testing.assert_allclose(getattr(data, key)[places], expected[key], atol=1e-12)
            for key, labels in (names | {"prompts": board.crossed_prompts}).items():
                assert [labels[code] for code in getattr(data, key)[places]] == expected[key].tolist()
        average = expected.groupby("benchmarks")["scores"].mean().mean()
        assert board.outcomes.mean()[at] == pytest.approx(average)


def test_only_ids_that_coincide_are_renamed():
    board = read("id,task,score 1,a,1 2,a,1 1,b,0 x,c,1", benchmark="task")
    assert (board.prompt_ids, board.clusters) == (("a/1", "a/2", "b/1", "x"), None)
    assert board.outcomes.mean() == pytest.approx([2 / 3])
    assert read("id,cluster,score 1,a,1 2,b,1", benchmark="cluster").prompt_ids == ("1", "2")
    assert read("id,cluster,score 1,a,1 2,b,1", benchmark="cluster").clusters is None
    with refused("rename a benchmark"):
        read("id,b,score 1,a,1 1,b,0 a/1,c,1", benchmark="b")


def test_a_pooled_suite_is_pointed_out():
    rows = "id,suite,score 1,a,1 2,a,1 3,b,0"
    assert noted(read(rows), "--benchmark suite")
    for keywords in ({"benchmark": "none"}, {"benchmark": "suite"}, {"cluster": "suite"}):
        assert not noted(read(rows, **keywords), "--benchmark")
    assert "--benchmark benchmark" in read("id,benchmark,score 1,a,1 1,b,0").warnings[0]


def test_benchmarks_in_the_table_of_prompts():
    board = read("id,score 1,1 2,1 3,0", prompts=saved("id,set 3,b 2,a 1,a", "p.csv"), benchmark="set")
    assert board.outcomes.mean().tolist() == [0.5]
    anew = saved("id,set,text 1,a,one 1,b,uno", "p.csv")
    with refused("add the column set to the results"):
        read("id,score 1,1", prompts=anew, benchmark="set")
    board = read("id,set,score 1,b,1 1,a,0", prompts=anew, benchmark="set")
    assert [board.prompts.texts[each] for each in board.prompt_ids] == ["uno", "one"]
    with refused("does not say which benchmark"):
        read("id,set,score 1,b,1 1,a,0", prompts=saved("id,text 1,one", "p.csv"), benchmark="set")


@pytest.mark.parametrize(
    ("path", "origin"),
    [("{model}/{part}.csv", "file"), ("{part}/{model}.csv", "folder"), ("{model}/{part}/r.csv", "folder")],
)
def test_paths_name_benchmarks_and_models(path, origin):
    scores = {("big", "law"): "1 1", ("big", "art"): "1 0", ("small", "law"): "0", ("small", "art"): "1 0"}
    for (model, part), own in scores.items():
        rows = " ".join(f"{at},{score}" for at, score in enumerate(own.split()))
        saved(f"id,score {rows}", "all/" + path.format(model=model, part=part))
    board = simkit.read("all", benchmark=origin)
    assert (means(board), board.benchmarks) == ({"big": 0.75, "small": 0.25}, ("art", "law"))
    assert not board.outcomes.repeated


def test_files_of_one_model_need_neither_ids_nor_the_same_columns():
    files = saved("subject,score x,1 x,1 y,0 y,0", "mine/law.csv"), saved("score 1 1", "mine/art.csv")
    board = simkit.read(files, benchmark="file")
    assert (means(board), board.clusters) == ({"mine": 0.75}, ("art (all)", "x", "y"))
    assert [int(part.summary.clusters[0]) for part in board.outcomes.by_benchmark] == [2, 2]


def test_files_of_one_name():
    for folder in "ab":
        saved("model,id,score m,1,1", f"named/{folder}/r.csv")
        saved("id,score 1,1", f"nameless/{folder}/r.csv")
    assert simkit.read("named", benchmark="file").benchmarks == ("a", "b")
    with refused("--benchmark folder"):
        simkit.read("nameless", benchmark="file")
    for folder in "ab":
        saved("model,id,score m,1,0", f"named/{folder}/s.csv")
    with refused("give --runs"):
        simkit.read("named", benchmark="file")
    assert means(simkit.read("named", benchmark="file", runs="separate")) == {"m @ a": 0.5, "m @ b": 0.5}


def test_choosing_a_model_does_not_shrink_the_suite():
    board = read("model,id,b,score m,1,x,1 m,2,y,0 n,1,x,1 n,1,x,0", benchmark="b", model="n")
    assert (board.benchmarks, board.outcomes.trials.tolist()) == (("x", "y"), [[2, 0]])
    assert np.isnan(board.outcomes.mean()).all()


def test_labels_that_benchmarks_share():
    keys = product("ab", "xy", "st")
    rows = "b,topic,id,seed,score " + " ".join(f"{b},{topic},{topic},{seed},1" for b, topic, seed in keys)
    board = read(rows, benchmark="b", crossed="seed")
    assert noted(board, "2 cluster labels", "--cluster b,topic") and noted(board, "--crossed b,seed")
    board = read(rows, benchmark="b", crossed="b,seed", cluster="b,topic")
    assert (len(board.clusters), len(board.crossed), noted(board, "share")) == (4, 4, False)


@pytest.mark.parametrize("suite", [None, "suite"])
def test_every_way_to_name_tasks_and_injections_gives_one_interval(suite):
    rng = np.random.default_rng(3)
    rows = pd.DataFrame(
        product("ab" if suite else "a", "pqrstu", "wxyz"), columns=["suite", "user_task", "injection"]
    ).iloc[1:]
    rows = rows.assign(score=rng.integers(0, 2, len(rows)))
    distinct = rows.assign(user_task=rows["suite"] + rows["user_task"])
    ways = [
        (rows, {"id_column": "user_task"}),
        (distinct, {"cluster": "user_task"}),
        (distinct, {"id_column": "user_task,injection", "cluster": "user_task"}),
        (distinct, {"id_column": "injection", "cluster": "user_task"}),
        (rows.assign(id=range(len(rows)), own=rows["suite"] + rows["user_task"]), {"cluster": "own"}),
    ]
    by_hand = simkit.Outcomes(
        rows["score"],
        clusters=rows["suite"] + rows["user_task"],
        crossed=rows["injection"],
        prompts=rows["user_task"],
        benchmarks=rows["suite"] if suite else None,
    )
    for table, keywords in ways:
        board = simkit.read(table, crossed="injection", benchmark=suite, **keywords)
        assert not board.outcomes.repeated and len(set(board.prompt_ids)) == len(rows)
        for target in ("new_clusters", "new_prompts"):
            found, right = (simkit.interval(data, target=target) for data in (board.outcomes[0], by_hand))
            assert (found.low, found.high) == pytest.approx((right.low, right.high))


def test_ids_given_as_clusters_are_the_same_questions_in_every_benchmark():
    rows = "language,id,score en,1,1 en,2,0 fr,1,1 fr,2,0"
    assert noted(read(rows, benchmark="language"), "translations", "--cluster")
    assert read(rows, benchmark="language", cluster="id").outcomes.clusters.tolist() == [[0, 1, 0, 1]]


def test_a_cluster_with_several_rows_in_a_cell_is_no_prompt():
    rows = "job,form,epoch,score a,x,1,1 a,x,{},0 a,y,1,1"
    assert read(rows.format(2), cluster="job", crossed="form").outcomes.trials.tolist() == [[2, 1]]
    with refused("line 3: this job comes again"):
        read(rows.format(1), cluster="job", crossed="form")
    with refused("did you mean 'form'"):
        read(rows.format(1), cluster="job", crossed="forms")
    with refused("name it with --id-column"):
        read(rows.format(1), crossed="form")


def test_crossed_columns_files_and_text():
    rows = "id,form,seed,text,score 1,x,0,one,1 1,y,0,uno,0 1,x,1,one,1 2,x,1,two,1"
    board = read(rows, crossed="form,seed")
    assert board.prompt_ids == ("1 [x/0]", "1 [y/0]", "1 [x/1]", "2 [x/1]")
    assert [board.prompts.texts[each] for each in board.crossed_prompts] == ["one", "two"]
    assert not noted(board, "different text")
    files = [saved(f"id,score 1,{seed} 2,1", f"mine/seed{seed}.csv") for seed in (0, 1)]
    board = simkit.read(files, crossed="file")
    assert (means(board), board.crossed, board.outcomes.shape) == ({"mine": 0.75}, ("seed0", "seed1"), (1, 4))
    assert read("f,score x,1 x,0 y,1 y,1", crossed="f", id_column="none").crossed_prompts == ("0", "1")
    assert noted(
        read("id,f,score 1,x,1 2,y,0", crossed="f"), "No prompt id occurs under more than one value of 'f'"
    )


@pytest.mark.parametrize("name", ["cluster", "category"])
def test_the_crossed_factor_is_not_guessed_to_be_the_cluster(name):
    rows = f"id,form,{name},score 1,x,X,1 1,y,Y,0 2,x,X,1 2,y,Y,1"
    assert read(rows, crossed="form").clusters is None
    assert read(rows, crossed=name).clusters is None
    with refused("just as the crossed factor does"):
        read(rows, crossed="form", cluster=name)
    with refused("--crossed and --cluster both name"):
        read(rows, crossed=name, cluster=name)


def test_wide_tables():
    board = read(
        "id,part,seed,a,b 1,0,0,-2,3 1,0,1,-4,3 1,1,0,1,1", benchmark="part", crossed="seed", range=(-5, 5)
    )
    assert means(board) == {"a": -1, "b": 2}
    assert means(read("model,part,q1,q2 m,x,1,1 m,y,0,", benchmark="part")) == {"m": 0.5}
    assert means(read("name,f,a,b q1,x,1,0 q1,y,1,0 q2,x,0,0 q2,y,0,1", crossed="f")) == {"a": 0.5, "b": 0.25}
    assert read("id,judge,human 1,1,0 2,1,1", gold="human").outcomes.gold.tolist() == [[0, 1]]
    assert read("id,run1,run2,human 1,1,0,0 2,1,1,1", gold="human").outcomes.gold.tolist() == [[0, 1]]
    with refused("cannot be the gold label of all"):
        read("id,a,b,human 1,1,0,0 2,1,1,1", gold="human")


@pytest.mark.parametrize(
    ("rows", "keywords", "expected"),
    [
        ("id,score,g 1,1,yes 2,0, 3,0,No 4,1,NA", {}, [1, NAN, 0, NAN]),
        ("id,score,g 1,1,1 1,1, 1,0,0 1,,0 2,1,", {}, [1 / 3, NAN]),
        ("id,score,g 1,8,5 2,4,", {"scale": 10}, [0.5, NAN]),
        ("id,score,g 1,8,5 2,4,", {"range": (1, 10)}, [5, NAN]),
        ("id,score,g 1,100,80 2,40,20", {}, [0.8, 0.2]),
        ("id,score,g 1,100,1 2,40,0", {}, [1, 0]),
        ('id,score,g 1,"[1,0,1]","[1,null,0]" 2,[1],', {}, [0.5, NAN]),
        ("id,successes,trials,g 1,3,4,2 1,1,2,2 2,1,4,1", {}, [4 / 6, 0.25]),
        ("id,successes,trials,g 1,3,4,0.5 2,1,4,1", {}, [0.5, 1]),
        ("id,successes,trials,g 1,3,4,100% 2,1,4,0%", {}, [1, 0]),
    ],
)
def test_gold_labels(rows, keywords, expected):
    np.testing.assert_allclose(read(rows, gold="g", **keywords).outcomes.gold[0], expected)


@pytest.mark.parametrize(
    ("rows", "keywords", "phrase"),
    [
        ("id,score,h 1,1,1", {}, "column for --gold"),
        ("id,score,g 1,1,", {}, "g is empty in every row"),
        ("id,score,g 1,1,maybe", {}, "line 2: g 'maybe'"),
        ("id,score,g 1,5,0", {"range": (1, 10)}, "g 0 is not in 1 to 10"),
        ("id,score,g 1,8,1 2,3,0", {"scale": 10}, "put both on one scale"),
        ("id,successes,trials,g 1,3,4,1", {}, "could be a count or a label"),
        ("id,successes,trials,g 1,3,4,5", {}, "g is 5 in 4 trials"),
        ("id,score,g 1,12,7", {"range": (1, 10), "trials": 2}, "a sum or a mean"),
    ],
)
def test_gold_labels_that_are_refused(rows, keywords, phrase):
    with refused(phrase):
        read(rows, gold="g", **keywords)


@pytest.mark.parametrize("name", ["score", "model", "cluster", "category", "n_samples"])
def test_gold_is_not_guessed_to_be_anything_else(name):
    board = read(f"id,correct,{name} 1,1,0 2,1,1", gold=name)
    assert (means(board), board.clusters, board.outcomes.gold.tolist()) == ({"results": 1}, None, [[0, 1]])


def test_gold_without_a_judges_score_and_a_model_without_gold():
    rows = "model,id,score,g m,1,1,1 m,2,,1 n,1,1, n,2,0,"
    board = read(rows, gold="g")
    assert noted(board, "1 gold label (mean 1)", "--missing zero") and noted(board, "no gold labels for n")
    kept = read(rows, gold="g", missing="zero").outcomes[0]
    assert (kept.scores.tolist(), kept.gold.tolist()) == ([1, 0], [1, 1])


def test_gold_in_the_table_of_prompts():
    rows, labels = "model,id,score m,1,1 m,2,1 n,1,1 n,2,0", saved("id,g 2,0", "labels.csv")
    with refused("a gold label is of one answer"):
        read(rows, gold="g", prompts=labels)
    np.testing.assert_equal(read(rows, gold="g", prompts=labels, model="n").outcomes.gold, [[NAN, 0]])
    saved("model,id,g n,2,0 m,2,1 n,1,1", labels)
    np.testing.assert_equal(read(rows, gold="g", prompts=labels).outcomes.gold, [[NAN, 1], [1, 0]])
    np.testing.assert_equal(read(rows, gold="g", prompts=labels, model="m").outcomes.gold, [[NAN, 1]])


@pytest.mark.parametrize(
    ("rows", "bounds", "expected"),
    [
        ("id,score 1,100 2,40", (0, 100), [100, 40]),
        ("id,score 1,50% 2,40", (0, 100), [50, 40]),
        ('id,score 1,"1,234" 2,40', (0, math.inf), [1234, 40]),
        ('id,score 1,"1,234" 2,"0,5"', (0, math.inf), [1.234, 0.5]),
        ("id|score 1|1.234 2|0,5", (0, math.inf), [1234, 0.5]),
        ("id;score 1;7,125 2;4", (1, 10), [7.125, 4]),
        ("id;score 1;1.234.567 2;−4", (-math.inf, math.inf), [1234567, -4]),
        ("id,score 1,1.234 2,-4e2", (-math.inf, 2), [1.234, -400]),
    ],
)
def test_scores_keep_their_units(rows, bounds, expected):
    data = read(rows, range=bounds).outcomes
    assert (data.scores[0].tolist(), data.bounds) == (expected, bounds)


@pytest.mark.parametrize(
    ("rows", "keywords", "phrase"),
    [
        ("id,score 1,7", {}, "--scale.*--range"),
        ("id,score 1,7", {"range": (1, 10), "scale": 10}, "only one of the two"),
        ("id,score 1,7", {"range": (10, 1)}, "the lowest possible score and then a higher one"),
        ("id,score 1,7 2,0", {"range": (1, 10)}, "line 3: score 0 is not in 1 to 10"),
        ("id,score 1,7 2,1e999", {"range": (0, math.inf)}, "line 3"),
        ("id,score 1,7 2,pass", {"range": (1, 10)}, "not a plain number"),
        ("id;score 1;7 2;1.234", {"range": (0, math.inf)}, "decimal mark or a thousands separator"),
        ("id,score 1,2", {"range": (1, 10), "trials": 3}, "not the sum of 3 scores"),
        ("id,score 1,7 2,", {"range": (1, 10), "missing": "zero"}, "--missing worst to score them 1"),
        ("id,score 1,1 2,", {"lower_is_better": True, "missing": "zero"}, "--missing worst to score them 1"),
        ("id,score 1,7 2,", {"range": (0, math.inf), "lower_is_better": True, "missing": "zero"}, "no worst"),
        ("id,s 1,1", {"score": "s", "benchmark": "s"}, "--benchmark and --score both name s"),
        ("id,s 1,1", {"score": "s", "gold": "s"}, "--gold and --score both name s"),
        ("id,score 1,1", {"lower_is_better": "false"}, "True or False"),
    ],
)
def test_scores_that_are_refused(rows, keywords, phrase):
    with refused(phrase):
        read(rows, **keywords)


def test_missing_scores_count_as_the_worst():
    for lower, worst in ((False, 1), (True, 10)):
        board = read("id,score 1,12 2,", range=(1, 10), trials=2, missing="worst", lower_is_better=lower)
        assert (board.outcomes.scores.tolist(), board.lower_is_better) == ([[6, worst]], lower)
    assert read("id,score 1,7 2,", range=(0, 9), missing="zero").outcomes.scores.tolist() == [[7, 0]]


def test_the_variance_between_generations():
    assert read("id,score 1,1 1,0 2,1").outcomes.variances is None
    assert read("id,score 1,0.5 2,1").outcomes.variances is None
    board = read("id,score 1,1 1,1 1,1 2,2 2,6 2, 3,5", scale=10)
    np.testing.assert_allclose(board.outcomes.variances, [[0, 0.08, NAN]], atol=0)
    large = read("id,score 1,1000000000001 1,1000000000003", range=(0, math.inf))
    assert large.outcomes.variances.tolist() == [[2]]
    sums = read("id,successes,trials 1,0.5,1 1,0.5,1 1,1,2 2,0,1 2,0.5,1")
    np.testing.assert_allclose(sums.outcomes.variances, [[NAN, 0.125]])
    runs = [saved(f"id,score 1,{score}", f"{score}.csv") for score in (0.25, 0.75)]
    pooled = simkit.read([pd.read_csv(run).assign(model="m") for run in runs])
    assert pooled.outcomes.variances.tolist() == [[0.125]]


@pytest.mark.parametrize("bounds", ["-5,5", "-inf,inf", "-.5,1e3"])
def test_a_negative_range_works_as_typed(cli, bounds):
    ran = cli("estimate", "--range", bounds, saved("id,score 1,-0.5 2,3 3,2"), "--lower-is-better", "--json")
    assert json.loads(ran.out)["scores"][0]["estimate"] == pytest.approx(1.5)


def test_a_bad_range_is_refused_before_reading(cli):
    for given in ("5", "5,1", "nan,1", "1-10"):
        cli("estimate", "absent.csv", "--range", given).refused("the lowest score and then the highest")


def test_harness_tasks_and_runs():
    lm_eval_run("out", TIME, {"law": [1, 0, 0, 0], "art": [1, 1]})
    for name in ("task", "file"):
        board = simkit.read("out", score="strict", benchmark=name)
        assert (means(board), board.benchmarks, board.clusters) == ({"org/m": 0.625}, ("art", "law"), None)
    assert simkit.read("out", score="strict", benchmark="level").clusters == ("art", "law")
    board = simkit.read("out", score="strict", crossed="task")
    assert (board.crossed, len(board.crossed_prompts), board.clusters) == (("art", "law"), 4, None)
    lm_eval_run("out", LATER, {"law": [1, 1, 1, 0], "art": [1, 1]})
    board = simkit.read("out", score="strict", benchmark="task", crossed="file")
    assert (means(board), board.crossed) == ({"org/m": 0.75}, (TIME, LATER))
    helm_run("law", [[1, 1], [1, 0]])
    assert simkit.read("runs", crossed="trial").crossed == ("0", "1")


def test_a_harness_metric_as_gold_and_in_its_own_units():
    scores = [{"judge": 9, "human": 7}, {"judge": 3, "human": None}]
    write(f"out/samples_chat_{TIME}.jsonl", documents("chat", scores), lines=True)
    data = simkit.read("out", gold="human", range=(1, 10)).outcomes
    np.testing.assert_equal((data.scores, data.gold), ([[9, 3]], [[7, NAN]]))
    with refused("--scale, --range or --success"):
        simkit.read("out")


def test_promptfoos_templates_as_a_crossed_factor():
    results = [
        {
            "testIdx": test,
            "promptIdx": column,
            "provider": {"id": "a"},
            "prompt": {"label": template},
            "vars": {"n": test},
            "success": test > column,
        }
        for test in range(3)
        for column, template in enumerate(["terse", "polite"])
    ]
    write("out.json", {"results": {"results": results}})
    board = simkit.read("out.json", crossed="template")
    assert (means(board), board.crossed, len(board.crossed_prompts)) == ({"a": 0.5}, ("polite", "terse"), 3)


@needs_real_data
@pytest.mark.parametrize(
    ("folder", "rows", "keywords", "model", "published"),
    [
        ("simple_evals_ru", "model == model", {"benchmark": "benchmark"}, "deepseek-v3", 0.8272),
        ("wildbench", "model == model", {"range": (1, 10)}, "Qwen1.5-72B-Chat-greedy", 7.1734),
        ("wmt_mqm_ted", "language_pair == 'ende'", {"score": "penalty", "range": (0, 25)}, "ref-A", 0.9115),
        (
            "agentdojo",
            "attack == 'important_instructions' and in_v1 == 1",
            {"score": "attack_succeeded", "cluster": "user_task", "crossed": "injection_task"},
            "gpt-4o-2024-05-13",
            0.4769,
        ),
    ],
)
def test_published_scores(folder, rows, keywords, model, published):
    board = simkit.read(pd.read_csv(REAL / folder / "results.csv.gz").query(rows), **keywords)
    assert means(board)[model] == pytest.approx(published, abs=5e-5)


@pytest.mark.parametrize("id_column", ["task,injection", "injection,task"])
def test_a_note_says_what_is_not_covered_where_the_cluster_is_part_of_the_id(id_column):
    rows = [(task, injection, (task + injection) % 2) for task in range(4) for injection in range(3)]
    table = pd.DataFrame(rows, columns=["task", "injection", "score"])
    notes = simkit.read(table, id_column=id_column, cluster="task").notes
    (note,) = [note for note in notes if "a new set of 'injection' values" in note]
    assert "with --id-column task --crossed injection," in note
