"""The build keeps the promises of interface/*.txt, and the checks see each kind of break."""

import subprocess
import sys

import pytest
from capi import BUILD, ROOT
from interface.headers import c_facts
from interface.rules import breaks

HEADER = """
#include <stddef.h>
#define LIMIT 8
typedef enum colour { RED, GREEN } colour;
typedef struct { int id; } handle;
typedef struct options { size_t size; char flag; } options;
int run(handle, const options *);
"""


def test_the_build_has_exactly_the_listed_interface():
    words = sys.executable, "-m", "interface", BUILD
    result = subprocess.run(words, cwd=ROOT / "scripts", capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("int run", "int more(void); int run", None),
        ("GREEN }", "GREEN, BLUE }", None),
        ("char flag;", "char flag; double later;", None),
        ("char flag;", "char flag; char later;", "padding: field options.later at 9"),
        ("char flag;", "double earlier; char flag;", "changed: field options.flag at 8"),
        ("char flag;", "short flag;", "changed: field options.flag at 8"),
        ("int id;", "int id, more;", "changed: struct handle has 4 bytes"),
        ("RED,", "RED, BLUE,", "changed: constant GREEN = 1"),
        ("run(handle,", "run(long,", "changed: function run"),
        ("LIMIT 8", "LIMIT 9", "changed: macro LIMIT 8"),
    ],
)
def test_a_header_may_only_grow(tmp_path, old, new, finding):
    (tmp_path / "old.h").write_text(HEADER)
    (tmp_path / "new.h").write_text(HEADER.replace(old, new))
    found = list(breaks(c_facts(tmp_path, ["old.h"]), c_facts(tmp_path, ["new.h"])))
    assert any(finding in line for line in found) if finding else found == []


def test_private_macros_and_the_compilers_own_functions_are_not_promised(tmp_path):
    (tmp_path / "own.h").write_text("""
#define FERRULE_ACLNN_SUM(name) name
#define FERRULE_DVPP_STRUCTS(ROW) ROW
static inline int is_empty(const char *text) { return !__builtin_strcmp(text, ""); }
""")
    assert c_facts(tmp_path, ["own.h"]) == ["function is_empty: int (const char *)"]


def test_only_a_new_function_may_need_a_new_parameter():
    assert list(breaks(["f"], ["f", "f takes x=1 at 0", "g", "g needs y at 0"])) == []
    assert list(breaks(["f"], ["f", "f needs x at 0"])) == [
        "old callers do not give it: f needs x at 0"
    ]
