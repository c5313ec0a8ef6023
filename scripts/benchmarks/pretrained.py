"""Chronos-2, which each worker loads once."""

from functools import cache

import numpy as np

from kernelgap.data import Dataset


@cache
def _pipeline():
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(levels: list[float], data: Dataset) -> np.ndarray:
    return _pipeline().predict_quantiles([data.train.y], len(data.ood), quantile_levels=levels)[0][0][0].numpy()
