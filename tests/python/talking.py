"""One layer of attention with a cache, in each spelling; and a conversation with such a model."""

import ctypes as C

import capi
import numpy as np
from graphs import Builder
from onnx import helper

BATCH, HEADS, KEY_HEADS, DEPTH, POSITIONS = 2, 6, 2, 16, 400
MICROSOFT = {"domain": "com.microsoft"}


def ints(*values):
    return np.array(values, np.int64)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Layer:
    """Takes x [batch, tokens, width], a mask [batch, total] and two pasts."""

    def __init__(self, spelling, dtype=np.float32, window=None):
        self.g = g = Builder(opset=23)
        self.dtype, self.window = dtype, window
        self.key_heads = HEADS if spelling == "multi_head" else KEY_HEADS
        self.empty = np.zeros((BATCH, self.key_heads, 0, DEPTH), dtype)
        x, self.mask = g.input(noise(1, 1, HEADS * DEPTH).astype(dtype)), g.input(ints([1]))
        self.pasts = [g.input(self.empty, [None, self.key_heads, None, DEPTH]) for _ in "kv"]
        self.past = g.Shape(self.pasts[0], start=2, end=3)
        self.total = g.Add(self.past, g.Shape(x, start=1, end=2))
        table = noise(POSITIONS, HEADS * DEPTH).astype(dtype)
        x = g.Add(x, g.Slice(table, self.past, self.total))
        widths = [HEADS * DEPTH] + [self.key_heads * DEPTH] * 2
        parts = [
            g.MatMul(x, (noise(HEADS * DEPTH, n, seed=i) / 12).astype(dtype))
            for i, n in enumerate(widths)
        ]
        self.model = g.model(*getattr(self, spelling)(*parts))
        self.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))

    def split(self, x):
        return self.g.Transpose(self.g.Reshape(x, ints(0, 0, -1, DEPTH)), perm=[0, 2, 1, 3])

    def seen(self):
        g = self.g
        past, total = g.Squeeze(self.past), g.Squeeze(self.total)
        queries = g.Unsqueeze(g.Range(past, total, np.array(1)), ints(1))
        keys = g.Range(np.array(0), total, np.array(1))
        real = g.Unsqueeze(g.Cast(self.mask, to=9), ints(1, 2))
        return g.And(g.LessOrEqual(keys, queries), real)

    def optimum(self, *parts):
        """With a scale that follows from a shape, and casts around the softmax."""
        return self.pytorch(*parts, is_traced=True)

    def pytorch(self, query, key, value, is_traced=False):
        g = self.g
        presents = [
            g.Concat(past, self.split(new), axis=-2)
            for past, new in zip(self.pasts, (key, value), strict=True)
        ]
        first = g.Max(g.Sub(self.total, ints(self.window)), ints(0)) if self.window else ints(0)

        def repeated(present):
            present = g.Slice(present, first, self.total, ints(2))
            batch, rest = g.Shape(present, end=1), g.Shape(present, start=2)
            wide = g.Concat(batch, ints(KEY_HEADS, HEADS // KEY_HEADS), rest, axis=0)
            wide = g.Where(g.Equal(wide, ints(-1)), ints(1), wide)
            copies = g.Expand(g.Unsqueeze(present, ints(2)), wide)
            return g.Reshape(copies, g.Concat(batch, ints(HEADS), rest, axis=0))

        keys, values = map(repeated, presents)
        query, keys = self.split(query), g.Transpose(keys, perm=[0, 1, 3, 2])
        own = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        scale = g.Sqrt(g.Reciprocal(g.Cast(g.Shape(query, start=3), to=own)))
        scores = g.MatMul(query, g.Mul(keys, scale if is_traced else self.dtype(0.25)))
        mask = g.Where(
            g.Slice(self.seen(), first, self.total, ints(3)), self.dtype(0), self.dtype(-6e4)
        )
        scores = g.Add(scores, mask)
        weights = g.Cast(g.Softmax(g.Cast(scores, to=1)), to=own) if is_traced else g.Softmax(scores)
        return g.MatMul(weights, values), *presents

    def standard(self, *parts):
        return self.g.Attention(
            *parts, self.seen(), *self.pasts, q_num_heads=HEADS, kv_num_heads=KEY_HEADS, outputs=3
        )

    def multi_head(self, *parts):
        mask = self.g.Cast(self.mask, to=6)
        settings = {"num_heads": HEADS, "unidirectional": 1} | MICROSOFT
        return self.g.MultiHeadAttention(
            *parts, None, mask, None, *self.pasts, outputs=3, **settings
        )

    def group_query(self, *parts):
        g = self.g
        last = g.Cast(g.Sub(g.ReduceSum(self.mask, ints(1), keepdims=0), ints(1)), to=6)
        total = g.Cast(g.Shape(self.mask, start=1), to=6)
        settings = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS} | MICROSOFT
        settings["local_window_size"] = self.window or -1
        return g.GroupQueryAttention(*parts, *self.pasts, last, total, outputs=3, **settings)

    def step(self, first, end):
        """The inputs for those tokens of one text."""
        x = noise(BATCH, POSITIONS + 9, HEADS * DEPTH, seed=7)[:, first:end].astype(self.dtype)
        return [x, np.ones((BATCH, end), np.int64)]


SPELLINGS = ["pytorch", "optimum", "standard", "multi_head", "group_query"]


class Stateful:
    """A session's predictor, whose last outputs are tied to its last inputs."""

    def __init__(self, session, initials, api=capi):
        self.session, self.api = session, api
        self.inputs = range(len(session.inputs) - len(initials), len(session.inputs))
        self.output_count = session.output_count - len(initials)
        for i, initial in enumerate(initials):
            self.tie(self.output_count + i, self.inputs[i], initial)

    def call(self, name, *arguments):
        self.api.check(
            getattr(self.api.lib, f"frl_predictor_{name}")(self.session.predictor, *arguments)
        )

    def tie(self, output, input, initial):
        tensor = self.api.Tensor.wrap(initial)
        self.call("tie", C.c_size_t(output), C.c_size_t(input), tensor.handle)

    def run(self, inputs, **options):
        tensors = [self.api.Tensor.wrap(each) for each in inputs]
        return self.session.run_tensors(tensors, [None] * self.output_count, **options)[0].value()

    def values(self):
        get = self.api.lib.frl_predictor_get_state
        return [
            self.api.Tensor(self.api.make(get, self.session.predictor, C.c_size_t(i))).value()
            for i in self.inputs
        ]

    def restore(self, values):
        for index, value in zip(self.inputs, values, strict=True):
            tensor = self.api.Tensor.wrap(value)
            self.call("set_state", C.c_size_t(index), tensor.handle)

    def truncate(self, length):
        self.call("truncate", C.c_int64(length))
