"""Cases of operators on sequences, recurrent layers and tagging."""

from itertools import groupby, pairwise, product

import numpy as np
from paddle_cases import RANDOM, Sequences, Weight, case, normal, rows, sigmoid


@case()
def sequence_pools(c):
    x = rows(5, (3, 0, 1, 4))
    name = c.take(x)
    pools = {"SUM": np.sum, "AVERAGE": np.mean, "MAX": np.max}
    pools |= {"FIRST": lambda part, _: part[0], "LAST": lambda part, _: part[-1]}
    pools |= {"SQRT": lambda part, axis: part.sum(axis) / len(part) ** 0.5}
    for kind, pool in pools.items():
        y = np.float32([pool(part, 0) if len(part) else [0.5] * 5 for part in x])
        results = {"Out": y, "MaxIndex": None}
        c.add("sequence_pool", {"X": name}, results, pooltype=kind, pad_value=0.5, is_test=True)


@case()
def sequence_rearrangements(c):
    x, other, column = rows(3), rows(3, (1, 2, 0, 3)), rows(1)
    c.add("sequence_reverse", {"X": x}, {"Y": x.map(lambda part: part[::-1])})
    softmax = column.map(lambda part: np.exp(part) / np.exp(part).sum())
    c.add("sequence_softmax", {"X": column}, {"Out": softmax})
    joined = Sequences.of([np.concatenate(pair) for pair in zip(x, other, strict=True)])
    c.add("sequence_concat", {"X": [x, other]}, {"Out": joined})
    c.add("lod_reset", {"X": x}, {"Out": Sequences(x.array, [0, 4, 11])}, target_lod=[0, 4, 11])
    slots = {"X": x.array, "Y": np.int32([0, 11])}
    c.add("lod_reset", slots, {"Out": Sequences(x.array, [0, 11])})
    c.add("lod_reset", {"X": x.array, "Y": column}, {"Out": x})


@case()
def sequence_expansions(c):
    x, y, each = rows(3), rows(1, (2, 1, 1, 3)), normal(4, 3)
    repeated = Sequences.of([part for part, n in zip(x, y, strict=True) for _ in n])
    c.add("sequence_expand", {"X": x, "Y": y}, {"Out": repeated}, ref_level=0)
    spread = Sequences(np.repeat(each, [2, 1, 1, 3], 0), y.offsets)
    c.add("sequence_expand", {"X": each, "Y": y}, {"Out": spread.array}, ref_level=-1)
    c.add("sequence_expand_as", {"X": each, "Y": y}, {"Out": spread})


def padded(x, width, filler=0):
    return np.stack([np.pad(p, [(0, width - len(p)), (0, 0)], constant_values=filler) for p in x])


@case()
def sequence_padding(c):
    x, lengths = rows(3), np.int64([3, 1, 5, 2])
    for setting, width in [(-1, 5), (7, 7)]:
        results = {"Out": padded(x, width, 9), "Length": lengths}
        slots = {"X": x, "PadValue": Weight(np.float32([9]))}
        c.add("sequence_pad", slots, results, padded_length=setting)
        mask = np.float32(np.arange(width) < lengths[:, None])
        c.add("sequence_mask", {"X": lengths}, {"Y": mask}, maxlen=setting, out_dtype=5)
    c.add("sequence_unpad", {"X": padded(x, 6), "Length": lengths}, {"Out": x})


@case()
def sequence_convolution(c):
    x, weight = rows(4), normal(12, 5)

    def convolve(part):
        wide = np.pad(part, [(2, 0), (0, 0)])
        return np.hstack([wide[shift : shift + len(part)] for shift in range(3)]) @ weight

    slots = {"X": x, "Filter": Weight(weight)}
    c.add("sequence_conv", slots, {"Out": x.map(convolve)}, contextStart=-2, contextLength=3)


@case()
def text_lines(c):
    image = normal(2, 3, 4, 7)
    wide = np.pad(image, [(0, 0), (0, 0), (1, 0), (0, 2)])
    corners = list(product(range(3), range(0, 8, 2)))
    windows = [np.stack([one[:, y : y + 3, x : x + 2].ravel() for y, x in corners]) for one in wide]
    settings = {"kernels": [3, 2], "strides": [1, 2], "paddings": [1, 0, 0, 2]}
    c.add("im2sequence", {"X": image}, {"Out": Sequences.of(windows)}, **settings)
    ids = Sequences(np.int64([[1, 1, 0, 1, 2, 2, 2, 0, 0, 3]]).T, [0, 5, 7, 9, 10])
    merged = ids.map(lambda part: np.int64([k for k, _ in groupby(part[:, 0]) if k])[:, None])
    c.add("ctc_align", {"Input": ids}, {"Output": merged}, blank=0, merge_repeated=True)
    kept = ids.map(lambda part: part[part[:, 0] != 2])
    c.add("ctc_align", {"Input": ids}, {"Output": kept}, blank=2, merge_repeated=False)
    blanks, mark = Sequences(np.int64([[0], [0]]), [0, 1, 2]), Sequences(np.int64([[-1]]), [0] * 3)
    c.add("ctc_align", {"Input": blanks}, {"Output": mark}, blank=0)


