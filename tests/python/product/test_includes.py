"""scripts/layers.py, which `make lint` runs, finds each kind of wrong include."""

import pytest
from layers import findings

SOUND = {
    "src/base/a.h": "<math.h>",
    "src/base/math.h": '"a.h"',
    "src/ops/one/a.h": '"base/a.h"',
    "src/ops/two/a.h": '"ops/one/a.h"',
    "src/extension/extension.h": '"base/a.h"',
    "src/cli/a.c": '"extension/extension.h"',
}


@pytest.mark.parametrize(
    ("file", "include", "finding"),
    [
        ("src/graph/a.c", '"base/a.h"', None),
        ("src/graph/a.c", '"ops/one/a.h"', "src/ops is not below src/graph"),
        ("src/video/a.c", '"base/a.h"', "src/video sees only"),
        ("src/other/a.c", '"base/a.h"', "must both be in a row"),
        ("src/base/a.h", '"math.h"', "a cycle: src/base/"),
        ("src/ops/one/b.c", '"ops/two/a.h"', "a cycle: src/ops/"),
    ],
)
def test_a_wrong_include_is_named(tmp_path, file, include, finding):
    for name, included in (SOUND | {file: include}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {included}\n")
    found = list(findings(tmp_path))
    assert (len(found) == 1 and finding in found[0]) if finding else found == []
