"""The aarch64 build, whose dlsym hook has assembly of its own, under qemu."""
import pytest
from harness import LIBRARY, as_rank, need, settings

CC = "aarch64-linux-gnu-gcc"


def emulate(node, preload, *argv, **variables):
    need("qemu-aarch64")
    return node.run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_PRELOAD={preload}", *argv,
                    LD_PRELOAD=None, **variables).ok()


def test_lookups_are_as_without_the_library(node, build):
    program = build.program("bystander.c", compiler=CC)
    assert emulate(node, LIBRARY, program).out == emulate(node, "", program).out
    tracer = build.program("interposer.c", "-DPUTS", "-shared", "-fPIC", compiler=CC)
    assert emulate(node, f"{LIBRARY}:{tracer}", program, "hello").lines == ["puts traced", "hello"] * 2


@pytest.mark.parametrize("runtime", ["static", "12"])
@pytest.mark.parametrize("method", ["mask", "select"])
def test_a_rank_gets_its_gpu(node, build, runtime, method):
    emulate(node, LIBRARY, build.probe(None, runtime, compiler=CC), "thread", "work", **as_rank(2),
            **settings(method=method)).silent()
    node.expect("2", before_mpi=False)
