"""Run code as a host program would: in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
PATIENCE = 600  # Seconds. Only a hang takes so long.


def start(folder, *parts, path=ROOT, stderr=subprocess.PIPE, **variables):
    """Start a script made of `parts`, which imports the package from `path`."""
    script, code = folder / "host.py", "\n".join(map(dedent, parts))
    if not script.exists() or script.read_text() != code:  # Numba's cache goes by the file's age.
        script.write_text(code)
    variables = os.environ | {"PYTHONPATH": path, "NUMBA_NUM_THREADS": 2} | variables
    return subprocess.Popen(
        [sys.executable, script],
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    )


def finish(process):
    """The words that a process printed. It must succeed, with no complaint."""
    with process:
        try:
            printed, complaints = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert not complaints
    assert process.returncode == 0
    return printed.split()


def run(folder, *parts, **options):
    return finish(start(folder, *parts, **options))
