_target_: hydra_plugins.kernelgap.sweeper.CheckedSweeper
params: null # keys to sweep and their values, as for Hydra's basic sweeper
