"""The package's names, and the base class of sessions."""

from ferrule.onnxruntime import *  # noqa: F403
from ferrule.onnxruntime import InferenceSession

Session = InferenceSession
