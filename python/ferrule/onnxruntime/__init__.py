"""ONNX Runtime's Python interface, on Ferrule: `import ferrule.onnxruntime as ort`.

The distribution in python/onnxruntime-shim gives the same objects the name `onnxruntime`. The
public submodules are then loaded under that name too, so they import the private ones absolutely.
"""

from . import _absent, _settings
from ._binding import IOBinding
from ._devices import (
    OrtArenaCfg,
    OrtDevice,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtMemoryInfo,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
)
from ._enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDeviceType,
    OrtMemoryInfoDeviceType,
    OrtMemType,
)
from ._options import RunOptions, SessionOptions
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._settings import (
    get_build_info,
    get_version_string,
    has_collective_ops,
    print_debug_info,
    register_execution_provider_library,
    set_default_logger_severity,
    set_global_thread_pool_sizes,
)
from ._values import OrtValue, copy_tensors

__all__ = [
    "AdapterFormat",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "LoraAdapter",
    "ModelCompiler",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtSparseFormat",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "SparseTensor",
    "__version__",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "cuda_version",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "package_name",
    "preload_dlls",
    "print_debug_info",
    "register_execution_provider_library",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "unregister_execution_provider_library",
    "version",
]

__version__ = version = _settings.VERSION
package_name, cuda_version = "onnxruntime", ""
SessionIOBinding = IOBinding

create_and_register_allocator = create_and_register_allocator_v2 = _settings.ignore
disable_telemetry_events = enable_telemetry_events = _settings.ignore
set_default_logger_callback = set_default_logger_verbosity = _settings.ignore
preload_dlls = _settings.preload_dlls
set_seed = unregister_execution_provider_library = _settings.ignore

AdapterFormat = _absent.absent("onnxruntime.AdapterFormat")
LoraAdapter = _absent.absent("onnxruntime.LoraAdapter")
ModelCompiler = _absent.absent("onnxruntime.ModelCompiler")
OrtSparseFormat = _absent.absent("onnxruntime.OrtSparseFormat")
SparseTensor = _absent.absent("onnxruntime.SparseTensor")

# Programs name it in `except` clauses without importing it. It needs the names above.
from . import capi as capi  # noqa: E402
