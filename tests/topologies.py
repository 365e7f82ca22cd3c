"""Made-up nodes in hwloc's XML, and an independent reading of any such file."""
import itertools
import os
import xml.etree.ElementTree as ElementTree
from pathlib import Path

RECORDINGS = sorted(Path(os.environ["TEST_TOPOLOGIES"]).resolve().glob("*.xml")) \
    if os.environ.get("TEST_TOPOLOGIES") else []


def mask(numbers):
    bits = sum(1 << number for number in numbers)
    return ",".join(f"0x{bits >> shift & 0xffffffff:08x}"
                    for shift in range(max(bits.bit_length() - 1, 0) // 32 * 32, -1, -32))


def numbers(text):
    """The set that a list such as 0-3,8 names."""
    parts = (part.split("-") for part in text.split(","))
    return {number for part in parts for number in range(int(part[0]), int(part[-1]) + 1)}


def made_up(gpus, nics=(), sockets=2, cores=4, threads=2, allowed=None, domains=1):
    """Each socket has `domains` NUMA nodes, which have `cores` each. `gpus` has each GPU's NUMA node, in PCI
    order, or None for no locality. So has `nics`, with "ib" or "eth" and perhaps the link's GB/s. CPU numbers
    count through all cores before the second threads."""
    numa_count = sockets * domains
    index = itertools.count(1)

    def part(kind, number, cpus, nodes, inside="", extra=""):
        return (f'<object type="{kind}" os_index="{number}" cpuset="{mask(cpus)}" '
                f'complete_cpuset="{mask(cpus)}" nodeset="{mask(nodes)}" '
                f'complete_nodeset="{mask(nodes)}" gp_index="{next(index)}" {extra}>{inside}</object>\n')

    def device(bus, kind, vendor, inside="", speed=0):
        return (f'<object type="Bridge" gp_index="{next(index)}" bridge_type="0-1" depth="0" '
                f'bridge_pci="0000:[{bus:02x}-{bus:02x}]"><object type="PCIDev" gp_index="{next(index)}" '
                f'pci_link_speed="{speed}" '
                f'pci_busid="0000:{bus:02x}:00.0" pci_type="{kind} [{vendor}:0001] [0000:0000] 00">'
                f'{inside}</object></object>\n')

    def devices(numa):
        return "".join(
            [device(0x10 + gpu, "0302", "10de") for gpu, at in enumerate(gpus) if at == numa] +
            [device(0x80 + nic, "0207" if link == "ib" else "0200", "15b3",
                    f'<object type="OSDev" gp_index="{next(index)}" name="mlx5_{nic}" osdev_type="3"/>', *speed)
             for nic, (at, link, *speed) in enumerate(nics) if at == numa])

    def cpus_of(some_cores):
        return [core + thread * numa_count * cores for core in some_cores for thread in range(threads)]

    def domain(numa):
        own = range(numa * cores, (numa + 1) * cores)
        inside = part("NUMANode", numa, cpus_of(own), [numa], extra='local_memory="1073741824"')
        for core in own:
            inside += part("Core", core, cpus_of([core]), [numa],
                           "".join(part("PU", cpu, [cpu], [numa]) for cpu in cpus_of([core])))
        return part("Group" if domains > 1 else "Package", numa, cpus_of(own), [numa], inside + devices(numa))

    def package(number):
        own = range(number * domains, (number + 1) * domains)
        inside = "".join(map(domain, own))
        cpus = cpus_of(range(own.start * cores, own.stop * cores))
        return part("Package", number, cpus, own, inside) if domains > 1 else inside

    everything = cpus_of(range(numa_count * cores))
    machine = part("Machine", 0, everything, range(numa_count),
                   "".join(map(package, range(sockets))) + devices(None),
                   f'allowed_cpuset="{mask(allowed or everything)}" allowed_nodeset="{mask(range(numa_count))}"')
    return ('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f'<topology version="2.0">\n{machine}</topology>\n')


def addresses(count):
    """SIM_PCI for the GPUs of a made-up node."""
    return ",".join(f"0000:{0x10 + gpu:02X}:00.0" for gpu in range(count))


class Recording:
    """`cores` has each core's usable CPUs, and `gpus` the usable CPUs beside each PCI address."""

    def __init__(self, path):
        machine = ElementTree.parse(path).getroot().find("object")
        self.allowed = self.cpus(machine, "allowed_cpuset")
        self.cores, self.sockets, self.gpus = [], [], {}
        self.walk(machine, self.allowed)

    @staticmethod
    def cpus(element, name="cpuset"):
        words = (int(word or "0", 16) for word in reversed(element.get(name, "").split(",")))
        return {32 * place + bit for place, word in enumerate(words) for bit in range(32) if word >> bit & 1}

    def walk(self, element, nearest):
        own = self.cpus(element) & self.allowed
        if element.get("type") == "Core" and own:
            self.cores.append(own)
        if element.get("type") == "Package" and own:
            self.sockets.append(own)
        kind = element.get("pci_type", "")
        if kind.startswith("03") and kind[5:].startswith("[10de:"):
            self.gpus[element.get("pci_busid")] = nearest
        for child in element.findall("object"):
            self.walk(child, own or nearest)
