"""HCCL from rank tables and in groups, by a program built against the installed drop-in."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from compat_programs import build, install, run
from mpirun import mpirun

pytestmark = pytest.mark.sanitized
PARA, NOT_SUPPORT, TIMEOUT, OPEN_FILE_FAILURE, REMOTE = 1, 5, 9, 10, 21


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(install(tmp_path_factory), "hccl_cluster")


def table(*servers, **changes):
    """Each server is its ranks. The process is in its name, so that two test runs do not meet."""
    listed = [
        {
            "server_id": f"node_{index}_{os.getpid()}",
            "device": [
                {"device_id": str(device), "device_ip": "127.0.0.1", "rank_id": str(rank)}
                for device, rank in enumerate(ranks)
            ],
        }
        for index, ranks in enumerate(servers)
    ]
    head = {"status": "completed", "version": "1.0", "server_count": str(len(servers))}
    return head | {"server_list": listed} | changes


def older_table(*servers):
    """An instance with one device on each of `servers`."""
    instances = [
        {"server_id": f"{server}_{os.getpid()}", "devices": [{"device_id": str(index)}]}
        for index, server in enumerate(servers)
    ]
    group = {"instance_count": str(len(servers)), "instance_list": instances}
    return {"status": "completed", "group_count": "1", "group_list": [group]}


def save(path, contents):
    path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    return str(path)


POD = [{"super_pod_id": "0", "server_list": [{"server_id": "node_0"}]}]


@pytest.mark.parametrize(
    "contents",
    [
        table([2, 0, 1]),
        table([0, 1, 2], version="1.2", server_count=1, super_pod_list=POD),
        older_table("a", "a", "a"),
    ],
    ids=["1.0", "1.2", "group_list"],
)
def test_the_processes_of_one_server_meet_however_each_has_saved_the_table(
    program, tmp_path, contents
):
    windows = "\ufeff" + json.dumps(contents, indent="\t").replace("\n", "\r\n") + "\r\n"
    copies = contents, windows.encode(), json.dumps(contents, sort_keys=True).encode()

    def rank(index):
        path = save(tmp_path / f"{index}.json", copies[index])
        run(program, "rank", path, str(index), devices="cpu")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(rank, range(3)))


def test_one_thread_joins_and_drives_all_ranks_in_groups_of_any_order(program, tmp_path):
    run(program, "groups", save(tmp_path / "table.json", table(range(4))), devices="cpu")


def test_a_table_that_cannot_be_used_says_why(program, tmp_path):
    good = json.dumps(table([0, 1]), indent=1)
    twice = table([0, 1])
    twice["server_list"][0]["device"][1]["device_id"] = "0"
    cases = [
        (table([0], [1]), NOT_SUPPORT, "names 2 servers, which Ferrule joins through MPI"),
        (older_table("a", "b", "b"), NOT_SUPPORT, "mpirun -n 3"),
        (table([0], version="2.0"), NOT_SUPPORT, 'version "2.0"'),
        (table(range(129)), NOT_SUPPORT, "at most 128 ranks"),
        (table([0], status="initializing"), PARA, '"initializing"'),
        (table([0], server_count="2"), PARA, '"server_count" is 2, but "server_list" has 1'),
        (table([0, 1], [1]), PARA, "server_list[1], device 0: the rank 1 is listed twice"),
        (twice, PARA, "the device 0 is listed twice"),
        (table([1, 2]), PARA, "Ranks count from 0"),
        (table([0, "x"]), PARA, '"rank_id" is x'),
        (table([0, -1]), PARA, '"rank_id" is -1'),
        (table([0, 2**64]), PARA, '"rank_id" is 1844'),
        (table([0], []), PARA, '"device" is missing or empty'),
        (table([0], server_list=[7]), PARA, '"server_id" is missing'),
        ([], PARA, '"server_list" is missing'),
        (b"", PARA, "It must be JSON"),
        (good.replace('"1.0",', '"1.0", // the version').encode(), PARA, "line 3"),
        (good.encode("utf-16"), PARA, "UTF-8"),
        (table([0, 1]), TIMEOUT, "waiting for rank 1"),
    ]
    os.mkfifo(tmp_path / "pipe")
    words = [(save(tmp_path / f"{i}.json", c[0]), 0, *c[1:]) for i, c in enumerate(cases)]
    words += [(words[-1][0], 2, PARA, "no rank 2 among its 2")]
    words += [(tmp_path / name, 0, OPEN_FILE_FAILURE, name) for name in ("missing", "pipe")]
    run(program, "refused", *(str(w) for case in words for w in case), HCCL_CONNECT_TIMEOUT="1")


# MPI keeps memory until the end, and its own threads are not built for ThreadSanitizer.
UNWATCHED = "env", "ASAN_OPTIONS=detect_leaks=0", "TSAN_OPTIONS=report_bugs=0"


def test_a_table_of_several_servers_works_under_mpirun(program, tmp_path):
    path = save(tmp_path / "table.json", table([0, 1], [2]))
    assert mpirun(3, *UNWATCHED, program, "rank", path, "mpi").count("of 3 is done") == 3


def test_all_ranks_learn_that_one_is_not_the_launchers(program, tmp_path):
    path = save(tmp_path / "table.json", table([0], [1]))
    words = "rank 0 of 2 in the rank table, but rank 1 of 2 to mpirun"
    first, second = (
        [*UNWATCHED, program, "refused", path, "0", str(r), words] for r in (REMOTE, PARA)
    )
    assert " gave " not in mpirun(1, *first, ":", "-n", "1", *second)
