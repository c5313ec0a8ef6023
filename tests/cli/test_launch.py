import shlex
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from helpers import artifact, client, results, runs, tides, wave
from kernelgap import KernelgapError, fit, score
from kernelgap.cli.compose import Composer, config_loader
from kernelgap.cli.main import CONF
from kernelgap.methods import storage
from kernelgap.methods.building import Experiment


def options(group):
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def test_a_run_logs_what_the_design_lists(kernelgap, folder):
    out = kernelgap("kernel=rbf", "inference=lengthscale", "seed=3", "decay_rate=true").out
    (run,) = runs(folder, "FINISHED")
    splits = [f"{name}_{split}" for name in ("nlml", "diag_nlml", "rmse", "coverage") for split in ("id", "ood")]
    fitted = [f"fit.{name}" for name in ("lengthscale", "variance", "mean", "noise_std", "decay_rate")]
    assert {"nlml_train", "regret_ood", "seconds.fit", "seconds.total", *splits, *fitted} <= run.data.metrics.keys()
    assert f"{run.data.metrics['rmse_ood']:.6g}" in out
    expected = {
        "dataset": "gap",
        "kernel": "rbf",
        "model": "gp",
        "inference": "lengthscale",
        "seed": "3",
        "dataset.truth.nu": "0.5",
    }
    assert expected.items() <= run.data.params.items()
    assert {"kernelgap.code", "kernelgap.data", "kernelgap.sweep", "version.torch"} <= run.data.tags.keys()
    files = {each.path for each in client(folder).list_artifacts(run.info.run_id)}
    assert {
        "posterior.png",
        "lengthscale.png",
        "lengthscale.csv",
        "eigenspectrum.png",
        "config.yaml",
        "model.npz",
        "images",
    } < files
    table = pd.read_csv(artifact(folder, run.info.run_id, "predictions.csv")).query("split == 'ood'")
    assert np.sqrt(((table["y"] - table["mean"]) ** 2).mean()) == pytest.approx(run.data.metrics["rmse_ood"])
    assert yaml.safe_load(artifact(folder, run.info.run_id, "config.yaml").read_text())["model"]["noise_std"] == 0.01
    kernelgap(*shlex.split(run.data.tags["kernelgap.command"])[1:])
    assert results(runs(folder)[1]) == results(run)


