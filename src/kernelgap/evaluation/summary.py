"""One table of methods by datasets, as a paper has it."""

import math
from dataclasses import dataclass
from pathlib import PurePath

import pandas as pd

from kernelgap.errors import KernelgapError
from kernelgap.evaluation.formats import latex_table, tex
from kernelgap.evaluation.ranking import Ranking, direction

NAMES = {
    "diag_nlml_ood": "Negative log density of each held-out value",
    "rmse_ood": "RMSE on held-out values",
    "crps_ood": "CRPS on held-out values",
    "coverage_ood": "Coverage of 95% intervals",
}
BEHIND = "†"


def is_benchmark(rankings: list[Ranking]) -> bool:
    """Whether every table was cut into thirds, and some can be ranked."""
    finished = [ranking for ranking in rankings if len(ranking.paired)]
    return bool(finished) and all(
        ranking.runs.get("params.dataset.holdout", pd.Series([""])).eq("thirds").all() for ranking in rankings
    )


@dataclass(frozen=True)
class Summary:
    metric: str
    cells: pd.DataFrame  # by data and method: mean, se, best, behind
    ranks: pd.Series  # by method, best first; NaN for one that lacks a dataset

    @staticmethod
    def of(rankings: list[Ranking]) -> Summary:
        rankings = [ranking for ranking in rankings if len(ranking.paired)]
        if len(metrics := {ranking.metric for ranking in rankings}) != 1:
            raise KernelgapError(
                "One table needs finished runs, and one metric that has a better and a worse. Give --metric"
            )
        metric, cells = metrics.pop(), {}
        for ranking in rankings:
            table = ranking.table[ranking.table["competes"]]
            marks = {"best": table["difference"] <= 0, "behind": table["difference"] > table["interval"]}
            cells[ranking.data] = pd.DataFrame({"mean": table[metric], "se": table[f"{metric}_se"], **marks})
        losses = pd.DataFrame({ranking.data: ranking.paired.mean() for ranking in rankings})
        losses = losses.reindex(list(dict.fromkeys(name for ranking in rankings for name in ranking.table.index)))
        ranks = losses.dropna().rank().mean(axis=1).reindex(losses.index).sort_values(kind="stable")
        return Summary(metric, pd.concat(cells, names=["data", "method"]), ranks)

    def caption(self, best: str) -> str:
        better = {"higher": "higher is better", "nominal": "the nearest to 0.95 is best"}.get(
            str(direction(self.metric)), "lower is better"
        )
        lacking = " A method has no figure where it lacks a split, and then no rank." if self.ranks.isna().any() else ""
        return (
            f"{NAMES.get(self.metric, self.metric)}: mean ± standard error over splits; {better}. The best is {best}. "
            f"{BEHIND} marks a method that it leads significantly (paired t-test at 5%, corrected for all pairs)."
            + lacking
        )

    def _table(self, plain: str, best: str, error: str, behind: str) -> pd.DataFrame:
        """The arguments are each part's template. A column has the decimals that its best method earns."""
        table = pd.DataFrame({"method": self.ranks.index}, self.ranks.index)
        datasets = self.cells.index.unique("data")
        stems = [PurePath(data).stem if " " not in data else data for data in datasets]
        for data, name in zip(datasets, stems if len(set(stems)) == len(stems) else datasets, strict=True):
            cells = self.cells.loc[data]
            leader = cells[cells["best"]].iloc[0]
            scale = leader["se"] if leader["se"] > 1e-9 * abs(leader["mean"]) else abs(leader["mean"]) / 100
            digits = min(max(0, -math.floor(math.log10(scale / 3))), 8) if scale > 0 else 2
            table[name] = pd.Series(
                {
                    cell.Index: (best if cell.best else plain).format(f"{cell.mean:.{digits}f}")
                    + ("" if math.isnan(cell.se) else error.format(f"{cell.se:.{digits}f}"))
                    + (behind if cell.behind else "")
                    for cell in cells.itertuples()
                }
            )
        return table.assign(**{"mean rank": self.ranks.map("{:.1f}".format, na_action="ignore")}).fillna("")

    @property
    def text(self) -> pd.DataFrame:
        return self._table("{}", "({})", " ± {}", f" {BEHIND}")

    @property
    def latex(self) -> str:
        table = self._table("{}", r"\mathbf{{{}}}", r"_{{\pm {}}}", r"^{\dagger}")
        rows = [
            [tex(method), *(f"${cell}$" if cell else "--" for cell in cells)] for method, *cells in table.to_numpy()
        ]
        caption = tex(self.caption("in bold"))
        return latex_table(caption, [list(map(tex, table.columns)), *rows], r"\footnotesize\setlength{\tabcolsep}{3pt}")
