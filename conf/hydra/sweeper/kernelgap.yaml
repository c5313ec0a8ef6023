_target_: hydra_plugins.kernelgap.sweeper.CheckedSweeper
params: null # keys to sweep and their values, as for Hydra's basic sweeper
methods: null # for a backtest that suits each table: the methods for a series, a map and a table
suit_folds: false # true: `methods` are chosen, and dataset.fold=0 stands for the folds that suit the table
