"""No source file gives a traceback, or names a file that is not in its tree."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from afterword.code.languages import LANGUAGES
from afterword.code.modules import Modules
from afterword.code.parser import parse
from afterword.core.errors import BadInput
from afterword.core.text import storable

from support import fuzzing

SOURCES = {
    ".py": '"""Doc."""\nfrom . import a as b\nimport c.d\nX = 1\n@e.f(1)\nclass G(h.I[J]):\n'
    "    def k(self, *l):\n        return super().k(l.m(), größe().n())\n",
    ".tsx": "// Doc.\nimport a, { type b as c } from './d'\nconst { e: f } = require('g')\n"
    "export default class H<T> extends i.J implements K { l = () => <M>{this.#n?.o()}</M> }\n",
    ".js": "import * as a from '@/b'\nexport * from '../c'\nexports.d = function () { new a.E().f() }\n",
    ".go": 'package a\nimport (b "c.d/e/v2"\n. "f")\n// Doc.\n'
    "type G struct{ *b.H }\nfunc (g *G[T]) I() { g.j() }\n",
    ".rs": "use crate::a::{self, b::{c as d, *}};\nmod e;\n/// Doc.\n#[f]\n"
    'impl<T> g::H for &I<T> { fn j(&self) { k!("", l::m(n::<T>())); } }\n',
}
PIECES = [
    *"(){}[]<>.,:;*'\"`/\\#@\n é",
    "::",
    "..",
    " as ",
    "import ",
    "from ",
    "use ",
    "super",
    "export default ",
]
PATHS = {"a.py", "a/__init__.py", "d.ts", "b/index.js", "e/e.go", "src/lib.rs", "src/a/mod.rs"}
PATHS |= {f"src/x{suffix}" for suffix in SOURCES}
scraps = (
    st.lists(st.sampled_from([*PIECES, *"abde"]) | st.characters(), max_size=3).map("".join).map(storable)
)
edits = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 6), scraps), max_size=3)


def files_of(suffix, imports):
    modules = Modules(PATHS, lambda path: "")
    return {file for each in imports for file in modules.files(f"src/x{suffix}", each.module)}


def test_the_samples_parse_as_they_are():
    assert all(parse(text.encode(), suffix).definitions for suffix, text in SOURCES.items())


@fuzzing(150)
@given(st.sampled_from(list(SOURCES)), edits)
def test_an_edited_file_is_parsed_or_refused(suffix, edits):
    text = SOURCES[suffix]
    for place, length, scrap in edits:
        text = text[:place] + scrap + text[place + length :]
    with suppress(BadInput):
        parsed = parse(text.encode(), suffix)
        assert all(1 <= each.line <= each.end <= text.count("\n") + 1 for each in parsed.definitions)
        assert files_of(suffix, parsed.imports) <= PATHS


@fuzzing(100)
@given(st.sampled_from(list(SOURCES)), st.lists(scraps, max_size=6).map("".join))
def test_any_import_means_only_files_of_the_tree(suffix, text):
    assert files_of(suffix, LANGUAGES[suffix].imports(text)) <= PATHS
