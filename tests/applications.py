"""Small inputs for programs that others wrote."""
import re

MELT = """
units lj
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 50
print "energy $(etotal:%.10f)"
"""
WATER = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\n'
STEPS = "nsteps = 20\ndt = 0.001\ncoulombtype = PME\nnstcalcenergy = 10\nnstlog = 10\n"


def prepare_water(node, launch, gmx, box=4, steps=STEPS):
    """Writes topol.tpr. `launch` starts one rank."""
    node.write("topol.top", WATER)
    node.write("grompp.mdp", steps)
    for step in (["solvate", "-cs", "spc216.gro", "-box", box, "-o", "conf.gro", "-p", "topol.top"], ["grompp"]):
        launch(gmx, *step).ok()


def potential_energy(node):
    """At the last step of the run in md.log."""
    log = (node.directory / "md.log").read_text().split("A V E R A G E S")[0]
    names, values = re.findall(r"(.*Potential.*)\n(.*)", log)[-1]
    return float(values.split()[names.index("Potential") // 15])
