"""Programs of one operator whose slots, shapes and attributes are drawn with no regard to sense."""

import re

import numpy as np
from capi import ROOT
from paddle_files import Program

SOURCES = " ".join(path.read_text() for path in (ROOT / "src/formats/paddle").glob("*.c"))
WORDS = sorted({word for text in re.findall(r'"([\w ?]+)"', SOURCES) for word in text.split()})
NUMBERS = [0, 0, 1, 1, 1, 2, 2, 3, -1, -1, -2, 9, 2**31 - 1, -(2**31)]
TEXTS = "SAME VALID NHWC max element reflect upscale_in_train float32 int64 1e400".split()
SLOTS = [["X"], ["X", "Y"], ["Input"], ["Input", "Filter"], ["X", "Alpha"], ["Ids", "W"], []]
SLOTS += [
    ["X", "Mean", "Variance"],
    ["X", "Index"],
    ["Condition", "X", "Y"],
    ["Start", "End", "Step"],
]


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
    names = random.choice(SLOTS[:4] * 3 + SLOTS)
    names = names + random.sample(
        [w.lstrip("?") for w in WORDS if w[0] == "?"], random.randrange(3)
    )
    for index, name in enumerate(dict.fromkeys(names)):
        dims, dtype = (
            random.choice([usual, shape()]),
            random.choice(["float32"] * 3 + ["int64", "bool"]),
        )
        if index == 0 or random.random() < 0.2:
            p.input(name, dims, dtype)
        else:
            p.weight(name, np.full(dims, random.choice(NUMBERS)).astype(dtype))
    attributes = {
        word: attribute() for word in WORDS if word in ATTRIBUTES and random.random() < 0.2
    }
    p.outputs.append(p.add(kind, {name: name for name in names}, shape(), **attributes))
    return p


ATTRIBUTES = {
    word
    for text in re.findall(
        r'(?:_of|_is|_pair|_attribute|name_\w+)\(t[\w>-]*, ((?:"[\w ]+"(?:, )?)+)', SOURCES
    )
    for word in re.findall(r"\b[a-z_]+\b", text)
}
