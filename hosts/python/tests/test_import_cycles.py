import runpy
from pathlib import Path

import pytest

circle_in = runpy.run_path(Path(__file__).parents[3] / "tools/import_cycles.py")["circle_in"]


@pytest.mark.parametrize(
    ("files", "has_circle"),
    [
        ({"a": "use crate::b::B;", "b": "/// See crate::a::A.\n#[cfg(test)]\nmod tests {\n use crate::a;\n}"}, False),
        ({"a": "use crate::{b::B, c};", "b": "#[cfg(test)]\nmod tests;\nfn f() { super::a::f() }", "c": ""}, True),
        ({"lib": "pub use a::A;", "a": "use crate::Error;"}, True),
        ({"a/mod": "", "a/x": "use super::y::Y;", "a/y": "use crate::a;\nfn f() { a::x::f() }"}, True),
        ({"a/mod": "", "a/x": "use crate::b::y;", "a/y": "", "b/mod": "", "b/x": "use crate::a::y;", "b/y": ""}, True),
    ],
)
def test_circles_are_found(tmp_path, files, has_circle):
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.rs").write_text(code)
    assert bool(circle_in(tmp_path)) == has_circle