def test_a_spectral_multi_task_run_logs_its_tables(kernelgap, folder):
    pd.concat([tides(30).assign(site="=a"), tides(20).assign(site="b")]).to_csv("t.csv", index=False)
    run_id = kernelgap(
        "dataset=csv", "dataset.path=t.csv", "dataset.task=site", "kernel=fkl", "inference.iterations=16"
    ).run_id
    assert pd.read_csv(artifact(folder, run_id, "tasks.csv"))["site"].tolist() == ["'=a", "b"]
    spectrum = pd.read_csv(artifact(folder, run_id, "spectrum.csv")).query("task == 'b'")
    assert spectrum.loc[spectrum["frequency"] > 0.03].set_index("frequency")["density"].idxmax() == pytest.approx(
        1 / (4 * np.pi), abs=0.015
    )
    assert "rmse_id" not in runs(folder)[0].data.metrics


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("kernel=rfb", "Did you mean rbf? Choose from: arccos1"),
        ("kernel.lenghtscale=1", "Did you mean lengthscale?"),
        ("+kernel.lenghtscale=1", "Did you mean lengthscale?"),
        ("+sed=1", "Did you mean seed?"),
        ("+tracking.url=x", "Did you mean uri?"),
        ("kernel.lengthscale=-1", "kernel.lengthscale must be a positive number"),
        ("kernel.lengthscale=long", "kernel.lengthscale=long is not valid: expected a number"),
        ("kernel.lengthscale={low:2,high:1}", "must be below"),
        ("kernel.lengthscale={lo:2}", "low, high, median, relative"),
        ("kernel.lengthscale=[1,2]", "has 2 values"),
        ("kernel.nu=500", "kernel.nu must lie between"),
        ("model.noise_std=nan", "model.noise_std must be"),
        ("model=student_t model.df=2", "model.df must be above 2"),
        ("dataset=nile dataset.holdout=middle", "'gap', 'end', 'none'"),
        ("dataset=csv", "dataset.path is required"),
        ("dataset=csv dataset.path=absent.csv", "no file absent.csv"),
        ("dataset=csv dataset.y=h(m)", """'dataset.y="h(m)"'"""),
        ("kernel=fkl inference=optimize", "Use inference=bayes"),
        ("kernel=rbf,matern", "Add -m"),
        ("seed=-1", "seed must be"),
        ("device=gpu", "cpu, cuda"),
        ("tracking.uri=some/folder", "sqlite:///"),
        ("reprot", "neither a command"),
        ("--frobnicate", "--help"),
        ("predict 0123 a.csv", "no run 0123"),
        ("-m seed=0,1 kernel=rbf,periodic kernel.nu=1", "kernel.nu is not a known key"),
        ("-m method=mean,rbf kernel.period=12", "kernel.period is not a known key. Choose from: lengthscale"),
        ("method=mean kernel.period=12", "There are none to choose from"),
        ("dataset=nile dataset.holdout=none dataset.holdout_size=5", "dataset.holdout_size has no effect"),
        ("dataset=nile dataset.holdout_from=1900 dataset.holdout_to=1910 dataset.holdout_size=5", "has no effect"),
        ("-m dataset=nile seed=0,1 dataset.folds=4", "dataset.folds has no effect without dataset.fold"),
        ("dataset=csv dataset.path=a.csv dataset.split=s dataset.id_size=0.1", "dataset.id_size has no effect"),
        ("method=trees kernel=rbf", "kernel has no effect on method=trees"),
        ("method=rbf method.period=12", "A GP has kernel.period"),
        ("method=ets", "needs evenly spaced rows"),
        ("dataset=nile method=seasonal_naive", "needs a cycle"),
        ("dataset=airline method=ets method.period=12", "Dates count in days"),
        ("predict 0123", "either a FILE"),
        ("hydra/launcher=slurm", "has no effect without -m"),
        ("-m hydra.job.name=a,b", "cannot be swept"),
        ("hydra.job.chdir=true", "hydra.job.chdir is not supported"),
        ("+hydra.job.env_set.A=${seed}", "hydra.job.env_set.A differs between jobs"),
        ("-m kernel=glob(zz*)", "matches no option"),
        ("--resolve", "without --cfg"),
        ("predict 0123 a.csv --every 1h", "without --fill"),
        ("migrate --tracking-uri http://127.0.0.1:1", "is a server"),
        ("-m seed=range(3) kernel.lengthscale=1,-1", "must be a positive"),
        ("method=bnn depth=3", "There is a key method.depth"),
        ("method=deep_gp kernel=matern32", "method.kernel"),
        ("-m dataset=gap,nile dataset.n_train=5", "n_train is not a known key"),
        ("-m kernel=fkl model=gp,dct", "Use model=gp"),
        ("-m hydra/launcher=slurm seed=0,1", "cannot share a SQLite store"),
        *[("device=cuda", "needs a GPU")] * (not torch.cuda.is_available()),
    ],
)
def test_bad_input_gets_a_line_or_two_and_no_result(kernelgap, folder, words, message):
    result = kernelgap(*words.split(), ok=False)
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert not runs(folder, None if "-m" in words.split() else "FINISHED")


def test_a_failed_fit_is_a_failed_run_with_its_error(kernelgap, folder):
    kernelgap("kernel=rbf", "kernel.lengthscale=100", "kernel.variance=1", "model.noise_std=0", ok=False)
    (run,) = runs(folder, "FAILED")
    assert "singular" in run.data.tags["kernelgap.error"]
    assert not run.data.metrics


@pytest.mark.parametrize("name", ["tides 2020, café (1).csv", "${HOME}'s=~.csv"])
def test_a_file_name_needs_no_quoting_and_dropped_rows_are_counted(kernelgap, folder, name):
    tides().assign(level=lambda each: each["level"].mask(each.index < 2)).to_csv(folder / name, index=False)
    assert "2 rows with a missing" in kernelgap("dataset=csv", f"dataset.path={name}", "kernel=rbf").out
    (run,) = runs(folder)
    assert run.data.metrics["rows_dropped"] == 2
    kernelgap(*shlex.split(run.data.tags["kernelgap.command"])[1:])
    assert "Reproduced" in kernelgap("rerun", run.info.run_id).out


