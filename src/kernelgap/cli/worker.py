"""What the process that forks the workers imports, once for all of them."""

import gc
from importlib import import_module

gc.disable()  # imports make no garbage, and searching their objects for it is a fifth of their time
for _module in (
    "kernelgap.cli.preflight",
    "kernelgap.tracking.execute",
    "kernelgap.tracking.reports",
    "mlflow.store.tracking.sqlalchemy_store",
):
    import_module(_module)
gc.freeze()
gc.set_threshold(100_000)
gc.enable()
