"""The docs' examples, run as written."""

import re
import shlex

import pytest

from helpers import ROOT, runs, tides

ALWAYS = ("library.md", "predicting.md", "kernels.md", "new-method.md")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [pytest.param(each, id=each.name, marks=[pytest.mark.slow] * (each.name not in ALWAYS)) for each in PAGES]
)
def test_examples(page, kernelgap, folder):
    tides().to_csv("tides.csv", index=False)
    (folder / "new.csv").write_text("date\n2020-03-01\n2020-03-02\n")
    namespace = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (own/\S+)\n", code):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if words[0] == "kernelgap" and words[1] != "ui":
                    kernelgap(*(runs(folder)[-1].info.run_id if word == "RUN_ID" else word for word in words[1:]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            assert anchor in [
                each.lower().replace(" ", "-") for each in re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            ]


@pytest.mark.slow
def test_a_wheel_runs_a_users_kernel_outside_the_checkout(shell, folder):
    """The wheel is unpacked beside the dependencies that are already installed."""
    shell("-m", "hatchling", "build", "--target", "wheel", "--directory", folder / "dist", program="python", cwd=ROOT)
    shell("-m", "zipfile", "--extract", next((folder / "dist").glob("*.whl")), "site", program="python")
    (folder / "own" / "kernel").mkdir(parents=True)
    (folder / "own" / "kernel" / "brownian.yaml").write_text("_target_: brownian.Brownian\nvariance: null\n")
    (folder / "own" / "brownian.py").write_text(
        "import gpytorch, kernelgap, torch\nassert '/site/' in kernelgap.__file__\n"
        "class Brownian(gpytorch.kernels.Kernel):\n    def forward(self, x1, x2, **_):\n        return 2 + "
        "torch.minimum(x1, x2.mT)\n"
    )
    result = shell(
        "-m",
        "--config-dir",
        "own",
        "kernel=brownian,rbf",
        "hydra/launcher=joblib",
        env={"PYTHONPATH": str(folder / "site")},
    )
    assert "brownian" in result.out
    assert "report.html" in result.err
    assert len(runs(folder, "FINISHED")) == 2


def test_a_users_file_is_never_shadowed(kernelgap, folder):
    (folder / "own" / "kernel").mkdir(parents=True)
    (folder / "own" / "kernel" / "rbf.yaml").write_text("_target_: kernelgap.kernels.Matern\n")
    assert "Rename it" in kernelgap("--config-dir", "own", "kernel=rbf", ok=False).err
