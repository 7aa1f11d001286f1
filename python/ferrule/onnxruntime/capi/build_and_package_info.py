"""Which distribution this is."""

from ferrule.onnxruntime import __version__ as __version__
from ferrule.onnxruntime import package_name as package_name
