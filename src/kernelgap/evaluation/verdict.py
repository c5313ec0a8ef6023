"""A ranking in plain sentences, and the command that fits what it recommends."""

import shlex

import numpy as np
import pandas as pd

from kernelgap.evaluation.layout import Layout
from kernelgap.evaluation.ranking import RANKED_BY, Ranking, differences_from, paired_interval
from kernelgap.evaluation.reach import Reach
from kernelgap.words import in_turn

BACKTEST_KEYS = (
    "experiment",
    "dataset",
    "dataset.fold",
    "dataset.folds",
    "dataset.adjacent",
    "dataset.id_size",
    "seed",
)


def _on_the_best(ranking: Ranking) -> str | None:
    table, best, chosen = ranking.table, ranking.best, ranking.recommended
    if best is None or len(table) < 2 or len(ranking.paired) < 2 or ranking.metric not in RANKED_BY:
        return None
    if chosen != best:
        return f"Use {chosen}. {best} scores best, but its intervals do not hold."
    if table.at[best, "overconfident"]:
        return f"{best} scores best, but its intervals do not hold, and every other method has a fault too."
    others = table[table["competes"]].drop(index=best)
    close = others[~(others["difference"] > others["interval"])]
    if sound := list(close.index[~close["overconfident"] & ~close["inaccurate"]]):
        return f"{best} scores best, though its lead over {in_turn(sound, 11)} could be chance."
    if len(close):
        return f"{best} scores best. Each method that it does not clearly lead has a fault."
    return f"{best} scores best, by more than chance." if len(others) else None


def on_rivals(ranking: Ranking) -> str | None:
    """Whether the best kernel does better than the best rival, if there are both. No rival is left out."""
    roles = ranking.runs.groupby("method")[["rival", "trivial"]].any()
    kernels = [name for name in ranking.paired if not roles.at[name, "rival"]]
    rivals = [name for name in ranking.losses if roles.at[name, "rival"]]
    if not len(ranking.paired) or not kernels or not rivals:
        return None
    kernel = ranking.paired[kernels].mean().idxmin()
    gains = differences_from(ranking.losses, ranking.paired, kernel)[rivals].dropna(axis=1, how="all")
    if gains.empty:
        return None
    gain = gains[rival := gains.mean().idxmin()].dropna()
    called = "the trivial rival" if roles.at[rival, "trivial"] else "the rival"
    if gain.mean() <= 0:
        return f"No kernel beats {called} {rival}."
    if not gain.mean() > paired_interval(gain, ranking.losses.shape[1]):
        return f"No kernel clearly beats {called} {rival}: {kernel}'s lead could be chance."
    if not all(lead.mean() > paired_interval(lead.dropna(), ranking.losses.shape[1]) for _, lead in gains.items()):
        return f"{kernel} beats the best rival, {rival}."
    return f"{kernel} beats {'the trivial rivals' if roles.loc[rivals, 'trivial'].all() else 'every rival'}."


def _on_faults(ranking: Ranking) -> list[str]:
    table, lines = ranking.table, []
    if len(coverage := table["coverage_ood"][table["overconfident"]]):
        names = [f"{name} ({share:.0%})" for name, share in coverage.items()]
        lines.append(f"Overconfident, with too few values inside their 95% intervals: {in_turn(names)}.")
    least = table["rmse_ood"][table["competes"]].min()
    if len(errors := table["rmse_ood"][table["inaccurate"]]):
        names = [f"{name} ({error / least:.3g} times)" if least else str(name) for name, error in errors.items()]
        lines.append(f"Inaccurate, with an RMSE clearly above the least: {in_turn(names)}.")
    return lines


def _on_reach(method: str, reach: Reach, layout: Layout) -> str | None:
    limits, far = reach.limits(method), layout.in_words
    rival = reach.rival if " " in reach.rival else f"the trivial rival {reach.rival}"
    if np.isnan(limits.tested):
        return None
    if np.isnan(limits.held):
        return f"The intervals of {method} failed even at the shortest distances from the data."
    if limits.held == limits.tested:
        beyond = "Nothing farther was tested."
    else:
        beyond = f"Its intervals failed just beyond that; the farthest tested was {far(limits.tested)}."
    held = f"up to {far(limits.held)} from the data"
    if limits.trusted == limits.held:
        return f"{method} held its intervals and beat {rival} in RMSE {held}. {beyond}"
    if method == reach.rival:
        return f"{method} held its intervals {held}. {beyond}"
    if np.isnan(limits.trusted):
        return f"{method} did not clearly beat {rival} in RMSE, but held its intervals {held}. {beyond}"
    return f"{method} beat {rival} in RMSE up to {far(limits.trusted)}, and held its intervals {held}. {beyond}"


def verdict(ranking: Ranking, reach: Reach | None = None, layout: Layout | None = None) -> list[str]:
    lines, chosen = [_on_the_best(ranking), on_rivals(ranking)], ranking.recommended
    if chosen and reach and layout and chosen in reach.curves.index:
        lines.append(_on_reach(chosen, reach, layout))
    lines += _on_faults(ranking)
    if (
        chosen
        and layout
        and layout.shape == "series"
        and ranking.last_run(chosen).get("params.dataset.holdout") == "gaps"
    ):
        lines.append("This tested gaps inside the record. To test forecasts, add dataset.holdout=end.")
    return [line for line in lines if line]


def final_fit(ranking: Ranking) -> str | None:
    """After a backtest, the recommended method's own command without the cuts."""
    if ranking.recommended is None or len(ranking.table) < 2:
        return None
    run = ranking.last_run(ranking.recommended)
    words = shlex.split(run["tags.kernelgap.command"])[1:]
    if not str(run.get("params.dataset.fold")).isdigit() or words[:1] == ["rerun"]:
        return None
    if isinstance(study := run.get("params.experiment"), str) and study != "compare":
        return _rerun(run, words)
    keys = [word.partition("=")[0] for word in words]
    kept = [
        word
        for key, word in zip(keys, words, strict=True)
        if key not in BACKTEST_KEYS and not key.startswith("dataset.holdout")
    ]
    return shlex.join(["kernelgap", f"dataset={run['params.dataset']}", *kept, "dataset.holdout=none"])


def _rerun(run: pd.Series, words: list[str]) -> str:
    """An experiment's own file may have set any key, and only the stored configuration has them all."""
    flags = [
        word.replace("tracking.uri=", "--tracking-uri=") for word in words if word.startswith(("--", "tracking.uri="))
    ]
    trust = ["--trust"] if any(flag.startswith("--config-dir") for flag in flags) else []
    whole = ["dataset.holdout=none", "dataset.fold=null", "dataset.id_size=0"]
    return shlex.join(["kernelgap", "rerun", run["run_id"], *flags, *trust, *whole])
