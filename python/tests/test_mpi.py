"""Starts the tests of bykey.mpi on ranks of this host."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# The launcher of mpi4py's own MPI, if they share an environment.
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")

needs_mpi = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="there is no mpi4py or mpiexec"
)


def run_on(ranks, *arguments):
    lines = (HERE.parents[1] / "cmake/one_host.env").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    # With -m mpi4py, a rank that fails ends the others.
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-m", "mpi4py", *arguments]
    subprocess.run(command, check=True, env=os.environ | settings, timeout=300)


@needs_mpi
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_ranks(ranks):
    run_on(ranks, "-m", "pytest", "-q", "-x", HERE / "on_ranks.py")


@needs_mpi
def test_a_table_that_outlives_mpi_refuses_calls():
    code = """
from mpi4py import MPI
import pytest
from bykey.mpi import ShardedSet
seen = ShardedSet(MPI.COMM_WORLD, "int64")
MPI.Finalize()
pytest.raises(ValueError, seen.size).match("finalized")
del seen
"""
    run_on(2, "-c", code)


def test_the_plain_package_needs_no_mpi():
    code = "import sys, bykey; assert 'libmpi' not in open('/proc/self/maps').read()"
    subprocess.run(
        [sys.executable, "-c", code + "; assert 'mpi4py' not in sys.modules"], check=True
    )
