"""What the C headers declare, as the compiler sees it, and what the libraries export."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]
UNLISTED_MACROS = re.compile(r"_H_?$|^FRL_VERSION_|^FERRULE_(ACLNN|DVPP_)")


def output_of(*words: str | Path, text: str = "") -> str:
    return subprocess.run(words, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def files_named(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "file" in value:
        yield value["file"]
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "includedFrom"]
    for item in value if isinstance(value, list) else ():
        yield from files_named(item)


def declarations(tree: Node, folder: Path) -> Iterator[Node]:
    """Those of the headers under `folder`. Clang names a file only where it changes, and
    declares a built-in function where it is first called."""
    file = ""
    for node in tree["inner"]:
        is_ours = [file, *files_named(node["loc"])][-1].startswith(str(folder))
        if is_ours and not node.get("isImplicit"):
            yield node
        file = [file, *files_named(node)][-1]


def members(node: Node, kind: str) -> list[Node]:
    return [member for member in node.get("inner", []) if member["kind"] == kind]


def fields_of(record: Node) -> Iterator[Node]:
    """The members of an anonymous union count as the struct's own."""
    inner = record.get("inner", [])
    for index, member in enumerate(inner):
        if member["kind"] == "FieldDecl":
            yield from [member] if "name" in member else fields_of(inner[index - 1])


def printing(text: str, *numbers: str) -> str:
    """A C statement that prints a line, with a number for each {}."""
    arguments = "".join(f", (long long)({number})" for number in numbers)
    return f"printf({json.dumps(text.replace('{}', '%lld') + chr(10))}{arguments});"


def statements(nodes: list[Node]) -> Iterator[str]:
    by_id = {node["id"]: node for node in nodes}
    for node in nodes:
        name, spelled = node.get("name", ""), node.get("type", {}).get("qualType")
        if node["kind"] == "FunctionDecl":
            yield printing(f"function {name}: {spelled}")
        elif node["kind"] == "VarDecl":
            yield printing(f"constant {name} = {{}}", name)
        elif node["kind"] == "EnumDecl":
            for constant in members(node, "EnumConstantDecl"):
                yield printing(f"constant {constant['name']} = {{}}", constant["name"])
        elif node["kind"] == "TypedefDecl":
            owned = by_id.get(node["inner"][0].get("ownedTagDecl", {}).get("id"), {})
            if not (fields := list(fields_of(owned))):
                yield printing(f"type {name}: {spelled}")
                continue
            yield printing(f"struct {name} has {{}} bytes", f"sizeof({name})")
            for field in fields:
                yield printing(
                    f"field {name}.{field['name']} at {{}}: {field['type']['qualType']}",
                    f"offsetof({name}, {field['name']})",
                )


def macros(preprocessed: str, folder: Path) -> Iterator[str]:
    file = ""
    for line in preprocessed.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            file = marker[1]
        found = re.match(r"#define (\w+)(.*)", line)
        if found and file.startswith(str(folder)) and not UNLISTED_MACROS.search(found[1]):
            yield f"macro {found[1]}{found[2]}".strip()


def c_facts(folder: Path, headers: list[str]) -> list[str]:
    """Sizes and offsets are those of 64-bit Linux, on x86-64 and AArch64 alike."""
    source = "".join(f"#include <{header}>\n" for header in ["stddef.h", "stdio.h", *headers])
    clang = "clang", "-xc", f"-I{folder}", f"-I{folder}/ferrule/compat", "-"
    tree = json.loads(output_of(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", text=source))
    body = "\n".join(statements(list(declarations(tree, folder))))
    with tempfile.TemporaryDirectory() as scratch:
        output_of(*clang, "-o", f"{scratch}/facts", text=f"{source}int main(void) {{\n{body}\n}}")
        printed = output_of(f"{scratch}/facts").splitlines()
    return [*macros(output_of(*clang, "-E", "-dD", text=source), folder), *printed]


def exports(library: Path) -> Iterator[str]:
    """Ferrule's parts find one another by frl_private_ names. Those promise nothing, and the
    names of symbol versions are no symbols to call."""
    soname = re.findall(r"SONAME.*\[(.*)\]", output_of("readelf", "--dynamic", library))[0]
    for line in output_of("nm", "-D", "--defined-only", library).splitlines():
        if not (symbol := line.split()[-1]).startswith(("frl_private_", "VERS_")):
            yield f"{soname} exports {symbol}"
