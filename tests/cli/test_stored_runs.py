"""rerun, predict and export."""

import io
import json
import shutil
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest
import yaml

from helpers import artifact, client, free_port, listening, runs, tides, wait_for
from kernelgap.tracking.location import sqlite_uri

TABLE = ("dataset=csv", "dataset.path=t.csv")


@pytest.fixture
def table(folder):
    frame = tides()
    frame.to_csv("t.csv", index=False)
    return frame


def test_rerun_says_whether_it_reproduced_and_takes_overrides(kernelgap, folder):
    run_id = kernelgap("kernel=rbf", "inference=bayes", "inference.samples=10", "seed=2", "dataset.n_id=0").run_id
    assert "Reproduced" in kernelgap("rerun", run_id).out
    out = kernelgap("rerun", run_id, "kernel=matern12", "dataset.noise_std=0.1").out
    assert "What differs" in out
    params = runs(folder)[-1].data.params
    assert [params[key] for key in ("kernel", "kernel.nu", "model.noise_std", "inference.samples", "seed")] == [
        "matern12",
        "0.5",
        "0.1",
        "10",
        "2",
    ]


def test_a_rival_rerun_as_a_kernel_is_no_rival(kernelgap, folder):
    kernelgap("rerun", kernelgap("method=mean").run_id, "method=rbf")
    assert [run.data.tags.get("role") for run in runs(folder)] == ["rival", None]


def test_rerun_refuses_changed_data_unless_it_is_accepted(kernelgap, table):
    run_id = kernelgap(*TABLE, "kernel=rbf").run_id
    table.to_csv("moved.csv", index=False)
    table[1:].to_csv("t.csv", index=False)
    assert "Reproduced" in kernelgap("rerun", run_id, "dataset.path=moved.csv").out
    for more in ([], ["seed=1"], ["kernel=matern"]):
        assert "--accept-changed-data" in kernelgap("rerun", run_id, *more, ok=False).err
    assert "kernelgap.data" in kernelgap("rerun", run_id, "--accept-changed-data").out


@pytest.mark.parametrize(
    "target",
    ["os.mkdir", "kernelgap.data.ghcn.Path.mkdir", "kernelgap.tracking.server.serving", "kernelgap.data:ghcn.Path"],
)
def test_a_stored_config_runs_no_other_code_without_trust(kernelgap, folder, target):
    run_id = kernelgap("kernel=rbf").run_id
    file = artifact(folder, run_id, "config.yaml")
    config = yaml.safe_load(file.read_text())
    config["dataset"]["truth"] = {"_target_": target, "path": "made"}
    file.write_text(yaml.safe_dump(config))
    client(folder).log_artifact(run_id, str(file))
    assert "--trust" in kernelgap("rerun", run_id, ok=False).err
    assert not (folder / "made").exists()


def test_a_stored_config_cannot_read_the_environment(kernelgap, folder, monkeypatch):
    monkeypatch.setenv("PRIVATE", "my own business")
    run_id = kernelgap("kernel=rbf", r"+tracking.tags.note='\${oc.env:PRIVATE}'").run_id
    kernelgap("rerun", run_id)
    assert runs(folder)[-1].data.tags["note"] == "${oc.env:PRIVATE}"


def test_no_secret_is_stored(kernelgap, folder, monkeypatch):
    from kernelgap.tracking import secrets

    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-one")
    monkeypatch.setenv("DB_PWD", "h2")
    monkeypatch.setenv("PWD", "/home/ada")
    secrets._in_environment.cache_clear()
    tags = (
        "note=${oc.env:SERVICE_TOKEN}",
        "password='hunter2,two'",
        "db_pass=hunter2-five",
        "login={token:hunter2-six}",
        "db_pwd=hunter2-seven",
        "header='Bearer hunter2.eight'",
        "dsn='Uid=ada;Pwd=hunter2-nine'",
        "short=${oc.env:DB_PWD}",
        "here=${oc.env:PWD}",
        "low_pass=0.3",
        "source='https://ada:hunter2-three@example.org/a?token=hunter2-four'",
    )
    result = kernelgap("-m", "kernel=rbf", "seed=0,1", *(f"+tracking.tags.{each}" for each in tags))
    assert len(runs(folder, "FINISHED")) == 2
    assert [runs(folder)[0].data.tags[key] for key in ("low_pass", "short", "here")] == ["0.3", "***", "/home/ada"]
    assert "hunter2" not in result.out + result.err
    assert not [file for file in folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_predict_equals_the_runs_own_table_after_the_file_is_gone_and_the_store_has_moved(
    kernelgap, folder, monkeypatch
):
    frame = pd.concat([tides(30).assign(site="a", err=0.1), tides(40).assign(site="b", err=0.3)])
    frame.to_csv("t.csv", index=False)
    run_id = kernelgap(
        *TABLE,
        "dataset.task=site",
        "dataset.y_err=err",
        "model=student_t",
        "model.mean=linear",
        "kernel=rbf",
        "inference=bayes",
        "inference.samples=9",
    ).run_id
    own = pd.read_csv(artifact(folder, run_id, "predictions.csv"))
    (moved := folder / "else where").mkdir()
    shutil.move("mlruns", moved)
    (folder / "t.csv").unlink()
    monkeypatch.chdir(moved)
    frame.drop(columns="level").rename(columns=str.upper).to_csv("new.csv", index=False, sep=";")
    kernelgap("predict", run_id, "new.csv", "--output", "out.csv")
    out = pd.read_csv("out.csv")
    assert list(out) == ["site", "date", "mean", "std", "std_latent", "lower", "upper", "distance", "backtest"]
    pd.testing.assert_frame_equal(out.iloc[:, :5], own[out.columns[:5]], rtol=1e-10)
    assert artifact(moved, run_id, "posterior.png").stat().st_size > 10_000
    frame.assign(site="c").to_csv("new.csv", index=False)
    assert "'c' is no task" in kernelgap("predict", run_id, "new.csv", "--output", "out.csv", ok=False).err
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), out)