@pytest.mark.parametrize(
    "overrides",
    [
        ["seed=4", "dataset.noise_std=0.3", "kernel=periodic", "kernel.period={low:1,high:2}", "+tracking.tags.a=b"],
        ["kernel@dataset.truth=rbf", "dataset.truth.lengthscale=0.2", "kernel=fkl", "~decay_rate", "++decay_rate=true"],
        [
            "method=plug_in_t",
            "kernel=rbf",
            "experiment=compare",
            "dataset.path=a.csv",
            "dataset.x=[a,b]",
            "model.mean=${seed}",
        ],
        *(
            [
                f"experiment={name}",
                "model.df=5",
                "+dataset.path=a" if name != "compare" and name != "precipitation" else "dataset.path=a",
            ]
            for name in options("experiment")
        ),
        *([f"method={name}"] for name in options("method")),
    ],
)
def test_the_shortcut_composes_what_hydra_does(overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        expected = OmegaConf.to_container(compose("config", overrides), resolve=True)
    del expected["tracking"]["sweep"]
    for group in ("kernel", "model", "inference") if "method" in expected else ():
        del expected[group]
    if overrides == ["method=auto"]:
        expected["model"] = {"warp": None, "outliers": None, "noise": None, "noise_std": 0.01}
    composer = Composer(config_loader(None))
    assert composer.job(overrides).config == composer.job(overrides).config == expected


REFUSED = {
    "fkl": ("optimize", "lengthscale", "dct", "deep"),
    "spectral_mixture": ("lengthscale",),
    "flat": ("lengthscale",),
    "linear": ("lengthscale",),
    "sho": ("lengthscale",),
    "rotation": ("lengthscale",),
    "deep": ("lengthscale",),
}
QUICK = {
    "optimize": ["inference.iterations=3", "inference.starts=1"],
    "lengthscale": ["inference.points=2"],
    "bayes": ["inference.budget=1", "inference.samples=3", "inference.iterations=16"],
    "dct": ["model.nodes=12"],
    "deep": ["model.widths=[3]", "model.outputs=1"],
    "auto": ["inference.samples=1"],
    "spectral_mixture": ["kernel.components=1"],
}


KERNELS = sorted(set(options("kernel")) - {"category", "formula"})


@pytest.mark.parametrize("part", [0, *(pytest.param(part, marks=pytest.mark.slow) for part in range(1, 7))])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_cell_is_refused_or_gives_finite_metrics_and_a_model_that_reloads(kernel, part, tmp_path):
    """A part is every seventh cell. Its start moves with the kernel, so it has every model with every inference."""
    composer, data = Composer(config_loader(None)), wave(16)
    cells = list(product([kernel], options("model"), options("inference")))
    for cell in cells[(KERNELS.index(kernel) + part) % 7 :: 7]:
        chosen = [f"{group}={name}" for group, name in zip(("kernel", "model", "inference"), cell, strict=True)]
        config = composer.job(
            [*chosen, "model.noise_std=null", *(each for name in cell for each in QUICK.get(name, ()))]
        ).config
        parts = Experiment.of(config)
        if any(other in cell for name in cell for other in REFUSED.get(name, ())):
            with pytest.raises(KernelgapError, match=r"Use (model|inference)="):
                fit(data, parts.method)
            continue
        posterior = fit(data, parts.method)
        assert np.isfinite(list(score(posterior, data).values())).all(), cell
        (tmp_path / "model.npz").write_bytes(storage.dump(posterior, config))
        pd.testing.assert_frame_equal(
            storage.load(tmp_path / "model.npz").predict(data.ood.x), posterior.predict(data.ood.x)
        )


def test_a_run_writes_only_in_mlruns_and_loads_neither_numba_nor_the_network(shell, tmp_path):
    """The folder's name holds the characters that make a SQLite URI open another file."""
    (work := tmp_path / "50%25 of? it").mkdir()
    (home := tmp_path / "home").mkdir()
    program = (
        "import sys; sys.addaudithook(lambda event, _: "
        "event in ('socket.connect', 'socket.getaddrinfo') and print('NETWORK'));"
        "from kernelgap.cli.main import main; main(); print('numba' in sys.modules)"
    )
    before = set(tmp_path.iterdir())
    out = shell(
        "-c", program, program="python", cwd=work, env={"HOME": str(home), "PYTEST_CURRENT_TEST": "", "CI": ""}
    ).out
    assert out.endswith("False\n")
    assert "NETWORK" not in out
    assert ([each.name for each in work.iterdir()], list(home.iterdir()), set(tmp_path.iterdir())) == (
        ["mlruns"],
        [],
        before,
    )
    assert artifact(work, runs(work, "FINISHED")[0].info.run_id, "posterior.png").stat().st_size > 10_000


def test_help_and_the_library_import_no_more_than_they_need(shell):
    listing = "print(sorted({'torch', 'hydra', 'mlflow'} & sys.modules.keys()))"
    assert shell("-c", f"import sys, kernelgap.cli.main; {listing}", program="python").out == "[]\n"
    assert (
        shell(
            "-c",
            f"import sys, kernelgap.library.fitting, kernelgap.plots, kernelgap.serving; {listing}",
            program="python",
        ).out
        == "['torch']\n"
    )
    assert "matern52" in shell("--help").out


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize(("rows", "message"), [(15_000, "GB is free"), (40_000, "past the limit of 20,000")])
def test_a_job_that_is_too_large_is_refused_under_a_cap_on_memory(shell, folder, rows, message):
    import resource

    pd.DataFrame(np.random.default_rng(0).random((rows, 2)), columns=["x", "y"]).to_csv(folder / "big.csv", index=False)
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)}
    error = shell("dataset=csv", "dataset.path=big.csv", "kernel=rbf", "model.solver=dense", ok=False, **capped).err
    assert message in error
    assert "matern32" in error
