"""The package's names, and the exceptions."""

import ferrule.onnxruntime as _package
from ferrule.onnxruntime import *  # noqa: F403
from ferrule.onnxruntime import _absent, _errors
from ferrule.onnxruntime._enums import ArenaExtendStrategy
from ferrule.onnxruntime._errors import *  # noqa: F403
from ferrule.onnxruntime._values import OrtValueVector

_ABSENT = "get_all_operator_schema quantize_matmul_4bits quantize_matmul_8bits quantize_matmul_bnb4"
globals().update({name: _absent.absent(f"onnxruntime.capi.{name}") for name in _ABSENT.split()})

__all__ = ["ArenaExtendStrategy", "OrtValueVector"]
__all__ += _package.__all__
__all__ += _errors.__all__
__all__ += _ABSENT.split()