def test_fill_and_seeded_draws(kernelgap, table):
    holes = table.index.isin(range(20, 24))
    table.assign(level=table["level"].mask(holes, -99.0), note="=kept").to_csv("t.csv", index=False)
    run_id = kernelgap(
        *TABLE, "dataset.x=date", "dataset.y=level", "dataset.missing=-99", "dataset.holdout=none", "kernel=rbf"
    ).run_id
    outputs = [
        kernelgap("predict", run_id, "t.csv", "--fill", "--samples", 300, "--seed", seed).out for seed in (1, 1, 2)
    ]
    assert outputs[0] == outputs[1] != outputs[2]
    filled = pd.read_csv(io.StringIO(outputs[0]))
    assert (filled["filled"].tolist(), set(filled["note"])) == (holes.tolist(), {"'=kept"})
    assert filled["level"][~holes].tolist() == table["level"][~holes].tolist()
    np.testing.assert_allclose(filled["level"], table["level"], atol=0.35)
    np.testing.assert_allclose(filled.filter(like="sample_")[holes].std(axis=1), filled["std"][holes], rtol=0.15)


def test_rows_skipped_in_the_training_file_are_not_skipped_in_a_query(kernelgap, folder, table):
    (folder / "t.csv").write_text("latitude,longitude\n51.5,0.1\n" + table.to_csv(index=False))
    run_id = kernelgap(*TABLE, "kernel=rbf", "dataset.skip_rows=2").run_id
    table["date"].to_csv("new.csv", index=False)
    assert [len(kernelgap("predict", run_id, name).out.splitlines()) for name in ("t.csv", "new.csv")] == [61, 61]


def test_times_need_a_zone_if_the_training_times_had_one(kernelgap, folder, table):
    table.assign(date=table["date"].dt.tz_localize("Asia/Tokyo")).to_csv("t.csv", index=False)
    run_id = kernelgap(*TABLE, "kernel=rbf").run_id
    assert "2019-12-31 15:00:00+00:00" in kernelgap("predict", run_id, "t.csv").out
    table.to_csv("new.csv", index=False)
    assert "had a time zone" in kernelgap("predict", run_id, "new.csv", ok=False).err


def test_predict_refuses_inputs_past_the_horizon(kernelgap, folder, table):
    run_id = kernelgap(*TABLE, "kernel=fkl", "inference.iterations=16").run_id
    (folder / "new.csv").write_text("date\n2021-01-01\n")
    assert "kernel.horizon" in kernelgap("predict", run_id, "new.csv", ok=False).err


@pytest.mark.slow
def test_an_exported_model_is_served_by_mlflow(kernelgap, shell, folder, table):
    run_id = kernelgap(*TABLE, "kernel=rbf").run_id
    uri, port = kernelgap("export", run_id, "--name", "tides").out.strip(), free_port()
    assert uri == "models:/tides/1"
    store = {"MLFLOW_TRACKING_URI": sqlite_uri(folder / "mlruns" / "mlflow.db")}
    server = shell.start(
        "models", "serve", "-m", uri, "--env-manager", "local", "--port", port, program="mlflow", env=store
    )
    wait_for(lambda: listening(port) or server.poll() is not None)

    def ask(records):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps({"dataframe_records": records}).encode(),
            {"Content-Type": "application/json"},
        )
        return json.load(urllib.request.urlopen(request, timeout=60))["predictions"]

    own = pd.read_csv(artifact(folder, run_id, "predictions.csv"))
    assert ask([{"date": "2020-01-31"}])[0]["mean"] == pytest.approx(own["mean"][30])
    with pytest.raises(urllib.error.HTTPError, match="400"):
        ask([{"day": 1}])
