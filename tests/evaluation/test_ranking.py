import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kernelgap.evaluation import formats
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.ranking import against_baseline, paired_interval, rank
from kernelgap.evaluation.verdict import on_rivals
from kernelgap.plots.comparison import plot_ranking


def run(kernel, score, fold=0, seed=0, source="abc", status="FINISHED", **more):
    params = {
        "dataset": "csv",
        "dataset.path": "t.csv",
        "dataset.fold": str(fold),
        "seed": str(seed),
        "kernel": kernel,
        "model": "gp",
        "inference": "optimize",
    }
    row = {
        "status": status,
        "metrics.diag_nlml_ood": score,
        "tags.kernelgap.source": source,
        "tags.kernelgap.test_rows": f"{source}{fold}",
    }
    return (
        row
        | {f"params.{key}": value for key, value in params.items()}
        | {key.replace("__", "."): value for key, value in more.items()}
    )


def ranked(rows):
    return rank(group_runs(pd.DataFrame(rows).assign(start_time=range(len(rows)))))


def test_means_errors_and_paired_intervals_agree_with_scipy():
    a, b = np.random.default_rng(0).normal([[0], [3]], size=(2, 8))
    (ranking,) = ranked([run(name, scores[fold], fold) for name, scores in (("b", b), ("a", a)) for fold in range(8)])
    row = ranking.table.loc["b"]
    assert ranking.best == "a"
    assert [row["diag_nlml_ood"], row["diag_nlml_ood_se"]] == pytest.approx([b.mean(), stats.sem(b)])
    assert [row["difference"] - row["interval"], row["difference"] + row["interval"]] == pytest.approx(
        list(stats.ttest_rel(b, a).confidence_interval())
    )


@pytest.mark.parametrize(("methods", "folds", "least"), [(2, 5, 0.035), (6, 8, 0.015), (12, 5, 0.01)])
def test_any_of_several_equal_methods_is_called_worse_at_most_five_times_in_a_hundred(methods, folds, least):
    scores = np.random.default_rng(0).normal(size=(20_000, folds, methods))
    behind = scores - np.take_along_axis(scores, scores.mean(1).argmin(1)[:, None, None], 2)
    sample = pd.Series(scores[0, :, 0])
    errors = paired_interval(sample, methods) / sample.sem() * stats.sem(behind, axis=1)
    assert least < (behind.mean(1) > errors).any(1).mean() < 0.055


def test_seeds_that_share_test_rows_give_no_interval():
    (ranking,) = ranked(
        [run(name, offset + seed / 100, seed=seed) for name, offset in (("a", 0), ("b", 1)) for seed in range(10)]
    )
    assert ranking.table[["diag_nlml_ood_se", "interval"]].isna().all(axis=None)
    assert ranking.table["difference"].tolist() == pytest.approx([0, 1])


def test_a_repeat_counts_once_and_a_redone_failure_not_at_all():
    rows = [
        run("a", 1.0),
        run("a", 1.0),
        run("a", None, 1, status="KILLED"),
        run("a", 3.0, 1),
        run("a", None, 2, status="FAILED", source=None),
    ]
    (ranking,) = ranked(rows)
    assert ranking.table.loc["a", ["runs", "failed", "diag_nlml_ood"]].tolist() == [2, 1, 2.0]


def test_different_data_are_never_pooled():
    assert len(ranked([run("a", 1.0), run("a", 2.0, seed=1, source="changed")])) == 2
    assert len(ranked([run("a", 1.0), run("a", 2.0, fold="null")])) == 2
    assert (
        len(ranked([run("a", 1.0, params__dataset__holdout="gap"), run("a", 2.0, 1, params__dataset__holdout="end")]))
        == 2
    )
    assert len(ranked([run("a", 1.0), run("a", 2.0, 1, params__dataset__path="copy.csv")])) == 1


def test_pairs_use_only_what_every_method_finished():
    rows = [run("a", score, fold) for fold, score in enumerate([1.0, 1.0, 50.0])] + [
        run("b", 2.0, fold) for fold in (0, 1)
    ]
    (ranking,) = ranked(rows)
    assert (ranking.best, len(ranking.paired), ranking.table.loc["b", "difference"]) == ("a", 2, 1.0)


