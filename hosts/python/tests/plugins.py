"""Builds plugins from the example in C."""

import subprocess
from pathlib import Path

import gemcut

ROOT = Path(__file__).parents[3]

# An op that computes nothing. Its outputs are the arrays `first` and `second`, and it returns `STATUS`.
CANNED = """
static GemcutStatus run_canned(void *state, const GemcutRun *run, const GemcutSink *error) {
  memcpy(run->outputs[0], first, sizeof first);
  if (sizeof second) memcpy(run->outputs[1], second, sizeof second);
  return STATUS == GEMCUT_OK ? GEMCUT_OK : GEMCUT_FAIL(error, STATUS, "as canned");
}
static GemcutStatus plan_canned(void *state, const GemcutPlanner *planner, const GemcutSink *error) {
  const GemcutStep step = {.size = sizeof step, .run = run_canned};
  return planner->call(planner->host, &step, error);
}
"""


def plain_plugin(folder, name, *options, edits=()):
    """Loads the example under `name`, with each of `edits` made to its text, and gives the route to it."""
    source = (ROOT / "examples/c-plugin/plugin.c").read_text()
    for old, new in [('"plain"', f'"{name}"'), *edits]:
        assert old in source
        source = source.replace(old, new)
    library = folder / f"{name}.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/core/abi/include", *options, "-xc", "-", "-o", library, "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    assert gemcut.load_plugin(library) == name and f"{name}:0" in gemcut.devices()
    return {"cpu": f"{name}:0"}


def canned_plugin(folder, op, values, indices=(), status="GEMCUT_OK"):
    """A device whose only op always gives these f32 values and i64 indices."""
    first, second = (", ".join(map(str, numbers)) for numbers in (values, indices))
    arrays = f"static const float first[] = {{{first}}}; static const int64_t second[] = {{{second}}};"
    edits = [
        ("// ---- The tables. ----", arrays + CANNED),
        ("1 << GEMCUT_F32", "1 << GEMCUT_F32 | 1 << GEMCUT_I64"),
        ('.target = "cdist"', f'.target = "{op}"'),
        (".plan = plan_cdist", ".plan = plan_canned"),
    ]
    return plain_plugin(folder, f"canned{len(gemcut.devices())}", f"-DSTATUS={status}", edits=edits)
