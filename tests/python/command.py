"""Running the `ferrule` command."""

import os
import subprocess

from capi import BUILD


def ferrule(*words, status=0, **environment):
    """Returns stdout; or stderr, if it is meant to fail."""
    result = subprocess.run(
        [BUILD / "ferrule", *words], capture_output=True, env=os.environ | environment, timeout=60
    )
    assert result.returncode == status, result.stderr
    return (result.stderr if status else result.stdout).decode()
