"""Hydra imports every plugin at start-up, so these import the rest of kernelgap only when they are used."""
