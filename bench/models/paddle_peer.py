"""Paddle Inference on the CPU, as an oracle and as a rival."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from paddle import inference

Feeds = dict[str, np.ndarray]
OFFSETS = "@lod"


def config_of(prefix: Path) -> inference.Config:
    """`prefix` may also be a folder of the first generation."""
    if (prefix / "__model__").exists():
        return inference.Config(str(prefix))
    graph = next(path for end in ("json", "pdmodel") if (path := Path(f"{prefix}.{end}")).exists())
    return inference.Config(str(graph), f"{prefix}.pdiparams")


class Peer:
    """A predictor with its inputs set. Unless it is `tuned`, it runs the graph as it is written.

    Offsets go in and come out as in Ferrule: as NAME@lod, after the other values.
    """

    def __init__(
        self,
        prefix: Path,
        feeds: Feeds,
        threads: int = 1,
        tuned: bool = False,
        onednn: bool | None = None,
    ) -> None:
        config = config_of(prefix)
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads)
        config.switch_ir_optim(tuned)
        (config.enable_mkldnn if tuned and onednn is not False else config.disable_mkldnn)()
        self.predictor = inference.create_predictor(config)
        self.feed(feeds)

    def feed(self, feeds: Feeds) -> None:
        for name, array in feeds.items():
            tensor = self.predictor.get_input_handle(name.removesuffix(OFFSETS))
            if name.endswith(OFFSETS):
                tensor.set_lod([array.tolist()])
            else:
                tensor.copy_from_cpu(array)

    def answers(self) -> list[np.ndarray]:
        self.predictor.run()
        outputs = [self.predictor.get_output_handle(n) for n in self.predictor.get_output_names()]
        offsets = [np.array(tensor.lod()[-1], np.int64) for tensor in outputs if tensor.lod()]
        return [tensor.copy_to_cpu() for tensor in outputs] + offsets


if __name__ == "__main__":
    # PREFIX FEEDS.npz ANSWERS.npz, for a caller whose own Paddle is of another version.
    np.savez(sys.argv[3], *Peer(Path(sys.argv[1]), dict(np.load(sys.argv[2]))).answers())