def walk(x, advance, states, is_reverse=False, kept=0):
    """One part of each step's state, in the rows' own order."""
    order, parts = -1 if is_reverse else 1, []
    for part, state in zip(x, states, strict=True):
        parts.append(np.float32([(state := advance(row, *state))[kept] for row in part[::order]]))
    return Sequences.of([part[::order] for part in parts])


def projected(c, width, is_fused):
    """Sequences of that width, as a feed or from a dense layer; and their variable."""
    if not is_fused:
        return (x := rows(width)), c.take(x)
    x, weight, bias = rows(6), normal(6, width) / 2, normal(width)
    name = c.step("mul", {"X": x, "Y": Weight(weight)}, [-1, width])
    name = c.step("elementwise_add", {"X": name, "Y": Weight(bias)}, [-1, width], axis=1)
    return x.map(lambda part: part @ weight + bias), name


@case()
def gru(c):
    weight, bias = normal(5, 15) / 2, normal(1, 15)
    gates, candidate = weight.ravel()[:50].reshape(5, 10), weight.ravel()[50:].reshape(5, 5)
    extras = dict.fromkeys(["BatchGate", "BatchResetHiddenPrev", "BatchHidden"])
    for is_origin, is_reverse in product([False, True], repeat=2):
        x, name = projected(c, 15, is_origin != is_reverse)
        first = normal(4, 5) * is_reverse

        def advance(row, h, is_origin=is_origin):
            row = row + bias[0]
            update, reset = np.split(sigmoid(row[:10] + h @ gates), 2)
            new = row[10:] + (reset * h) @ candidate
            new, update = (np.maximum(new, 0), 1 - update) if is_origin else (np.tanh(new), update)
            return [(1 - update) * h + update * new]

        slots = {"Input": name, "Weight": Weight(weight), "Bias": Weight(bias)}
        c.add(
            "gru",
            slots | {"H0": first if is_reverse else None},
            {"Hidden": walk(x, advance, first[:, None], is_reverse)} | extras,
            origin_mode=is_origin,
            is_reverse=is_reverse,
            activation="relu" if is_origin else "tanh",
        )


@case()
def lstm(c):
    weight = normal(5, 20) / 2
    for peeps, is_reverse in product([False, True], repeat=2):
        x, name = projected(c, 20, peeps != is_reverse)
        bias, first = normal(1, 35 if peeps else 20), normal(4, 2, 5) * is_reverse

        def advance(row, h, cell, bias=bias[0], peeps=peeps):
            g, i, f, o = np.split(row + bias[:20] + h @ weight, 4)
            to_i, to_f, to_o = np.split(bias[20:], 3) if peeps else [0] * 3
            cell = np.tanh(g) * sigmoid(i + cell * to_i) + cell * sigmoid(f + cell * to_f)
            return sigmoid(o + cell * to_o) * (cell if peeps else np.tanh(cell)), cell

        slots = {"Input": name, "Weight": Weight(weight), "Bias": Weight(bias)}
        slots |= {"H0": first[:, 0].copy(), "C0": first[:, 1].copy()} if is_reverse else {}
        results = {"Hidden": walk(x, advance, first, is_reverse)}
        results |= {"Cell": walk(x, advance, first, is_reverse, kept=1)}
        results |= dict.fromkeys(["BatchGate", "BatchCellPreAct"])
        settings = {"use_peepholes": peeps, "cell_activation": "identity" if peeps else "tanh"}
        c.add("lstm", slots, results, is_reverse=is_reverse, **settings)


def step_of(mode, to_input, to_state, input_bias, state_bias):
    def advance(row, h, cell=None):
        of_input, of_state = to_input @ row + input_bias, to_state @ h + state_bias
        if mode == "GRU":
            r, z, _ = np.split(sigmoid(of_input + of_state), 3)
            return [z * h + (1 - z) * np.tanh(of_input[-len(h) :] + r * of_state[-len(h) :])]
        if mode == "LSTM":
            i, f, g, o = np.split(of_input + of_state, 4)
            cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
            return sigmoid(o) * np.tanh(cell), cell
        return [(np.tanh if mode == "RNN_TANH" else lambda x: x * (x > 0))(of_input + of_state)]

    return advance


