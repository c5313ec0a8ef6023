"""Rankings as tables of text, and those as Markdown and LaTeX."""

import math
import re

import pandas as pd

from kernelgap.comparison.ranking import Ranking

PAIRED = "paired, with a 95% interval (* leaves out zero)"
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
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


def _difference(value: float, interval: float) -> str:
    """A star marks an interval that leaves out zero."""
    return _estimate(value, interval, "+") + " *" * (abs(value) > interval)


def ranking_text(ranking: Ranking) -> pd.DataFrame:
    table = ranking.table
    text = pd.DataFrame({"method": table.index, "runs": table["runs"].astype(str)})
    if table["failed"].any():
        text["failed"] = table["failed"].astype(str)
    for name in table:
        if f"{name}_se" in table and table[name].notna().any():
            text[name] = list(map(_estimate, table[name], table[f"{name}_se"]))
    if len(table) > 1:
        text["behind best"] = [
            "saw test data"
            if row.saw_test_data
            else "best"
            if row.Index == ranking.best
            else _difference(row.difference, row.interval)
            for row in table.itertuples()
        ]
    return text


def caption(ranking: Ranking) -> str:
    count = len(ranking.paired)
    if ranking.table["units"].max() <= 1:
        return "One set of test rows gives no error bars. Sweep dataset.fold, or the seed of a generated dataset."
    pairs = f"\nBehind best: {ranking.metric} on the {count} that every method finished, {PAIRED}."
    return "Mean ± standard error over draws or folds; lower is better." + pairs * (len(ranking.table) > 1)


def baseline_text(table: pd.DataFrame, baseline: str) -> pd.DataFrame:
    text = pd.DataFrame({"method": table.index}, index=table.index)
    for data in table.columns.get_level_values(0).unique()[:-1]:
        text[data] = list(map(_difference, table[data, "difference"], table[data, "interval"]))
        text.loc[baseline, data] = "baseline"
    return text.assign(**{"mean rank": [_estimate(each, math.nan) for each in table["mean rank"]]})


def _lines(text: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(str(cell).split()) for cell in row] for row in (text.columns, *text.to_numpy())]


def markdown(title: str, text: pd.DataFrame, note: str) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"([\\`*_|<>\[\]$&~])", r"\\\1", cell)

    header, *rows = ([escape(cell) for cell in line] for line in _lines(text))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
    return f"### {escape(title)}\n\n{table}\n\n{escape(note)}\n"


def latex(title: str, text: pd.DataFrame, note: str) -> str:
    """It needs the booktabs package."""

    def escape(cell: str) -> str:
        return "".join(LATEX.get(each, "\\" * (each in "&%$#_{}") + each) for each in cell)

    header, *rows = (" & ".join(map(escape, line)) + r" \\" for line in _lines(text))
    opening = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(f'{title}. {note}')}}}",
        rf"\begin{{tabular}}{{l{'r' * (text.shape[1] - 1)}}}",
    ]
    return "\n".join(
        [*opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    )
