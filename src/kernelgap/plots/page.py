"""The answer as one HTML file that needs nothing else."""

import base64
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import jinja2
import numpy as np
import pandas as pd

from kernelgap.evaluation.answer import Answer
from kernelgap.evaluation.formats import caption, ranking_text, reach_text
from kernelgap.evaluation.verdict import final_fit
from kernelgap.plots.canvas import png
from kernelgap.plots.distance import plot_by_distance, plot_calibration
from kernelgap.plots.gaps import plot_posteriors, plot_worst_gaps

MOST_DRAWN_METHODS, METHODS_ACROSS = 18, 6
MOST_LINES = 8


@dataclass(frozen=True)
class Section:
    """What the page says of one dataset."""

    answer: Answer
    figures: dict[str, bytes] = field(default_factory=dict)

    @staticmethod
    def drawn(answer: Answer) -> Section:
        if answer.rows is None or answer.reach is None or answer.layout is None:
            return Section(answer)
        methods = answer.methods[:MOST_DRAWN_METHODS]
        groups = np.array_split(methods, math.ceil(len(methods) / METHODS_ACROSS))
        figures = {
            f"distance-{number}": plot_by_distance(answer.reach, group.tolist(), answer.layout)
            for number, group in enumerate(groups, 1)
        }
        figures["calibration"] = plot_calibration(answer.rows, methods)
        figures["worst"] = plot_worst_gaps(answer, Section(answer).featured)
        figures["posteriors"] = plot_posteriors(answer, methods)
        return Section(answer, {name: png(figure) for name, figure in figures.items()})

    @property
    def featured(self) -> str:
        chosen = self.answer.ranking.recommended
        return chosen if chosen in self.answer.methods else self.answer.methods[0]

    @property
    def table(self) -> pd.DataFrame:
        return ranking_text(self.answer.ranking)

    @property
    def caption(self) -> str:
        return caption(self.answer.ranking)

    @property
    def reach(self) -> pd.DataFrame:
        reach, layout = self.answer.reach, self.answer.layout
        return reach_text(reach, self.answer.methods, layout) if reach and layout else pd.DataFrame()

    @property
    def tested(self) -> str:
        """What was held out."""
        if (rows := self.answer.rows) is None or self.answer.layout is None:
            return ""
        own = rows[rows["method"] == self.featured]
        fits, sizes = own["unit"].nunique(), own[own["split"] == "ood"].groupby(["unit", "task", "gap"]).size()
        text = f"Each method was scored on {len(own):,} held-out values of {self.answer.layout.y}, from {fits} fit"
        text += "s" * (fits > 1)
        if self.answer.layout.shape == "series" and len(sizes) > 1 and (own["split"] == "ood").all():
            lengths = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
            text += f", in {len(sizes):,} stretches of {lengths} row" + "s" * int(sizes.max() > 1)
        return f"{text}."

    @property
    def found(self) -> tuple[str, pd.Series] | None:
        """A run of `auto` that chose as most did, and how many those are."""
        runs = self.answer.ranking.runs
        if "tags.kernelgap.formula" not in runs or (runs := runs.dropna(subset="tags.kernelgap.formula")).empty:
            return None
        terms = runs["tags.kernelgap.formula"].str.findall(r"(\w+)\(").str.join(" ")
        alike = runs[terms == terms.mode()[0]]
        return f"{len(alike)} of its {len(runs)} fits chose these terms. One of them found:", alike.iloc[-1]

    @property
    def troubles(self) -> list[str]:
        """The runs' errors and notes, the commonest first."""
        runs = self.answer.ranking.runs.reindex(columns=["method", "tags.kernelgap.error", "tags.kernelgap.notes"])
        counts: Counter[tuple[str, str]] = Counter()
        for method, error, notes in runs.astype(object).fillna("").to_numpy():
            gists = [re.sub(r" \(.*\)", "", note) for note in notes.split("; ")]
            counts.update((method, text) for text in (error and f"it failed: {error}", *gists) if text)
        by_text: dict[str, list[str]] = {}
        for (method, text), count in counts.most_common():
            by_text.setdefault(text, []).append(f"{method} ({count})")
        everyone = runs["method"].nunique()
        lines = [
            f"{'Every method' if len(names) == everyone > 1 else ', '.join(names)}: {text}."
            for text, names in by_text.items()
        ]
        return sorted(lines, key=lambda line: ": it failed: " not in line)[:MOST_LINES]

    @property
    def commands(self) -> dict[str, list[str]]:
        ranking, commands = self.answer.ranking, {}
        if command := final_fit(ranking):
            commands[f"Fit {ranking.recommended} on all the data"] = [command]
        sweeps = ranking.runs.reindex(columns=["tags.kernelgap.sweep_command", "tags.kernelgap.command"])
        repeats = sweeps.iloc[:, 0].astype(object).fillna(sweeps.iloc[:, 1]).dropna().unique()
        return commands | {"Repeat the runs": list(repeats[-MOST_LINES:])}


def page(title: str, sections: Sequence[Section], footer: str) -> str:
    """Every name and label is escaped."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = environment.from_string(files("kernelgap.plots").joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(title=title, sections=sections, footer=footer)
