"""The commands. With the Hydra plugins, the only code that imports Hydra."""
