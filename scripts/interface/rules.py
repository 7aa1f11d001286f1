"""Which changes to a list of facts would break a program that was written against it."""

from __future__ import annotations

import re
from collections.abc import Iterator

STRUCT = re.compile(r"struct (\w+) has (\d+) bytes")


def sizes(facts: list[str]) -> dict[str, int]:
    return {found[1]: int(found[2]) for fact in facts if (found := STRUCT.match(fact))}


def breaks(old: list[str], new: list[str]) -> Iterator[str]:
    old_sizes, new_sizes = sizes(old), sizes(new)
    growable = {name for name in old_sizes if f"field {name}.size at 0: size_t" in old}

    for fact in sorted(set(old) - set(new)):
        struct = STRUCT.match(fact)
        if not (struct and struct[1] in growable and new_sizes.get(struct[1], 0) > int(struct[2])):
            yield f"gone or changed: {fact}"
    for fact in sorted(set(new) - set(old)):
        field = re.match(r"field (\w+)\.\w+ at (\d+)", fact)
        if field and int(field[2]) < old_sizes.get(field[1], 0):
            yield f"lies in what old programs leave as padding: {fact}"
        if (needs := re.match(r"(\S+) needs ", fact)) and needs[1] in old:
            yield f"old callers do not give it: {fact}"
