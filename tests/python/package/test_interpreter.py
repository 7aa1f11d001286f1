"""The interpreter's exit, other processes, and a very deep graph."""

import shutil
import subprocess
import sys

import pytest
from samples import interpret

DEBUG_PYTHON = shutil.which("python{}.{}-dbg".format(*sys.version_info))

SCRIPTS = {
    "detach_": """
        import sys
        t = ferrule.tensor([3.0], stop_gradient=False)
        count = sys.getrefcount(t)
        for _ in range(1000):
            assert t.detach_() is t
        assert sys.getrefcount(t) == count
    """,
    "globals and cycles": """
        import numpy as np, samples
        model = ferrule.Model(samples.scaling())
        x = ferrule.tensor(np.ones(100000, np.float32), stop_gradient=False)
        cycle = [model, model.predictor(), x * x, model.run(x), x.numpy(), memoryview(x)]
        cycle.append(cycle)
        np.kept = ferrule.kept = cycle
    """,
    "unconsumed capsules": """
        import numpy as np
        x = ferrule.tensor(np.ones(10))
        capsules = [x.__dlpack__(), x.__dlpack__(max_version=(1, 0)), (x + 1).__dlpack__()]
        capsules.append(capsules)
        chain = np.from_dlpack(ferrule.from_dlpack(np.from_dlpack(x)))
    """,
    "a long chain of shared memory": """
        t = ferrule.tensor([1.0])
        for _ in range(200_000):
            t = ferrule.from_dlpack(t)
        del t
        assert ferrule.live_handles() == 0
    """,
    "daemon threads": """
        import numpy as np, samples, threading, time
        slow, quick = ferrule.Model(samples.endless()), ferrule.Model(samples.scaling())
        x = ferrule.tensor(np.ones(100000, np.float32), stop_gradient=False)
        def forever(work):
            while True:
                work()
        runs = lambda: slow.run(x), lambda: quick.run(x.numpy())
        for work in (*runs, lambda: (x * x.numpy()).backward()):
            threading.Thread(target=forever, args=(work,), daemon=True).start()
        time.sleep(0.2)
    """,
    "work at exit": """
        import atexit, samples
        model = ferrule.Model(samples.scaling())
        class Late:
            def __del__(self, model=model, x=ferrule.tensor([1.0])):
                assert len(model.run({"x": x + x})) == 2
        late = Late()
        atexit.register(model.run, 1)
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize("python", [sys.executable, DEBUG_PYTHON], ids=["release", "debug"])
def test_the_interpreter_exits_cleanly(name, python):
    if not python:
        pytest.skip("no debug build of this Python is installed")
    assert subprocess.call([python, "-c", "import sys; sys.gettotalrefcount"]) == (
        python != DEBUG_PYTHON
    )
    assert interpret(SCRIPTS[name], python) == ""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method, tmp_path):
    (tmp_path / "work.py").write_text(
        "import ferrule, numpy as np, samples\n"
        "model = ferrule.Model(samples.scaling(), threads=2)\n"
        "def work(x):\n"
        "    y = model.run(np.full(1 << 18, x.item(), np.float32))['y']\n"
        "    (y.max() * x).backward()\n"
        "    return x.grad\n"
        "work(ferrule.tensor(1.0, stop_gradient=False))\n"
    )
    script = f"""
        import multiprocessing, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork with threads
        sys.path.append({str(tmp_path)!r})
        from work import work
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            inputs = [ferrule.tensor(float(x), stop_gradient=False) for x in range(4)]
            print([result.item() for result in pool.map(work, inputs)])
    """
    assert interpret(script) == "[0.0, 2.0, 4.0, 6.0]\n"


def test_a_graph_a_million_deep_runs_backward_and_frees_on_a_small_stack():
    script = """
        import threading
        def deep():
            y = x = ferrule.tensor([1.0], stop_gradient=False)
            for _ in range(500_000):
                y = (y + x).T
            y.backward()
            print(x.grad.item())
        threading.stack_size(256 << 10)
        thread = threading.Thread(target=deep)
        thread.start()
        thread.join()
        print(ferrule.live_handles())
    """
    assert interpret(script) == "500001.0\n0\n"
