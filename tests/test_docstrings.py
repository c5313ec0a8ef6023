"""Every public name has an example, and it runs with the names that docs/reference.md gives."""

import doctest
import inspect
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch

import kernelgap as kg
from helpers import ROOT
from kernelgap.data.query import Query
from kernelgap.data.sheet import Sheet

MODULES = [kg, *(import_module(f"kernelgap.{name}") for name in ("data", "kernels", "models", "inference"))]
MODULES += [import_module(f"kernelgap.{name}") for name in ("methods", "plots", "serving", "spectra")]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__ if name != "Gram"}  # a type


@pytest.mark.parametrize("name", PUBLIC)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = np.arange(60)
    table = pd.DataFrame({"day": days, "level": np.sin(days * np.pi / 6) + np.random.default_rng(0).normal(0, 0.1, 60)})
    names = {"kg": kg, "np": np, "pd": pd, "torch": torch, "gpytorch": import_module("gpytorch"), "table": table}
    names |= {"data": kg.from_frame(table), "Query": Query, "Sheet": Sheet}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), PUBLIC | names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
    assert f"`{name}`" in (ROOT / "docs" / "reference.md").read_text()
