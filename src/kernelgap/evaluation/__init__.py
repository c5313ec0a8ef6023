"""The table of predictions, the scores that are read from it, and rankings across runs.

Nothing is imported here, because the process that ranks a sweep needs no torch.
"""
