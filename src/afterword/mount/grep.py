"""grep and rg."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from afterword.mount import patterns
from afterword.mount.patterns import Pattern, Syntax
from afterword.mount.tree import Failed, File, Flags, Folder, Result, Run, joined, lines_of, number, options

_BOTH = {
    "regexp=": "e",
    "fixed-strings": "F",
    "ignore-case": "i",
    "invert-match": "v",
    "word-regexp": "w",
    "line-regexp": "x",
    "count": "c",
    "files-with-matches": "l",
    "line-number": "n",
    "with-filename": "H",
    "only-matching": "o",
    "quiet": "q",
    "max-count=": "m",
    "after-context=": "A",
    "before-context=": "B",
    "context=": "C",
    "text": "a",
    "color=": "",
    "files-without-match": "L",
    "no-filename": "h",
}
_GREP = _BOTH | {
    "extended-regexp": "E",
    "basic-regexp": "G",
    "perl-regexp": "P",
    "recursive": "r",
    "no-messages": "s",
}
_GREP |= {"include=": "", "exclude=": "", "exclude-dir=": "", "binary-files=": "", "line-buffered": ""}
_RG = _BOTH | {"smart-case": "S", "case-sensitive": "s", "no-line-number": "N", "glob=": "g", "type=": "t"}
_RG |= {
    "files": "",
    "hidden": "",
    "no-ignore": "",
    "no-heading": "",
    "no-messages": "",
    "sort=": "",
    "pcre2": "P",
}
_SYNTAXES: dict[str, Syntax] = {"E": "extended", "G": "basic", "F": "fixed", "P": "perl"}
_VALUED = re.compile(r"-[A-Za-z]*[emABCgt]|--regexp")
_CONTEXT = re.compile(r"-((?:(?![emABCgt])[A-Za-z])*)(\d+)([A-Za-z]*)")


@dataclass(frozen=True, slots=True)
class _Search:
    run: Run
    pattern: Pattern
    given: dict[str, str]
    most: int | None
    before: int | None
    after: int | None

    def could_be_in(self, text: str | bytes) -> bool:
        if not self.pattern.words or "v" in self.given:
            return True
        text = text.lower() if "i" in self.given else text
        if isinstance(text, bytes):
            return any(word.encode() in text for word in self.pattern.words)
        return any(word in text for word in self.pattern.words)

    def selected(self, lines: Sequence[str]) -> list[int]:
        found, search = list[int](), self.pattern.compiled.search
        for place, line in enumerate(lines):
            if len(found) == self.most:
                break
            if bool(self.could_be_in(line) and search(line, timeout=self.run.time_left())) != (
                "v" in self.given
            ):
                found.append(place)
        return found

    def shown(self, name: str | None, lines: Sequence[str], chosen: list[int]) -> Iterator[str]:
        """With context, each group of lines comes after a separator."""
        near = {
            each
            for place in chosen
            for each in range(
                max(place - (self.before or 0), 0), min(place + (self.after or 0) + 1, len(lines))
            )
        }
        last, selected = -2, set(chosen)
        for place in sorted(near):
            if place > last + 1 and (self.before, self.after) != (None, None):
                yield "--"
            last, mark = place, ":" if place in selected else "-"
            head = "".join(
                f"{part}{mark}" for part in (name, place + 1 if "n" in self.given else None) if part
            )
            if "o" not in self.given:
                yield head + lines[place]
            elif (place in selected) != ("v" in self.given):
                matches = self.pattern.compiled.finditer(lines[place], timeout=self.run.time_left())
                yield from (head + each[0] for each in matches if each[0])


def _normal(arguments: Sequence[str]) -> Iterator[str]:
    """`-3` is `-C3`, `-n3` is `-n -C3`, and `--color` needs no value."""
    for place, each in enumerate(arguments):
        is_flag = "--" not in arguments[:place] and not (place and _VALUED.fullmatch(arguments[place - 1]))
        if is_flag and (found := _CONTEXT.fullmatch(each)):
            yield from (f"-{letters}" for letters in (found[1], f"C{found[2]}", found[3]) if letters)
        else:
            yield "--color=never" if is_flag and each in ("--color", "--colour") else each


def _globs(flags: Flags, name: str) -> list[str]:
    """With `*.{md,txt}` written out."""
    split = (re.split(r"\{([^{}]*)\}", value, maxsplit=1) for flag, value in flags if flag == name)
    return [
        f"{head}{each}{''.join(rest[1:])}"
        for head, *rest in split
        for each in (rest[0].split(",") if rest else [""])
    ]


def _is_any(path: str, globs: Sequence[str]) -> bool:
    name = posixpath.basename(path)
    return any(
        fnmatchcase(name, glob) or ("/" in glob and fnmatchcase(f"/{path}", f"*/{glob.removeprefix('**/')}"))
        for glob in globs
    )


def _files(
    run: Run, flags: Flags, paths: Sequence[str], given: str | None = None, *, recursive: bool
) -> Iterator[tuple[str, File]]:
    wanted, unwanted, shut = (_globs(flags, name) for name in ("include", "exclude", "exclude-dir"))
    for path, node in run.each(paths or ["."], given):
        if isinstance(node, Folder) and not recursive:
            run.complain(f"{path}: Is a directory")
            continue
        for found, each, _ in run.walk(
            path, node, lambda folder, depth: not (depth and _is_any(folder, shut))
        ):
            if (
                isinstance(each, File)
                and (not wanted or _is_any(found, wanted))
                and not _is_any(found, unwanted)
            ):
                yield found if paths else found.removeprefix("./"), each


def _search(run: Run, flags: Flags, operands: list[str], given_text: str | None, syntax: Syntax) -> Result:
    given, texts = dict(flags), [value for flag, value in flags if flag == "e"]
    if not texts and not operands:
        raise Failed("a pattern is missing")
    texts, paths = (texts, operands) if texts else (operands[:1], operands[1:])
    if paths == ["-"]:
        paths, given_text = [], given_text or ""
    syntax = next((_SYNTAXES[flag] for flag, _ in flags[::-1] if flag in _SYNTAXES), syntax)
    whole = "line" if "x" in given else "word" if "w" in given else ""
    pattern = patterns.compile(texts, syntax, ignore_case="i" in given, whole=whole)
    counts = (given.get("m"), given.get("B", given.get("C")), given.get("A", given.get("C")))
    search = _Search(run, pattern, given, *(None if each is None else number(each) for each in counts))
    is_piped, recursive, complaints = (
        not paths and (given_text is not None or "r" not in given),
        "r" in given,
        len(run.errors),
    )
    files = (
        [("(standard input)", File(lambda: given_text or ""))]
        if is_piped
        else _files(run, flags, paths, given_text or "", recursive=recursive)
    )
    is_many = len(paths) > 1 or (
        recursive and not is_piped and isinstance(run.find((paths or ["."])[0]), Folder)
    )
    naming = next((flag == "H" for flag, _ in flags[::-1] if flag in ("H", "h")), is_many)
    listing = next((flag for flag, _ in flags[::-1] if flag in ("l", "L")), "")
    output, any_found = list[str](), False
    for path, file in files:
        run.time_left()
        text = run.read(file) if not file.stored or search.could_be_in(file.stored()) else ""
        lines = lines_of(text) if search.could_be_in(text) else []
        any_found |= bool(chosen := search.selected(lines))
        if listing:
            output += [path] * (bool(chosen) == (listing == "l"))
        elif "c" in given:
            output += [f"{path}:" * naming + str(len(chosen))] * bool(chosen or "sparse" not in given)
        else:
            output += search.shown(path if naming else None, lines, chosen)
    if (search.before, search.after) != (None, None) and not listing and "c" not in given:
        del output[:1]  # the first separator
    failed = len(run.errors) > complaints
    if "s" in given:
        del run.errors[complaints:]
    if not (any_found or is_piped or failed or given.keys() & {"q", "v", "L"}):
        run.missed = " ".join(re.findall(r"(?<!\\)\w{2,}", " ".join(texts).replace("\\b", " ")))
    return Result(
        "" if "q" in given else joined(output),
        2 if failed and not ("q" in given and any_found) else int(not any_found),
    )


def grep(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    flags, operands = options(list(_normal(arguments)), "e:EFGPivwxclLnhHoqsm:A:B:C:rRaI", _GREP)
    return _search(
        run, [("r" if flag == "R" else flag, value) for flag, value in flags], operands, given, "basic"
    )


def rg(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    """As it prints when its output is no terminal."""
    own, operands = options(list(_normal(arguments)), "e:FPisSvwxclnNHIoqm:A:B:C:g:t:au", _RG)
    texts = [value for flag, value in own if flag == "e"] or operands[:1]
    case = next((flag for flag, _ in own[::-1] if flag in ("i", "s", "S")), "s")
    flags: Flags = [("r", ""), ("sparse", "")]
    flags += [("i", "")] * (case == "i" or (case == "S" and not re.search(r"(?<!\\)[A-Z]", " ".join(texts))))
    flags += [("n", "")] * (next((flag for flag, _ in own[::-1] if flag in ("n", "N")), "N") == "n")
    for flag, value in own:
        if flag == "g" and value.startswith("!"):
            flags += [("exclude", value[1:]), ("exclude-dir", value[1:].removesuffix("/**").rstrip("/"))]
        elif flag in ("g", "t"):
            flags.append(("include", value if flag == "g" else f"*.{value.replace('markdown', 'md')}"))
        elif flag not in ("i", "s", "n"):
            flags.append(("h" if flag == "I" else flag, value))
    if ("files", "") in own:
        return Result(joined([path for path, _ in _files(run, flags, operands, recursive=True)]))
    return _search(run, flags, operands, given, "perl")