@case("pdmodel", "json")
def rnn(c):
    for mode, gates, sides in [
        ("LSTM", 4, 2),
        ("GRU", 3, 2),
        ("RNN_TANH", 1, 1),
        ("RNN_RELU", 1, 1),
    ]:
        y = x = rows(4)
        first, matrices, biases, last = normal(1 + (gates == 4), 2 * sides, 4, 3), [], [], []
        for layer in range(2):
            halves = []
            for side in range(sides):
                matrices += [normal(3 * gates, y.array.shape[1]), normal(3 * gates, 3)]
                biases += [normal(3 * gates), normal(3 * gates)]
                states = first[:, layer * sides + side].swapaxes(0, 1)
                halves.append(walk(y, step_of(mode, *matrices[-2:], *biases[-2:]), states, side))
                last.append([part[side - 1] for part in halves[-1]])
            y = Sequences(np.hstack([half.array for half in halves]), x.offsets)
        slots = {"Input": padded(x, 5).swapaxes(0, 1).copy(), "PreState": list(first)}
        slots |= {"WeightList": [Weight(each) for each in matrices + biases]}
        slots |= {"SequenceLength": np.int32([3, 1, 5, 2])}
        results = {"Out": padded(y, 5).swapaxes(0, 1), "DropoutState": None}
        results |= {"State": [np.float32(last), None][: len(first)], "Reserve": None}
        sizes = {"input_size": 4, "hidden_size": 3, "num_layers": 2, "is_bidirec": sides == 2}
        c.add("rnn", slots, results, mode=mode, is_test=True, **sizes)


def best_path(emissions, first, last, steps):
    """By trying them all."""

    def score(path):
        moves = sum(steps[pair] for pair in pairwise(path))
        return first[path[0]] + emissions[range(len(path)), path].sum() + moves + last[path[-1]]

    path = max(product(range(len(first)), repeat=len(emissions)), key=score)
    return np.int64(path)[:, None], score(path)


@case()
def crf(c):
    x, weight = rows(4), normal(6, 4)
    paths = x.map(lambda part: best_path(part, weight[0], weight[1], weight[2:])[0])
    c.add("crf_decoding", {"Emission": x, "Transition": Weight(weight)}, {"ViterbiPath": paths})
    slots = {"Emission": padded(x, 6), "Transition": Weight(weight)}
    slots |= {"Length": np.int64([3, 1, 5, 2])}
    c.add("crf_decoding", slots, {"ViterbiPath": padded(paths, 6)[..., 0]})


@case("pdmodel", "json")
def viterbi(c):
    x, steps = rows(4), normal(4, 4)
    for has_ends in (False, True):
        ends = steps[-1] * has_ends, steps[-2] * has_ends
        paths, scores = zip(*(best_path(part, *ends, steps) for part in x), strict=True)
        slots = {"Input": padded(x, 6), "Transition": steps, "Length": np.int64([3, 1, 5, 2])}
        results = {"Scores": np.float32(scores), "Path": padded(paths, 5)[..., 0]}
        c.add("viterbi_decode", slots, results, include_bos_eos_tag=has_ends)


@case()
def offsets_follow_the_rows(c):
    x = rows(6)
    name, array = c.take(x), x.array

    def add(kind, y, keeps, slots=None, extras=(), **attributes):
        results = {"Out": Sequences(y, x.offsets) if keeps else y} | dict.fromkeys(extras)
        c.add(kind, slots or {"X": name}, results, **attributes)

    add("softsign", array / (1 + abs(array)), True)
    add("concat", np.hstack([array, array]), True, {"X": [name, name]}, axis=1)
    add("reduce_sum", array.sum(1), True, dim=[1])
    add("reduce_sum", array.sum(0), False, dim=[0])
    add("reshape2", array.reshape(-1, 2, 3), True, None, ["XShape"], shape=[-1, 2, 3])
    add("reshape2", array.reshape(-1, 3), False, None, ["XShape"], shape=[-1, 3])
    add("transpose2", array.T, False, None, ["XShape"], axis=[1, 0])


@case()
def cosines(c):
    x, y = RANDOM.random((2, 5, 3), np.float32)
    wanted = (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)
    c.add("cos_sim", {"X": x, "Y": y}, {"Out": wanted[:, None], "XNorm": None, "YNorm": None})
