"""Predictions from a fitted model, for a table of new rows."""

from kernelgap.serving.filling import filled
from kernelgap.serving.predicting import Answer, Request, ahead, predict_frame, predicted

__all__ = ["Answer", "Request", "ahead", "filled", "predict_frame", "predicted"]
