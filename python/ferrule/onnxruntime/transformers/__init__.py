"""The optimizer of transformers is not implemented. Only io_binding_helper.TypeHelper is."""

from ferrule.onnxruntime._absent import open_package

__getattr__ = open_package(globals())
