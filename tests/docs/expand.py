"""Prints a template of this folder, with the docs' code blocks filled in.

Usage: expand.py TEMPLATE

A template is a program that gives each block the variables that it assumes, and
checks what the block did. Each of these lines names a block by its page and by
some text that only that block of the page has:

    @example PAGE TEXT        stands for the block, which thus runs
    @quote PAGE TEXT FILE     checks that FILE has the block, apart from whitespace
    @skip PAGE TEXT REASON    leaves the block unchecked

It is an error if no line names a block that is in the template's language.
"""

import re
import shlex
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
# For each kind of template, the names that a code fence may give its language.
_LANGUAGES = {".cc": ("cpp", "c++", "cc"), ".c": ("c",), ".py": ("python", "py")}
_FENCE = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(r"^( *)@(example|quote|skip) (.*)\n", re.MULTILINE)
_INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    code: str

    def __str__(self) -> str:
        return f"the block at {self.page}:{self.line}"


def read_blocks(languages: tuple[str, ...]) -> list[Block]:
    blocks = []
    for path in [_ROOT / "README.md", *sorted(_ROOT.glob("docs/*.md"))]:
        page, text = str(path.relative_to(_ROOT)), path.read_text()
        blocks += [
            Block(
                page, text.count("\n", 0, fence.start()) + 1, textwrap.dedent(fence[3])
            )
            for fence in _FENCE.finditer(text)
            if fence[2] in languages
        ]
    return blocks


def find_block(blocks: list[Block], page: str, text: str) -> Block:
    found = [block for block in blocks if block.page == page and text in block.code]
    if len(found) != 1:
        raise ValueError(f"{len(found)} blocks of {page} have {text!r}, not one")
    return found[0]


def check_quote(block: Block, file: str) -> None:
    if "".join(block.code.split()) not in "".join((_ROOT / file).read_text().split()):
        raise ValueError(f"{file} does not have {block}")


def expand(template: str, blocks: list[Block]) -> str:
    """Returns the program, which starts with the blocks' #include lines."""
    unnamed, includes = list(blocks), []

    def replace(directive: re.Match[str]) -> str:
        indent, kind, arguments = directive.groups()
        page, text, *rest = shlex.split(arguments)
        block = find_block(blocks, page, text)
        if block not in unnamed:
            raise ValueError(f"two lines name {block}")
        unnamed.remove(block)
        match kind, rest:
            case "example", []:
                includes.extend(_INCLUDE.findall(block.code))
                return textwrap.indent(_INCLUDE.sub("", block.code), indent)
            case "quote", [file]:
                check_quote(block, file)
            case "skip", [_]:
                pass
            case _:
                raise ValueError(f"@{kind} {arguments} has the wrong arguments")
        return ""

    program = _DIRECTIVE.sub(replace, template)
    if unnamed:
        raise ValueError(f"no @example, @quote or @skip names {unnamed[0]}")
    return "".join(includes) + program


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    template = Path(sys.argv[1])
    blocks = read_blocks(_LANGUAGES[template.suffixes[0]])
    try:
        print(expand(template.read_text(), blocks), end="")
    except ValueError as error:
        sys.exit(f"{template}: {error}")


if __name__ == "__main__":
    main()
