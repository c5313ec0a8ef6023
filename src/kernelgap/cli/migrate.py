"""`kernelgap migrate`."""

import argparse

from kernelgap.errors import KernelgapError
from kernelgap.tracking import location, schema
from kernelgap.tracking.secrets import redact_text
from kernelgap.tracking.store import explained


def main(arguments: argparse.Namespace) -> int:
    uri = location.resolve(arguments.tracking_uri)
    if not location.is_database(uri):
        raise KernelgapError(f"{redact_text(uri)} is a server, which looks after its own database")
    if (file := location.sqlite_file(uri)) and not file.exists():
        raise KernelgapError(f"There is no database at {file}")
    with explained(uri):
        print(schema.migrate(uri))
    return 0
