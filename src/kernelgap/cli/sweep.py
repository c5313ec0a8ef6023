"""A sweep from checked jobs to its table and its list of failures."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from kernelgap.cli import tables
from kernelgap.cli.pool import Aside
from kernelgap.errors import KernelgapError
from kernelgap.evaluation import identity
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.ranking import Ranking, rank
from kernelgap.evaluation.summary import Summary, is_benchmark
from kernelgap.evaluation.verdict import verdict
from kernelgap.runtime.progress import progress
from kernelgap.tracking import views
from kernelgap.tracking.job import Job, Outcome
from kernelgap.tracking.secrets import redact_text
from kernelgap.tracking.server import watching
from kernelgap.tracking.store import ERROR_TAG, Row, Store, explained

type Check = Callable[[Sequence[Job]], int]
"""Refuses misconfigured jobs, and says how many can run at once."""
type Launch = Callable[[Sequence[Job], int, Callable[[int], None]], Iterable[Outcome]]
"""Takes the jobs, that number, and a function that counts the jobs done."""


def _row(outcome: Outcome) -> Row:
    if outcome.run:
        return outcome.run
    job = outcome.job
    tags = identity.of_job(job.params, job.method, job.dataset) | job.tracking["tags"]
    entries = {
        f"{kind}.{key}": value for kind, part in (("params", job.params), ("tags", tags)) for key, value in part.items()
    }
    return {"status": "FAILED", "start_time": 0, f"tags.{ERROR_TAG}": outcome.error} | entries


def recover(jobs: Sequence[Job], error: str) -> list[Outcome]:
    """When a stock launcher breaks down, the store knows which jobs had finished."""
    finished: dict[str, Row] = {}
    for uri in {job.tracking["uri"] for job in jobs}:
        with explained((store := Store.open(uri)).uri):
            runs = store.search(list(store.experiments().values()), f"tags.`kernelgap.sweep` = '{jobs[0].sweep}'")
        finished |= {run["tags.kernelgap.command"]: run for run in runs if run["status"] == "FINISHED"}
    return [
        Outcome(job, finished[job.command]) if job.command in finished else Outcome(job, error=error) for job in jobs
    ]


def run_sweep(jobs: Sequence[Job], check: Check, launch: Launch, aside: Aside) -> list[Outcome]:
    stores = {uri: Store.open(uri, create=True) for uri in {job.tracking["uri"] for job in jobs}}
    workers = check(jobs)
    places = dict.fromkeys((job.tracking["uri"], str(job.tracking["experiment"])) for job in jobs)
    links = [f"Runs:    {stores[uri].prepare(experiment)}" for uri, experiment in places]
    status = "KILLED"
    try:
        with progress("Runs", len(jobs), delay=0) as advance, watching([store.uri for store in stores.values()]):
            outcomes = list(launch(jobs, workers, advance))
        status = "FAILED"
    finally:
        for store in stores.values():
            store.close_sweep(jobs[0].sweep, status)
    _summarise(outcomes, links, aside)
    return outcomes


def _reported(job: Job, rankings: list[Ranking]) -> tuple[dict[str, list[str]], list[str]]:
    """Log the sweep's page, and give each dataset's verdict and the links to it."""
    from kernelgap.tracking.reports import Report, numbers

    store = Store.open(job.tracking["uri"])
    report = Report(store, f"{job.tracking['experiment']}, sweep {job.sweep}", rankings)
    run_id, page = report.log(numbers(rankings), {})
    links = [f"Page:    {file}"] if (file := store.local_artifact(run_id, views.PAGE)) else []
    return {answer.ranking.data: answer.verdict for answer in report.answers}, [
        *links,
        f"Ranking: {views.link(store.uri, page)}",
    ]


def _rank(outcomes: Sequence[Outcome], aside: Aside) -> list[str]:
    """Print the tables, and give the links to their page. Nothing that befalls the page costs a sweep its tables."""
    rankings = rank(group_runs(pd.DataFrame(map(_row, outcomes))))
    try:
        verdicts, links = aside(_reported, outcomes[0].job, rankings)
    except Exception as error:
        verdicts, links = {}, [f"The page could not be made: {redact_text(str(error))}"]
    for ranking in rankings:
        tables.print_ranking(ranking, verdicts.get(ranking.data) or verdict(ranking))
    if is_benchmark(rankings) and sum(len(ranking.paired) > 0 for ranking in rankings) > 1:
        summary = Summary.of(rankings)
        tables.print_table("All datasets", summary.text, summary.caption("in brackets"))
    return links


def _summarise(outcomes: Sequence[Outcome], links: list[str], aside: Aside) -> None:
    finished = [outcome.run for outcome in outcomes if outcome.run]
    failed = [outcome for outcome in outcomes if not outcome.run]
    if finished:
        links = [*links, *_rank(outcomes, aside)]
    notes = Counter(
        note.partition(" (")[0] for run in finished for note in run.get("tags.kernelgap.notes", "").split("; ") if note
    )
    for note, count in notes.most_common():
        print(f"In {count} of {len(outcomes)} runs, {note}.", file=sys.stderr)
    reused = sum(outcome.reused for outcome in outcomes)
    print(
        f"Sweep {outcomes[0].job.sweep}: {len(finished) - reused} finished, {reused} reused, {len(failed)} failed.",
        *links,
        sep="\n",
        file=sys.stderr,
    )
    for failure in failed:
        print(f"\nFailed: {failure.error}\n  {failure.job.command}", file=sys.stderr)
    if failed:
        raise KernelgapError(
            f"{len(failed)} of {len(outcomes)} runs failed. Add tracking.resume=true to redo only those"
        )
