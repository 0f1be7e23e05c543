"""Fails if the modules of any Rust folder import each other in a circle.

A folder's modules are its files and subfolders, with its own `mod.rs` as one more. Declaring a module or passing
on its items is no import: a name counts against the file that defines it.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
CRATES = [*ROOT.glob("*/src"), ROOT / "tests/system", ROOT / "recipes/tests/recipes", ROOT / "replica/tests/replica"]
USE = re.compile(r"^\s*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)

type Names = tuple[str, ...]


def leaves(tree: str, prefix: Names = ()) -> Iterator[tuple[Names, str]]:
    """Each path of a `use` tree, with the name that it is imported as."""
    head, brace, rest = tree.partition("{")
    if not brace:
        text, _, alias = tree.partition(" as ")
        path = prefix + tuple(text.strip().split("::"))
        path = path[:-1] if path[-1] in ("self", "*") else path
        yield path, alias.strip() or path[-1]
        return
    prefix += tuple(filter(None, head.strip().split("::")))
    depth, start, inner = 0, 0, rest[: rest.rindex("}")] + ","
    for at, character in enumerate(inner):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if character == "," and depth == 0:
            if inner[start:at].strip():
                yield from leaves(inner[start:at], prefix)
            start = at + 1


class Crate:
    def __init__(self, folder: Path) -> None:
        self.code: dict[Names, str] = {}
        for file in folder.rglob("*.rs"):
            parts = file.relative_to(folder).with_suffix("").parts
            module = parts[:-1] if parts[-1] == "mod" or parts in (("lib",), ("main",)) else parts
            # A file's unit tests may use any layer.
            code = re.split(r"^#\[cfg\(test\)\]\nmod \w+ \{", file.read_text(), flags=re.MULTILINE)[0]
            self.code[module] = re.sub(r"//.*", "", code)
        self.passed_on = {
            (module, name): path
            for module, code in self.code.items()
            for public, tree in USE.findall(code)
            for path, name in leaves(tree)
            if public
        }

    def definer(self, start: Names, path: Names) -> Names | None:
        """The module that defines what `path` names, or None if that is in another crate."""
        module = start
        for at, name in enumerate(path):
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in self.code:
                module = (*module, name)
            elif at == 0:
                return None
            elif (module, name) in self.passed_on:
                return self.definer(module, self.passed_on[module, name] + path[at + 1 :])
            else:
                break
        return module

    def imports(self, module: Names) -> set[Names]:
        code = self.code[module]
        body = USE.sub("", code)
        paths = [tuple(text.split("::")) for text in re.findall(r"(?<![\w:])\w+(?:::\w+)+", body)]
        imported = {name: (path, public) for public, tree in USE.findall(code) for path, name in leaves(tree)}
        paths = [imported[path[0]][0] + path[1:] if path[0] in imported else path for path in paths]
        for name, (path, public) in imported.items():
            if not public or re.search(rf"\b{name}\b", body):
                paths.append(path)
        found = {self.definer(module, path) for path in paths}
        return {target for target in found if target is not None and target != module}

    def circles(self) -> Iterator[tuple[Names, list[str]]]:
        folders: dict[Names, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module in self.code:
            for target in self.imports(module):
                shared = next(n for n in range(len(module), -1, -1) if module[:n] == target[:n])
                source, used = ((*names, "mod.rs")[shared] for names in (module, target))
                folders[module[:shared]][source].add(used)
        for folder, graph in folders.items():
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                yield folder, error.args[1][::-1]


def main() -> int:
    found = [(crate, *circle) for crate in CRATES for circle in Crate(crate).circles()]
    for crate, folder, circle in found:
        print(f"{crate.joinpath(*folder).relative_to(ROOT)}: {' imports '.join(circle)}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
