"""Which jobs a sweep makes, and what they are called."""

import os
import shlex

import pandas as pd
import pytest
import yaml

from helpers import artifact, client, runs, tides
from kernelgap.cli.compose import Composer, config_loader
from kernelgap.cli.plan import plan

COMPARE = ("-m", "experiment=compare", "dataset.path=t.csv")
STUDY = ["method=mean,interpolation,rbf,matern_bayes,seasonal"]


def planned(study, *typed):
    return list(plan(Composer(config_loader(None)), study, typed, "sweep").values())


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("method=rbf", "rbf"),
        ("kernel=rbf", "rbf gp auto"),
        ("seed=1", "auto"),
        ("model.warp=log model.noise_std=1", "auto"),
        ("kernel=matern", "matern gp auto"),
        ("model.mean=0", "matern gp auto"),
        ("inference=optimize", "matern gp optimize"),
        ("method=rbf kernel.lengthscale=2", "rbf"),
        ("method=student_t kernel=rbf", "student_t"),
        ("method=rbf kernel=seasonal", "seasonal gp optimize"),
        ("method=matern_bayes inference=optimize", "matern gp optimize"),
        ("method=mean kernel=rbf", "rbf gp optimize"),
        ("method=mean model.mean=linear", "mean model.mean=linear"),
        ("method=matern12 kernel.nu=2.5", "matern12 kernel.nu=2.5"),
        ("method=plug_in_t model.plug_in=false", "plug_in_t model.plug_in=False"),
    ],
)
def test_a_name_is_true(words, name):
    job = Composer(config_loader(None)).job(words.split())
    assert job.method == name
    assert ("role" in job.tracking["tags"]) == name.startswith("mean")


def test_a_users_kernel_meets_the_real_rivals():
    jobs = planned(STUDY, "kernel=fkl", "model.mean=linear")
    assert [(job.method, job.choices["kernel"], job.config["model"]["mean"]) for job in jobs] == [
        ("mean", "flat", None),
        ("interpolation", "random_walk", None),
        ("fkl gp bayes", "fkl", "linear"),
    ]


def test_a_key_goes_to_the_jobs_in_which_it_has_an_effect():
    jobs = planned([], "method=mean,rbf,seasonal", "kernel.period=6,12")
    assert [(job.method, job.config["kernel"].get("period")) for job in jobs] == [
        ("mean", None),
        ("rbf", None),
        ("seasonal", 6),
        ("seasonal", 12),
    ]
    jobs = planned([], "dataset=nile", "dataset.holdout=none,gap", "dataset.holdout_size=5,9")
    assert ["holdout_size" in job.command for job in jobs] == [False, True, True]


@pytest.mark.slow
def test_compare_runs_every_fold_and_records_who_each_run_is(kernelgap, folder):
    tides().to_csv("t.csv", index=False)
    out = kernelgap(*COMPARE, "dataset.folds=9", "method=mean").out
    tags = [[run.data.tags[f"kernelgap.{key}"] for key in ("method", "dataset", "fold")] for run in runs(folder)]
    assert tags == [["mean", "t.csv", str(fold)] for fold in range(9)]
    out = kernelgap(
        *COMPARE,
        "dataset.folds=2",
        "kernel=matern12",
        "dataset.holdout_size=3",
        "hydra.sweeper.methods.series=[auto,rbf,ets,mean]",
    ).out
    ranked = {line.split()[0] for line in out.splitlines() if " ± " in line}
    assert ranked == {"matern12", "ets", "mean", "Mean"}
    last = pd.read_csv(artifact(folder, runs(folder)[-1].info.run_id, "predictions.csv"))
    assert (last["split"] == "ood").sum() == 3
    kernelgap(*shlex.split(out.split("on all the data:")[1])[1:])


def test_a_glob_is_a_sweep(kernelgap, folder):
    kernelgap("-m", "kernel=glob(matern*,exclude=matern)")
    assert [run.data.params["kernel"] for run in runs(folder)] == ["matern12", "matern32", "matern52"]


