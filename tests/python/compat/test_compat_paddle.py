"""Programs for Paddle's C++ interfaces, built against the installed drop-in."""

import pytest
from capi import PROGRAM
from compat_programs import build, install, run
from paddle_files import Program, dense_layer, record, sequence_model
from programs import shell

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The installation, which has been moved, and the models that the programs read."""
    folder = install(tmp_path_factory)
    (folder / "prefix").rename(folder / "moved")
    first = dense_layer(1)
    first.save(folder / "1/model")
    dense_layer(2).save(folder / "2/model", "json")
    sequence_model().save(folder / "sequences/model")
    p = Program()
    slots = {"X": p.input("a", [1]), "Y": p.input("b", [1])}
    p.outputs.append(p.add("elementwise_sub", slots, [1]))
    p.save(folder / "difference/model")
    (folder / "old").mkdir()
    (folder / "old/__model__").write_bytes(first.protobuf())
    for name, array in first.weights.items():
        (folder / "old" / name).write_bytes(record(array))
    return folder


def as_in_the_vendors_archive(folder, library):
    paddle = folder / "moved/include/ferrule/compat/paddle"
    return f"-I{paddle}/include", f"-L{paddle}/lib", f"-Wl,-rpath,{paddle}/lib", f"-l{library}"


def is_sanitized(kind):
    return f"__{kind}_init" in shell("nm", PROGRAM.parent / "libpaddle_fluid.so")


@pytest.fixture(scope="module")
def service(folder):
    paths = as_in_the_vendors_archive(folder, "paddle_fluid")
    return build(
        folder, "paddle_service", *["-DTHREAD_SANITIZED"] * is_sanitized("tsan"), paths=paths
    )


def test_a_service_frees_its_clones_at_each_update(service):
    run(service)


def test_a_service_exits_or_forks_at_any_moment(service):
    # ASan's own allocator can be locked at the fork, and TSan refuses a child's threads.
    forks = not is_sanitized("asan") and not is_sanitized("tsan")
    for requests in range(0, 120, 3):
        run(service, str(requests), *["fork"] * (forks and requests % 2))


def test_a_tagger_gives_and_gets_sequence_offsets(folder):
    paths = as_in_the_vendors_archive(folder, "paddle_inference")
    run(build(folder, "paddle_tagger", paths=paths))


def test_the_calls_of_the_vendors_samples_behave_as_they_expect(folder):
    header = "paddle/include/paddle_inference_api.h"
    run(build(folder, "paddle_samples", "-include", header, "-std=c++17"))
