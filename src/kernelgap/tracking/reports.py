"""A report as a run of the experiment `reports`."""

import re
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version

import pandas as pd

from kernelgap.data.writing import as_csv
from kernelgap.evaluation.answer import Answer
from kernelgap.evaluation.ranking import Ranking
from kernelgap.plots.page import Section, page
from kernelgap.tracking import views
from kernelgap.tracking.runs import predictions_of
from kernelgap.tracking.store import Store, explained

MOST_DRAWN_DATASETS = 6


def file_name(number: int, ranking: Ranking, part: str = "") -> str:
    return f"{number}-{re.sub(r'[^A-Za-z0-9.=-]+', '_', ranking.data)[:80]}{part}.png"


def numbers(rankings: Sequence[Ranking]) -> pd.DataFrame:
    return pd.concat({ranking.data: ranking.table for ranking in rankings}, names=["data"]).reset_index()


def _last_sweep(ranking: Ranking) -> str:
    """A sweep's ID starts with its time."""
    return max(ranking.runs.get("tags.kernelgap.sweep", pd.Series()).dropna(), default="")


@dataclass(frozen=True)
class Report:
    store: Store
    title: str
    rankings: Sequence[Ranking]

    @cached_property
    def answers(self) -> list[Answer]:
        """Those of the latest sweep come first. Past a few there are only tables, which need no run's predictions."""
        read = partial(predictions_of, self.store)
        rankings = sorted(self.rankings, key=_last_sweep, reverse=True)
        return [
            Answer(ranking, read if place < MOST_DRAWN_DATASETS else lambda run: None)
            for place, ranking in enumerate(rankings)
        ]

    @cached_property
    def sections(self) -> list[Section]:
        return list(map(Section.drawn, self.answers))

    @cached_property
    def html(self) -> str:
        footer = f"{self.title}. Written by kernelgap {version('kernelgap')} on {time.strftime('%Y-%m-%d')}."
        if len(self.rankings) > MOST_DRAWN_DATASETS:
            footer += f" Only the first {MOST_DRAWN_DATASETS} datasets have figures."
        return page(self.title, self.sections, footer)

    def _description(self) -> str:
        paragraphs = []
        for section in self.sections:
            lines = [textwrap.fill(line, 110) for line in section.answer.verdict]
            paragraphs += ["\n".join([section.answer.ranking.data, *lines]), section.table.to_string(index=False)]
        return views.description({f"Ranking. The whole page is the artifact {views.PAGE}": "\n\n".join(paragraphs)})

    def log(self, table: pd.DataFrame, figures: dict[str, bytes]) -> tuple[str, str]:
        """The new run's ID, and the path of its page in the UI."""
        files = figures | {views.PAGE: self.html.encode(), "report.csv": as_csv(table).encode()}
        for number, section in enumerate(self.sections, 1):
            ranking = section.answer.ranking
            files |= {f"figures/{file_name(number, ranking, f'-{name}')}": png for name, png in section.figures.items()}
        if curves := {answer.ranking.data: answer.reach.curves for answer in self.answers if answer.reach}:
            files["distance.csv"] = as_csv(pd.concat(curves, names=["data"]).reset_index()).encode()
        with explained(self.store.uri):
            self.store.save_view(experiment := self.store.experiment(views.REPORTS))
            tags = {views.DESCRIPTION: self._description()}
            run = self.store.client.create_run(experiment, tags=tags, run_name=self.title).info
            self.store.upload(run, files)
            self.store.client.set_terminated(run.run_id)
        return run.run_id, views.report_page(experiment, run.run_id)