@pytest.mark.slow
def test_a_users_generator_is_one_dataset_and_a_table_is_never_several(kernelgap, folder):
    (folder / "own" / "dataset").mkdir(parents=True)
    (folder / "own" / "dataset" / "walk.yaml").write_text("_target_: walks.walk\ndrawn: true\n")
    (folder / "own" / "walks.py").write_text(
        "import numpy as np, kernelgap\ndef walk(drawn: bool, seed: int):\n"
        "    return kernelgap.from_frame({'t': range(30), 'y': np.random.default_rng(seed * drawn).random(30)})\n"
    )
    kernelgap("-m", "--config-dir=own", "dataset=walk", "dataset.drawn=true,false", "seed=0,1", "method=mean")
    kernelgap("report", "--csv", "table.csv")
    assert pd.read_csv("table.csv")[["runs", "units"]].to_numpy().tolist() == [[2, 2], [2, 1]]


def test_a_fold_of_format_1_reruns_as_it_was_and_joins_its_table(kernelgap, folder):
    words = ("dataset=nile", "dataset.fold=2", "dataset.holdout_size=3", "dataset.adjacent=true", "kernel=rbf")
    words += ("inference=optimize",)
    run_id = kernelgap(*words).run_id
    file = artifact(folder, run_id, "config.yaml")
    config = yaml.safe_load(file.read_text())
    del config["dataset"]["adjacent"]
    config["kernel"]["lengthscale"] = {"median": 50, "spread": 0.01}  # which that release's optimize ignored
    file.write_text(yaml.safe_dump(config))
    client(folder).log_artifact(run_id, str(file))
    client(folder).set_tag(run_id, "kernelgap.format", "1")
    client(folder).delete_tag(run_id, "kernelgap.method_id")
    assert "Reproduced" in kernelgap("rerun", run_id).out
    kernelgap("report", "--csv", "table.csv")
    assert pd.read_csv("table.csv")[["data", "method", "runs"]].to_numpy().tolist() == [["nile", "rbf", 1]]


def test_hydras_features_work_or_are_refused_by_name(kernelgap, folder):
    kernelgap("kernel=rbf", "+hydra.job.env_set.PLACE=here", "+tracking.tags.place=${oc.env:PLACE}")
    assert runs(folder)[0].data.tags["place"] == os.environ["PLACE"] == "here"
    (folder / "hooks.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Hook(Callback):\n    def on_job_end(self, config, job_return, **_):\n        print('ended')\n"
    )
    hook = "+hydra.callbacks.mine._target_=hooks.Hook"
    assert "ended" in kernelgap("-m", "kernel=rbf", hook).out
    for words in ([], ["-m", "hydra/launcher=local"]):
        assert "hydra.callbacks.mine has on_job_end" in kernelgap(hook, *words, ok=False).err
    (folder / "own" / "hydra" / "sweeper").mkdir(parents=True)
    (folder / "own" / "hydra" / "sweeper" / "optuna.yaml").write_text("_target_: hydra_optuna_sweeper.OptunaSweeper\n")
    assert "optuna is not supported" in kernelgap("-m", "--config-dir=own", "hydra/sweeper=optuna", ok=False).err


def test_a_users_annotations_may_name_types_imported_only_for_checking(kernelgap, folder):
    for group, target in (("dataset", "walk"), ("kernel", "Smooth")):
        (folder / "own" / group).mkdir(parents=True)
        (folder / "own" / group / "typed.yaml").write_text(f"_target_: typed.{target}\n")
    (folder / "own" / "typed.py").write_text(
        "import kernelgap as kg\n"
        "def walk(seed: int = 0) -> Dataset:\n"
        "    return kg.from_frame({'t': range(20), 'y': [(seed + t * t) % 7 for t in range(20)]})\n"
        "class Smooth(kg.kernels.RBF):\n"
        "    def __init__(self, lengthscale: Setting = None):\n"
        "        super().__init__(lengthscale)\n"
    )
    kernelgap("--config-dir=own", "dataset=typed", "kernel=typed", "+kernel.lengthscale=2", "inference=optimize")
    assert runs(folder, "FINISHED")[0].data.metrics["fit.lengthscale"] == 2
