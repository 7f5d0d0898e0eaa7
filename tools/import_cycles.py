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
    code = file.read_text(encoding="utf-8").partition("#[cfg(test)]")[0]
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
    for start in PATH_START.finditer(code):
        if start[0] not in ("crate", "self", "super") and (*module, start[0]) not in modules:
            continue
        for path in filter(None, paths_at(code, start.start())):
            target = module
            for name in path:
                if name == "crate":
                    target = ()
                elif name == "super":
                    target = target[:-1]
                elif (*target, name) in modules:
                    target = (*target, name)
                elif name != "self":
                    break
            if target != module:
                yield target


def circle_in(source: Path) -> list[Module]:
    files = {file.relative_to(source).with_suffix("").parts: file for file in source.rglob("*.rs")}
    files = {parts[:-1] if parts[-1] in ("lib", "mod") else parts: file for parts, file in files.items()}
    graph = {module: set(imports(module, code_of(file), set(files))) for module, file in files.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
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
