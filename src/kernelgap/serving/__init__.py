"""Predictions from a fitted model, for a table of new rows."""

from kernelgap.serving.filling import filled
from kernelgap.serving.predicting import Answer, predict_frame, predicted
from kernelgap.serving.query import Query, read_query

__all__ = ["Answer", "Query", "filled", "predict_frame", "predicted", "read_query"]
