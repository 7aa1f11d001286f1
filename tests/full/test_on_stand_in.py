"""The tests on the stand-in GPU that need PyTorch, or must wait."""

import pytest
from capi import BUILD
from package.samples import interpret

STAND_IN = BUILD.resolve() / "stand-in-gpu"
pytestmark = pytest.mark.skipif(not STAND_IN.exists(), reason="built without nvcc")


def test_pytorch_gets_its_own_cudnn_after_a_gpu_was_asked_for(tmp_path):
    """NVIDIA's own libraries load over the stand-in driver, though they cannot start on it."""
    (tmp_path / "libcuda.so.1").symlink_to(STAND_IN / "libcuda.so.1")
    script = """
        import contextlib, pathlib, re
        with contextlib.suppress(ferrule.Error):
            ferrule.Model(b"", device="cuda")
        print(*set(re.findall(r"\\S+/libcudnn.*", pathlib.Path("/proc/self/maps").read_text())))
        import torch
        assert torch.backends.cudnn.version() > 90000
    """
    files = interpret(script, LD_LIBRARY_PATH=str(tmp_path), PYTHONWARNINGS="ignore").split()
    assert len(files) > 1 and all("/nvidia/cudnn/lib/" in file for file in files)


def test_a_link_whose_peer_never_ends_is_aborted():
    script = """
        import ctypes, time
        from concurrent.futures import ThreadPoolExecutor
        name, count = ferrule.comm.create_id(), ctypes.CDLL("libcuda.so.1").stand_in_count
        join = lambda rank: ferrule.comm.join(name, rank, 2, device=f"cuda:{rank}")
        with ThreadPoolExecutor(2) as pool:
            ranks = list(pool.map(join, [0, 1]))
        ranks[0].close()
        while count(b"aborts") + count(b"orderly ends") + count(b"hasty ends") == 0:
            time.sleep(0.01)
        print(count(b"aborts"))
    """
    assert interpret(script, LD_LIBRARY_PATH=str(STAND_IN), STAND_IN_GPU="gpus=2") == "1\n"
