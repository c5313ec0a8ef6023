"""Predictions from a fitted model, for a table of new rows."""

from kernelgap.serving.filling import filled
from kernelgap.serving.predicting import Answer, Request, ahead, gridded, predict_frame, predicted

__all__ = ["Answer", "Request", "ahead", "filled", "gridded", "predict_frame", "predicted"]
