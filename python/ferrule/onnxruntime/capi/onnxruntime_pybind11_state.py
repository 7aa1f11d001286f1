"""The package's names, and the exceptions."""

from ferrule.onnxruntime import *  # noqa: F403
from ferrule.onnxruntime import _absent
from ferrule.onnxruntime._enums import ArenaExtendStrategy as ArenaExtendStrategy
from ferrule.onnxruntime._errors import *  # noqa: F403
from ferrule.onnxruntime._values import OrtValueVector as OrtValueVector

quantize_matmul_4bits, quantize_matmul_8bits, quantize_matmul_bnb4, get_all_operator_schema = (
    _absent.absent(f"onnxruntime.capi.{name}")
    for name in (
        "quantize_matmul_4bits quantize_matmul_8bits quantize_matmul_bnb4 get_all_operator_schema"
    ).split()
)
