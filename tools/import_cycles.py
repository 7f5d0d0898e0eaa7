"""Fails if the modules of a Rust crate import each other in a circle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]
ROOT = Path(__file__).parents[1]
PATH_START = re.compile(r"(?<![\w:$])\w+(?=::)")
PATH_TOKEN = re.compile(r"\s*(::|[{},*]|\w+)")


def code_of(file: Path) -> str:
    """Without its comments, strings and unit tests."""
    code = file.read_text(encoding="utf-8")
    code = re.sub(r"^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$", "", code, flags=re.MULTILINE | re.DOTALL)
    return re.sub(r"""//.*|'(?:\\.|[^\\'])'|"(?:\\[\s\S]|[^\\"])*\"""", "", code)


def paths_at(code: str, position: int) -> Iterator[list[str]]:
    """The path that starts there, or each of those in its braces."""
    path: list[str] = []
    outer: list[list[str]] = []
    while token := PATH_TOKEN.match(code, position):
        if token[1] in "{" and not code.endswith("::", 0, position):
            break
        if token[1] in ",}":
            if not outer:
                break
            if path != outer[-1]:
                yield path
            path = outer[-1]
            if token[1] == "}":
                outer.pop()
                path = outer[-1] if outer else []
        elif token[1] == "{":
            outer.append(path)
        elif token[1] != "::":
            if not outer and token.start(1) > position:
                break
            path = [*path, token[1]]
        position = token.end()
    yield path


def imports(module: Module, code: str, modules: set[Module]) -> Iterator[Module]:
    # The modules that a path may start with: its own children, and those that it has imported.
    in_scope = {"crate": (), "self": module} | {other[-1]: other for other in modules if other and other[:-1] == module}
    for start in PATH_START.finditer(code):
        if start[0] != "super" and start[0] not in in_scope:
            continue
        for path in filter(None, paths_at(code, start.start())):
            target = in_scope.get(path[0], module[:-1])
            for name in path[1:]:
                if name == "super":
                    target = target[:-1]
                elif (*target, name) in modules:
                    target = (*target, name)
                elif name != "self":
                    break
            else:
                in_scope |= {target[-1]: target} if target else {}
            if target != module:
                yield target


def circle_in(source: Path) -> list[Module]:
    """A circle of files, or else of top-level modules."""
    files = {file.relative_to(source).with_suffix("").parts: file for file in source.rglob("*.rs")}
    files = {parts[:-1] if parts[-1] in ("lib", "mod") else parts: file for parts, file in files.items()}
    edges = [(module, target) for module, file in files.items() for target in imports(module, code_of(file), {*files})]
    for depth in (None, 1):
        sorter: graphlib.TopologicalSorter[Module] = graphlib.TopologicalSorter()
        for module, target in edges:
            if module[:depth] != target[:depth]:
                sorter.add(module[:depth], target[:depth])
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            return list(reversed(error.args[1]))
    return []


def main() -> None:
    crates = [*ROOT.glob("[!.]*/src/lib.rs"), *ROOT.glob("[!.]*/*/src/lib.rs")]
    circles = {lib.parent.relative_to(ROOT): circle for lib in crates if (circle := circle_in(lib.parent))}
    for source, circle in circles.items():
        print(f"{source}:", " imports ".join("::".join(module) or "lib" for module in circle))
    sys.exit(bool(circles))


if __name__ == "__main__":
    main()
