"""Following the pages that a reader follows step by step: the tutorial, and CONTRIBUTING.md."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

from capi import ROOT

TUTORIAL, CONTRIBUTING = ROOT / "docs/tutorial.md", ROOT / "CONTRIBUTING.md"


def blocks(page):
    """Each fenced block's language and text, after the prose that leads up to it."""
    return re.findall(r"(.*?)^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def copy_checkout(folder, *paths):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *paths]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def comparable(line):
    """A profile's numbers, whose lines have a share in them, differ from run to run."""
    return " ".join((re.sub(r"[\d.]+%?", "N", line) if "%" in line else line).split())


def follow_tutorial(folder, *, installs, **environment):
    """Runs its commands in one shell, and checks that they print what the page shows."""
    script, shown = [], []
    for prose, language, text in blocks(TUTORIAL):
        if language == "sh" and (installs or "## Install" not in prose):
            script.append(text)
        elif language in ("python", "c"):
            name = re.search(r"Save this as `(.*?)`", prose)[1]
            script.append(f"cat >{name} <<'END'\n{text}END\n")
        elif language == "text" and script:
            shown += text.splitlines()
    with socket.create_server(("127.0.0.1", 0)) as free:
        environment |= {"PORT": str(free.getsockname()[1]), "no_proxy": "127.0.0.1"}
    result = subprocess.run(
        ["bash", "-ec", "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n" + "".join(script)],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1500 if installs else 300,
    )
    assert result.returncode == 0, result.stdout
    assert len(shown) > 10
    assert set(map(comparable, shown)) <= set(map(comparable, result.stdout.splitlines()))
    assert re.search(r"Version 1 answered [1-9]", result.stdout)


def follow_contributing(folder):
    """Makes its edits in a copy of the checkout, and returns the files that they touch."""
    touched = set()
    for prose, language, text in blocks(CONTRIBUTING):
        if language == "text":
            continue
        path = Path(folder, re.findall(r"`((?:src|tests)/\S+)`", prose)[-1])
        old = path.read_text() if path.exists() else ""
        if language == "diff":
            context, added = (line[1:] for line in text.splitlines(keepends=True))
            assert old.count(context) == 1
            path.write_text(old.replace(context, context + added))
        else:
            path.write_text(old + "\n\n" * bool(old) + text)
        touched.add(path)
    return sorted(touched)
