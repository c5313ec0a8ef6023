"""Rankings as tables of text, and those as Markdown and LaTeX."""

import math
import re
from itertools import compress
from typing import Any

import pandas as pd

from kernelgap.evaluation.layout import Layout
from kernelgap.evaluation.ranking import INTERVALS, Ranking, direction
from kernelgap.evaluation.reach import Reach
from kernelgap.words import rounded

FAULTS = ["overconfident", "inaccurate"]
PAIRED = "paired (* leaves out zero), with a 95% interval"
BETTER = {
    "lower": "lower is better",
    "higher": "a higher {} is better, and elsewhere lower is",
    "nominal": "the {} nearest to 0.95 is best, and elsewhere lower is better",
    None: "{} has no better or worse, so nothing is ranked",
}
LOSS = {"lower": "{}", "higher": "the shortfall in {}", "nominal": "the distance of {} from 0.95", None: "{}"}
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def _estimate(value: float, error: float, sign: str = "") -> str:
    if math.isnan(value):
        return ""
    return f"{value:{sign}.4g}" + ("" if math.isnan(error) else f" ± {error:.2g}")


def _brief(value: float) -> str:
    return "" if math.isnan(value) else rounded(value)


def _difference(value: float, interval: float) -> str:
    """A star marks an interval that leaves out zero."""
    return _estimate(value, interval, "+") + (" *" if abs(value) > interval else "")


def ranking_text(ranking: Ranking) -> pd.DataFrame:
    table = ranking.table
    text = pd.DataFrame({"method": table.index, "runs": table["runs"].astype(str)})
    if table["failed"].any():
        text["failed"] = table["failed"].astype(str)
    for name in table:
        if f"{name}_se" in table and table[name].notna().any():
            brief = name in INTERVALS and name != ranking.metric
            text[name] = list(
                map(_brief, table[name]) if brief else map(_estimate, table[name], table[f"{name}_se"], strict=True)
            )
    if len(table) > 1 and direction(ranking.metric):
        text["behind best"] = [_behind(ranking, row) for row in table.itertuples()]
    if table[FAULTS].any(axis=None):
        text["fault"] = [", ".join(compress(FAULTS, flags)) for flags in table[FAULTS].to_numpy()]
    return text


def reach_text(reach: Reach, methods: list[str], layout: Layout) -> pd.DataFrame:
    def far(distance: float) -> str:
        return "" if math.isnan(distance) else layout.in_words(distance)

    limits = [reach.limits(method) for method in methods]
    return pd.DataFrame(
        {
            "method": methods,
            "intervals held up to": [far(limit.held) or "nowhere" for limit in limits],
            f"held, and beat {reach.rival}, up to": [
                far(limit.trusted) or ("" if method == reach.rival else "nowhere")
                for method, limit in zip(methods, limits, strict=True)
            ],
            "tested up to": [far(limit.tested) for limit in limits],
        }
    )[[not math.isnan(limit.tested) for limit in limits]]


def _behind(ranking: Ranking, row: Any) -> str:
    if row.saw_test_data:
        return "saw test data"
    if row.Index == ranking.best:
        return "best"
    apart = f" (on {row.paired} only)" if row.paired and not row.competes else ""
    return _difference(row.difference, row.interval) + apart


def loss_name(metric: str) -> str:
    return LOSS[direction(metric)].format(metric)


def caption(ranking: Ranking) -> str:
    table, better = ranking.table, BETTER[direction(ranking.metric)].format(ranking.metric)
    if table["units"].max() <= 1:
        note = "One set of test rows gives no error bars. Sweep dataset.fold, or the seed of a generated dataset."
        return note if direction(ranking.metric) == "lower" else f"{note} Here {better}."
    lines = [f"Mean ± standard error over draws or folds; {better}."]
    if len(table) > 1 and len(ranking.paired):
        apart = table.index[~table["competes"] & ~table["saw_test_data"] & (table["units"] > 0)]
        how = PAIRED if len(ranking.paired) > 1 else "which is too few for an interval"
        if len(ranking.paired) > 1 and ranking.losses.shape[1] > 2:
            how += " that holds for all pairs at once"
        who = "the ranked methods" if len(apart) else "every method"
        lines.append(
            f"Behind best: {loss_name(ranking.metric)} on the {len(ranking.paired)} that {who} finished, {how}."
        )
        if len(apart):
            lines.append(f"Not ranked, for lack of some of them: {', '.join(apart)}.")
    return "\n".join(lines)


def baseline_caption(table: pd.DataFrame, metric: str, baseline: str) -> str:
    """It promises intervals only where the table has them."""
    others = table.drop(index=baseline)
    intervals = others.xs("interval", axis=1, level=1).notna().to_numpy()
    shown = intervals[others.xs("difference", axis=1, level=1).notna().to_numpy()]
    if not shown.any():
        how = "on one set of test rows each, which gives no interval"
    else:
        how = f"{PAIRED} for each pair alone" + ("" if shown.all() else ", where there are several draws or folds")
    return f"{loss_name(metric)} less that of {baseline}, {how}; lower is better."


def baseline_text(table: pd.DataFrame, baseline: str) -> pd.DataFrame:
    text = pd.DataFrame({"method": table.index}, index=table.index)
    for data in table.columns.get_level_values(0).unique()[:-1]:
        text[data] = list(map(_difference, table[data, "difference"], table[data, "interval"], strict=True))
        text.loc[baseline, data] = "baseline"
    return text.assign(**{"mean rank": [_estimate(rank, math.nan) for rank in table["mean rank"]]})


def _lines(text: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(str(cell).split()) for cell in row] for row in (text.columns, *text.to_numpy())]


def markdown(title: str, text: pd.DataFrame, note: str) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"([\\`*_|<>\[\]$&~])", r"\\\1", cell)

    header, *rows = ([escape(cell) for cell in line] for line in _lines(text))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
    return f"### {escape(title)}\n\n{table}\n\n{escape(note)}\n"


def tex(text: str) -> str:
    return "".join(LATEX.get(character, "\\" * (character in "&%$#_{}") + character) for character in text)


def latex_table(caption: str, lines: list[list[str]], *settings: str) -> str:
    """Of cells that are LaTeX already, the header's first. It needs the booktabs package."""
    header, *rows = (" & ".join(line) + r" \\" for line in lines)
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", *settings]
    tabular = [rf"\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*opening, *tabular, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def latex(title: str, text: pd.DataFrame, note: str) -> str:
    return latex_table(tex(f"{title}. {note}"), [list(map(tex, line)) for line in _lines(text)])
