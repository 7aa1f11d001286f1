"""Programs of one operator whose slots, shapes and attributes are drawn with no regard to sense."""

import functools
import re

import numpy as np
from capi import ROOT
from paddle_files import Program

SOURCES = " ".join(path.read_text() for path in (ROOT / "src/formats/paddle").rglob("*.c"))
WORDS = sorted({word for text in re.findall(r'"([\w ?]+)"', SOURCES) for word in text.split()})
NUMBERS = [0, 0, 1, 1, 1, 2, 2, 3, -1, -1, -2, 9, 2**31 - 1, -(2**31)]
TEXTS = "SAME VALID NHWC max element reflect upscale_in_train float32 int64 1e400".split()
TEXTS += "SUM GRU RNN_RELU tanh identity nearest decode_center_size ij,jk ...i->i".split()
TABLE = (ROOT / "src/formats/paddle/translation/table.c").read_text()


@functools.cache
def slots_of(kind):
    """The words of its row in the table that are in capitals: its inputs, and any results."""
    row = re.search(rf'^ *({{|UNARY|BINARY|REDUCE)[^{{}}]*?\b{kind}\b(?=[ "])[^}}]*', TABLE, re.M)
    if row[1] != "{":
        return ["X", "Y"][: 1 + (row[1] == "BINARY")], []
    text = re.sub(
        r"\b(SIZES|BOUNDS|BOXES)\b", lambda m: re.search(m[0] + " (.*)", TABLE)[1], row[0]
    )
    sides = [" ".join(re.findall(r'"(.*?)"', side)) for side in text.partition("translate_")[::2]]
    return [re.findall(r"\?[\w]+(?![\w@])|\b[A-Z]\w*(?![\w@])", side) for side in sides]


def operators():
    """From the manual, which is made from the table."""
    rows = (ROOT / "docs/operators.md").read_text().partition("## Paddle")[2].splitlines()
    return sorted(
        {name for row in rows if row.startswith("| ") for name in re.findall(r"`(\w+)`", row)}
    )


def random_program(random, kind):
    def shape():
        return [
            random.choice([0, 1, 1, 2, 2, 2, 3])
            for _ in range(random.choice([0, 1, 1, 2, 4, 4, 4, 8]))
        ]

    def attribute():
        numbers = [random.choice(NUMBERS) for _ in range(random.choice([1, 2, 2, 4, 9]))]
        return random.choice(
            [numbers, numbers, numbers[0], numbers[0], numbers[0] / 2, random.choice(TEXTS)]
        )

    p, usual = Program(), shape()
    inputs, results = slots_of(kind)
    names = [
        name.lstrip("?") for name in inputs if random.random() < (0.3 if "?" in name else 0.97)
    ]
    names += random.sample([w.lstrip("?") for w in WORDS if w[0] == "?"], random.randrange(5) // 4)
    for index, name in enumerate(dict.fromkeys(names)):
        dims, dtype = (
            random.choice([usual, shape()]),
            random.choice(["float32"] * 3 + ["int64", "bool"]),
        )
        if index == 0 or random.random() < 0.2:
            p.input(name, dims, dtype, random.randrange(2))
        else:
            p.weight(name, np.full(dims, random.choice(NUMBERS)).astype(dtype))
    attributes = {
        word: attribute() for word in WORDS if word in ATTRIBUTES and random.random() < 0.2
    }
    slots = {name: random.choice([name] * 9 + [[name] * 2, [name] * 4]) for name in names}
    made = {slot: p.variable(shape()) for slot in [*results, "Out"]}
    p.outputs += p.assign(kind, slots, made, **attributes)[: random.choice([1, 1, 2])]
    return p


ATTRIBUTES = {
    word
    for text in re.findall(
        r'(?:_of|_is|_pair|_attribute|name_\w+)\(t[\w>-]*, ((?:"[\w ]+"(?:, )?)+)', SOURCES
    )
    for word in re.findall(r"\b[a-z]\w+\b", text)
}
