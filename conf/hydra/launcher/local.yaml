_target_: hydra_plugins.kernelgap.launcher.LocalLauncher
n_jobs: null # processes; null keeps every core busy
