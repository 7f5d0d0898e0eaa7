"""A child that is forked while another thread is in Gemcut can use it too."""

import pytest
from conftest import output_of, start_python

FORK_DURING_CALLS = """
import contextlib, itertools, os, signal, sys, threading, gemcut, numpy
ones = numpy.ones((1, 1))
{setup}
def call(n):
    with contextlib.suppress({error}):
        {call}
sys.setswitchinterval({interval})
threading.Thread(target=lambda: [call(n % 9999) for n in itertools.count()], daemon=True).start()
for _ in range({forks}):
    if not (child := os.fork()):
        signal.alarm(20), call(10_000), os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
print('none hung', flush=True), os._exit(0)
"""


def no_child_hangs(call, forks, setup="", error="", interval=0.005):
    script = FORK_DURING_CALLS.format(call=call, forks=forks, setup=setup, error=error, interval=interval)
    return output_of(start_python(script)).endswith("none hung\n")


def test_during_calls_with_new_shapes():
    assert no_child_hangs("gemcut.ops.cdist(numpy.ones((1, n)), numpy.ones((1, n)))", forks=1000)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("gemcut.ops.cdist(ones, ones, 1.5)", ""),
        ("gemcut.ops.sum(ones, 0, numpy.True_)", ""),
        ("gemcut.ops.cdist('text', ones)", "TypeError"),
    ],
)
def test_during_the_first_conversion_of_an_argument(call, error):
    # With a long interval, the forking thread first runs where the calling one gives up the GIL.
    assert all(no_child_hangs(call, forks=3, error=error, interval=0.05) for _ in range(3))


def test_while_a_setting_changes_or_a_call_is_verified():
    setup = "import torch; gemcut.enable(); x = torch.ones(1, 1)"
    call = "with gemcut.use(include='cdist'), gemcut.verify(): torch.cdist(x, x)"
    assert no_child_hangs(call, forks=100, setup=setup, interval=1e-6)
