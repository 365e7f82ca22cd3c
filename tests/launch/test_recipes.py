"""Each centre's recipe in conf/examples, against the rule of the script that it replaces."""
import re

import pytest
from harness import MPS_CONTROL, ROOT, as_rank, need_locality
from topologies import addresses, made_up, numbers

POLARIS = dict(gpus=[3, 2, 1, 0], sockets=1, domains=4, cores=8)
GH200 = dict(gpus=[0, 1, 2, 3], sockets=4, cores=72, threads=1)
JUWELS = dict(gpus=[3, 1, 7, 5], nics=[(numa, "ib") for numa in (3, 1, 7, 5)], domains=4, cores=6)
LEVANTE = dict(gpus=[3, 1, 7, 5], nics=[(2, "ib"), (6, "ib")], domains=4, cores=16)
DGX = dict(gpus=[3, 3, 1, 1, 7, 7, 5, 5], nics=[(numa, "ib") for numa in (3, 3, 1, 1, 0, 0, 7, 7, 5, 5)],
           domains=4, cores=16)
ICON_UCX = {"UCX_RNDV_SCHEME": "put_zcopy", "UCX_MEMTYPE_CACHE": "n", "OMPI_MCA_pml": "ucx",
            "OMPI_MCA_btl": "^vader,tcp,openib,smcuda"}
CRAY_NIC = {"MPICH_OFI_NIC_POLICY": "GPU"}


def bound_to(shape, *nodes):
    """What numactl gives with --cpunodebind and --membind."""
    cores = shape["cores"] * shape.get("sockets", 2) * shape.get("domains", 1)
    return dict(numa=set(nodes), memory_policy="bind", cpus={
        cpu for cpu in range(cores * shape.get("threads", 2)) if cpu % cores // shape["cores"] in nodes})


def bits(mask):
    return {bit for bit in range(mask.bit_length()) if mask >> bit & 1}


# A node, its number of ranks, more flags for `plan`, and what the original gives local rank n.
RECIPES = {
    "polaris-reversed": (POLARIS, 8, [], lambda n: dict(gpu=3 - n % 4)),
    "polaris-packed": (POLARIS, 12, [], lambda n: dict(gpu=3 - n // 3)),
    "perlmutter-warpx": (POLARIS, 4, [], lambda n: dict(gpu=3 - n, variables=CRAY_NIC)),
    "perlmutter-warpx-python": (POLARIS, 4, ["--program=python3"], lambda n: dict(gpu=3 - n, variables=CRAY_NIC)),
    "derecho": (POLARIS, 8, [], lambda n: dict(gpu=n // 2, variables={**CRAY_NIC, "MPICH_GPU_SUPPORT_ENABLED": "1"})),
    "leonardo-seissol": (dict(gpus=[0] * 4, sockets=1, domains=2, cores=16, threads=1), 4, [],
                         lambda n: dict(gpu=n, cpus=bits(0x000f000f << 4 * n))),
    "alps-mps": (GH200, 8, ["--rank-cpus", ":".join(str(72 * (n // 2) + n) for n in range(8))],
                 lambda n: dict(gpu=n // 2, numa={n // 2}, memory_policy="bind", mps="started")),
    "juwels-booster-icon": (JUWELS, 8, [], lambda n: dict(
        gpu=n if n < 4 else None, **bound_to(JUWELS, [3, 1, 7, 5][n % 4]), card=f"mlx5_{n % 4}",
        variables={**ICON_UCX, "UCX_RNDV_THRESH": "8192", "UCX_TLS": "rc_x,mm,cuda_ipc,cuda_copy,gdr_copy"})),
    "levante-icon": (LEVANTE, 8, [], lambda n: dict(
        gpu=n if n < 4 else None, **bound_to(LEVANTE, *[(2, 3), (0, 1), (6, 7), (4, 5)][n % 4]),
        card=f"mlx5_{n % 4 // 2}", variables={**ICON_UCX, "UCX_RNDV_THRESH": "16384", "UCX_IB_GPU_DIRECT_RDMA": "yes",
                                              "UCX_TLS": "cma,rc,mm,cuda_ipc,cuda_copy,gdr_copy"})),
    "alps-icon": (GH200, 8, [], lambda n: dict(gpu=n if n < 4 else None, **bound_to(GH200, n % 4),
                                               variables={"LOCAL_RANK": str(n), "GLOBAL_RANK": str(8 + n)})),
    "dgx-a100-hpl": (DGX, 8, [], lambda n: dict(gpu=n, **bound_to({**DGX, "threads": 1}, n ^ 2),
                                                card=f"mlx5_{n if n < 4 else n + 2}")),
    "tursa-grid": (JUWELS, 4, [],
                   lambda n: dict(gpu=n, numa={2 * n, 2 * n + 1}, memory_policy="interleave", card=f"mlx5_{n}")),
}


def variables_of(node, local, ranks, flags):
    """What a live rank of the second node gets. This machine lacks the CPUs and memory to bind it to."""
    result = node.command("run", *flags, "--cpus=keep", "--memory=keep", "env", "-0",
                          **as_rank(local, ranks, ranks + local, 2 * ranks)).warned(times=0)
    return dict(entry.split("=", 1) for entry in result.out.split("\0") if entry)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_what_its_original_gives(node, name):
    need_locality()
    shape, ranks, flags, original = RECIPES[name]
    xml, config = node.write("node.xml", made_up(**shape)), ["--config", ROOT / f"conf/examples/{name}.conf"]
    plan = ["plan", "-n", ranks, "--topology", xml, *config, *flags]
    policy = re.search(r"memory-policy = (\w+)", node.command(*plan).ok().out)
    reports = node.command(*plan, "--json").warned(times=0).reports
    assert len(reports) == ranks
    node.env.update(HWLOC_XMLFILE=xml, SIM_GPUS=len(shape["gpus"]), SIM_PCI=addresses(len(shape["gpus"])),
                    PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}")
    for local, report in enumerate(reports):
        expected = {"cpus": None, "numa": None, "memory_policy": None, "card": None, "mps": "off", **original(local)}
        wanted = expected.pop("variables", {})
        assert report["method"] == (None if expected["gpu"] is None else "mask")
        assert expected == {"gpu": report["gpus"][0]["index"] if report["gpus"] else None,
                            "memory_policy": policy and policy[1], "mps": report["mps"],
                            "card": report["nics"] and ",".join(report["nics"]),
                            **{key: report[key] and numbers(report[key]) for key in ("cpus", "numa")}}
        wanted = {**wanted, "UCX_NET_DEVICES": expected["card"] and expected["card"] + ":1"}
        variables = variables_of(node, local, ranks, config)
        assert {name: variables.get(name) for name in wanted} == wanted


def test_fill_works_levantes_cores_out(node):
    need_locality()
    reports = node.command("plan", "-n", 4, "--topology", node.write("node.xml", made_up(**LEVANTE)), "--cpus=fill",
                           "--json").ok().reports
    assert [numbers(report["cpus"]) for report in reports] == [RECIPES["levante-icon"][3](n)["cpus"] for n in range(4)]
