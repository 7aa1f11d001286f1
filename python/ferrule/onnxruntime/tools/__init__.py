"""The tools for converting and editing models are not implemented."""

from ferrule.onnxruntime._absent import open_package

__getattr__ = open_package(globals())
