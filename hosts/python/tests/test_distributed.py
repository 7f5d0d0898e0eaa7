"""Two ranks over gloo, on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from conftest import output_of

HERE = Path(__file__).parent


def torchrun(script):
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, str(script)]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return output_of(subprocess.Popen(command, env=environment, **pipes))


def test_two_ranks_agree_with_one_process():
    output = torchrun(HERE / "two_ranks.py")
    assert "rank 0 agrees" in output and "rank 1 agrees" in output


def test_the_example():
    output = torchrun(HERE.parents[2] / "examples/torchrun/search.py")
    assert "nearest: [[2, 3], [1000, 999]] at [[0.25, 0.75], [0.25, 0.75]]" in output
    assert "(2, 2000) distances, of which this rank holds (2, 1000)" in output
