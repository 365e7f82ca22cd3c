"""With no argument, saves OpenMM's DHFR benchmark. With one, takes steps of 4 fs of it, as pace.py says."""
import os
import sys
from pathlib import Path

import openmm
import pace

if sys.argv[1:]:
    system, state = (openmm.XmlSerializer.deserialize(Path(name).read_text()) for name in ("system.xml", "state.xml"))
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.004)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("CUDA"))
    context.setState(state)
    pace.take_steps(integrator.step, sys.argv[1], batch=100)
    assert context.getState(getEnergy=True).getPotentialEnergy()._value < 0
else:
    from openmm import app, unit
    pdb = app.PDBFile(f"{os.environ['BENCH_OPENMM']}/share/openmm/examples/benchmarks/5dfr_solv-cube_equil.pdb")
    system = app.ForceField("amber99sb.xml", "tip3p.xml").createSystem(
        pdb.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9, constraints=app.HBonds, hydrogenMass=1.5 * unit.amu)
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("CUDA"))
    context.setPositions(pdb.positions)
    context.setVelocitiesToTemperature(300)
    Path("system.xml").write_text(openmm.XmlSerializer.serialize(system))
    state = context.getState(getPositions=True, getVelocities=True)
    Path("state.xml").write_text(openmm.XmlSerializer.serialize(state))
