"""What the inline C++ headers offer. Programs compile them in, so no layout is promised."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from .headers import Node, members, output_of

FUNCTIONS = "FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl"


def call_facts(name: str, function: Node) -> Iterator[str]:
    """One for each number of arguments, so that a parameter with a default may be added."""
    parameters = members(function, "ParmVarDecl")
    types = [parameter["type"]["qualType"] for parameter in parameters]
    result = function["type"]["qualType"].split("(")[0].strip()
    needed = sum("init" not in parameter for parameter in parameters)
    for count in range(needed, len(types) + 1):
        yield f"call {name}({', '.join(types[:count])}): {result}"


def constant_facts(name: str, enumeration: Node) -> Iterator[str]:
    value = -1
    for constant in members(enumeration, "EnumConstantDecl"):
        given = constant.get("inner", [None])[0]
        while given and "value" not in given:
            given = given["inner"][0]
        value = int(given["value"]) if given else value + 1
        yield f"constant {name}::{constant['name']} = {value}"


def node_facts(scope: str, node: Node) -> Iterator[str]:
    kind, name = node["kind"], f"{scope}{node.get('name', '').split('::')[-1]}"
    if node.get("isImplicit") or node.get("explicitlyDeleted") or name.endswith("::detail"):
        return
    if kind in FUNCTIONS:
        yield from call_facts(name, node)
    elif kind == "FunctionTemplateDecl":
        yield from call_facts(name, next(n for n in node["inner"] if n["kind"] in FUNCTIONS))
    elif kind == "EnumDecl":
        yield from constant_facts(name, node)
    elif kind in ("FieldDecl", "TypeAliasDecl", "UsingDecl"):
        yield f"name {name}: {node.get('type', {}).get('qualType', node['name'])}"
    elif kind in ("NamespaceDecl", "CXXRecordDecl"):
        yield from (f"{name} derives from {b['type']['qualType']}" for b in node.get("bases", []))
        is_public = node.get("tagUsed") != "class"
        for member in node.get("inner", []):
            if member["kind"] == "AccessSpecDecl":
                is_public = member["access"] == "public"
            elif is_public:
                yield from node_facts(f"{name}::", member)


def cpp_facts(header: Path, namespaces: str) -> list[str]:
    """Of the namespaces whose names hold `namespaces`, apart from their `detail`."""
    dump = "-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={namespaces}"
    text = output_of("clang", "-xc++", "-std=c++11", "-fsyntax-only", *dump, header)
    facts: list[str] = []
    while text := text.lstrip():
        node, end = json.JSONDecoder().raw_decode(text)
        facts += node_facts("", node)
        text = text[end:]
    return facts
