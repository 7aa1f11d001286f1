"""ONNX Runtime's interface, served by Ferrule. This is not Microsoft's package."""

import ferrule.onnxruntime as _own
from ferrule.onnxruntime import *  # noqa: F403

__all__ = _own.__all__
# The submodules are found in Ferrule's folder.
__path__ = list(_own.__path__)

from . import capi as capi  # type: ignore[attr-defined]