def test_whatever_varies_names_the_method_and_a_run_that_saw_test_data_is_not_ranked():
    peeked = run("a", -9.0, params__inference__select="rmse_ood", tags__kernelgap__saw_test_data="true")
    (ranking,) = ranked([peeked, run("a", 1.0, params__inference__select="nlml_train")])
    assert formats.ranking_text(ranking)["behind best"].to_dict() == {
        "a inference.select=nlml_train": "best",
        "a inference.select=rmse_ood": "saw test data",
    }


@pytest.mark.parametrize(
    ("gain", "verdict"), [(-1, "No kernel beats"), (0.01, "No kernel clearly beats"), (1, "a beats")]
)
def test_verdict_on_the_trivial_rivals(gain, verdict):
    rows = [
        each
        for fold in range(6)
        for each in (run("flat", 0.0, fold, tags__role="rival"), run("a", -gain + 0.1 * (-1) ** fold, fold))
    ]
    assert on_rivals(ranked(rows)[0]).startswith(verdict)


def test_table_against_a_baseline_with_mean_ranks():
    scores = {"one": {"a": 1.0, "b": 2.0, "c_%": 3.0}, "two": {"a": 5.0, "b": 4.0, "c_%": 4.5}}
    table = against_baseline(
        ranked(
            [
                run(name, score, source=data, params__dataset__path=data)
                for data in scores
                for name, score in scores[data].items()
            ]
        ),
        "a",
    )
    assert table["mean rank"].to_dict() == {"b": 1.5, "a": 2.0, "c_%": 2.5}
    text = formats.baseline_text(table, "a")
    assert r"c\_\% & +2 & -0.5 & 2.5 \\" in formats.latex("", text, "")
    assert r"| c\_% | +2 | -0.5 | 2.5 |" in formats.markdown("", text, "")


def test_a_method_that_fails_costs_the_others_no_fold():
    rows = [run(name, offset + fold % 3, fold) for name, offset in (("a", 0), ("b", 1)) for fold in range(8)]
    rows += [run("c", -5.0), *(run("c", None, fold, status="FAILED") for fold in range(1, 8))]
    (ranking,) = ranked(rows)
    assert (ranking.best, ranking.table["paired"].to_dict()) == ("a", {"a": 8, "b": 8, "c": 1})
    assert formats.ranking_text(ranking).loc["c", "behind best"] == "-5 (on 1 only)"
    assert "Not ranked, for lack of some of them: c" in formats.caption(ranking)
    assert against_baseline([ranking], "a")["mean rank"].dropna().to_dict() == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("metric", "best", "behind"),
    [("coverage_ood", "b", 0.04), ("ess", "c", 0), ("rmse_id", "a", 0.5), ("fit.nu", None, None)],
)
def test_every_metric_has_its_direction(metric, best, behind):
    """b's folds are each further from 0.95 than c's are, and its mean is nearer."""
    values = {"a": (0.5, 0.5), "b": (0.88, 1.0), "c": (1.0, 1.0)}
    rows = [run(name, 0.0, fold) | {f"metrics.{metric}": values[name][fold]} for name in values for fold in (0, 1)]
    (ranking,) = rank(group_runs(pd.DataFrame(rows).assign(start_time=0)), metric)
    assert ranking.best == best
    assert ranking.table.loc["c", "difference"] == pytest.approx(np.nan if behind is None else behind, nan_ok=True)
    assert len(formats.ranking_text(ranking)) == 3


@pytest.mark.parametrize("folds", [1, 3])
def test_a_caption_promises_intervals_only_if_the_table_has_them(folds):
    table = against_baseline(ranked([run(k, ord(k) * (1.0 + f), f) for k in "ab" for f in range(folds)]), "a")
    text = formats.latex("", formats.baseline_text(table, "a"), formats.baseline_caption(table, "rmse_ood", "a"))
    assert (r"95\% interval" in text, r"$\pm$" in text) == (folds > 1,) * 2


def test_the_figure_shows_every_run():
    scores = {"safe": [1.0, 1.1, 0.9, 1.2, 1.0, 1.1], "wild": [0.9, 1.0, 0.8, 0.9, 2.0, 500.0]}
    (ranking,) = ranked([run(name, each[fold], fold) for name, each in scores.items() for fold in range(6)])
    axes = plot_ranking(ranking).axes[0]
    drawn = np.concatenate([line.get_xdata() for line in axes.lines if line.get_marker() in ("o", ">")])
    assert len(drawn) == 12
    assert axes.get_xlim()[0] <= drawn.min() < 2 < drawn.max() <= axes.get_xlim()[1] < 10
    assert [each.get_text() for each in axes.texts] == ["500"]
