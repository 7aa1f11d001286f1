"""`ferrule batch` over MPI's TCP, between two network namespaces that the test makes."""

import os
import subprocess

import pytest
from mpirun import mpirun
from test_batch import ARGUMENTS, FERRULE, assert_matches_run, prepare

ADDRESSES = ["10.231.7.1", "10.231.7.2"]


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts():
    names = [f"ferrule-{os.getpid()}-{side}" for side in "ab"]
    try:
        ip("netns", "add", names[0])
    except subprocess.CalledProcessError as error:
        pytest.skip(f"no network namespace can be made: {error.stderr}")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", "wire")
            for link in ("wire", "lo"):
                ip("-n", name, "link", "set", link, "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_batch_spans_two_hosts(hosts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare(20_000)
    # In the place of ssh. Open MPI tells machines apart by their names.
    agent = tmp_path / "enter"
    agent.write_text(
        "#!/bin/sh\nshift\n"
        f'exec ip netns exec {hosts[1]} unshare --uts sh -c "hostname second; $*"\n'
    )
    agent.chmod(0o755)
    settings = {
        "pml": "ob1",
        "btl": "self,tcp",
        "plm_rsh_agent": agent,
        "btl_tcp_if_include": "wire",
    }
    options = [word for pair in settings.items() for word in ("--mca", *pair)]
    options += ["--host", ",".join(f"{address}:2" for address in ADDRESSES)]
    words = FERRULE, "batch", *ARGUMENTS, "-o", "out", "--batch-size", "3000"
    mpirun(4, *words, options=options, prefix=["ip", "netns", "exec", hosts[0]])
    assert_matches_run(20_000)
    sent = ip("netns", "exec", hosts[1], "cat", "/sys/class/net/wire/statistics/tx_bytes")
    assert int(sent) > 10_000 * 60
