"""Paddle Inference on the CPU, as an oracle and as a rival."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from paddle import inference


class Peer:
    """A predictor with its inputs set. Unless it is `tuned`, it runs the graph as it is written."""

    def __init__(
        self, prefix: Path, feeds: dict[str, np.ndarray], threads: int = 1, tuned: bool = False
    ) -> None:
        graph = next(
            path for end in ("json", "pdmodel") if (path := Path(f"{prefix}.{end}")).exists()
        )
        config = inference.Config(str(graph), f"{prefix}.pdiparams")
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads)
        config.switch_ir_optim(tuned)
        (config.enable_mkldnn if tuned else config.disable_mkldnn)()
        self.predictor = inference.create_predictor(config)
        for name, array in feeds.items():
            self.predictor.get_input_handle(name).copy_from_cpu(array)

    def answers(self) -> list[np.ndarray]:
        self.predictor.run()
        names = self.predictor.get_output_names()
        return [self.predictor.get_output_handle(name).copy_to_cpu() for name in names]
