"""Debian's LAMMPS and GROMACS, which use no GPU, give the same results under the library and get no context."""
from functools import partial

from applications import MELT, potential_energy, prepare_water
from harness import need, only_system_open_mpi, settings


def check_reports(node, mpi, result):
    assert [(report["method"], report["warnings"]) for report in result.reports] == [("select", [])] * 2
    assert node.events("context") == []


@only_system_open_mpi
def test_lammps(node, mpi):
    need("lmp")
    run = partial(node.launch, mpi, 2, "lmp", "-in", node.write("melt.in", MELT))
    without, with_it = run(LD_PRELOAD=None).ok(), run(**settings(report="json")).ok()
    energy, = (line for line in without.lines if line.startswith("energy"))
    assert energy in with_it.lines
    check_reports(node, mpi, with_it)


@only_system_open_mpi
def test_gromacs(node, mpi):
    need("gmx_mpi")
    prepare_water(node, partial(node.launch, mpi, 1, LD_PRELOAD=None), "gmx_mpi")
    run = partial(node.launch, mpi, 2, "gmx_mpi", "mdrun", "-ntomp", 1, "-reprod")
    run(LD_PRELOAD=None).ok()
    energy = potential_energy(node)
    check_reports(node, mpi, run(**settings(report="json")).ok())
    assert potential_energy(node) == energy < 0
