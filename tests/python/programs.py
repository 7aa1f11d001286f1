"""Running programs, and reading their symbols."""

import os
import subprocess


def shell(*words, **environment):
    result = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | environment
    )
    assert result.returncode == 0, result.stdout.decode()
    return result.stdout.decode()


def symbols(*arguments):
    return {line.split()[-1].split("@")[0] for line in shell("nm", *arguments).splitlines() if line}
