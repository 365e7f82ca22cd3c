"""The table in shim/hooks/runtime_calls.h, and the same facts read from NVIDIA's headers."""
import re

from harness import ROOT

VERSIONS = {"ALL": ["11.0", "12", "13"], "UP_TO_12": ["11.0", "12"], "FROM_12": ["12", "13"], "ONLY_12": ["12"],
            "ONLY_13": ["13"]}
ROWS = re.findall(r'X\((\w+), (\w+), "(.*?)"\)', (ROOT / "shim/hooks/runtime_calls.h").read_text())
FOLDED = {version: {name: letters for name, runtimes, letters in ROWS if version in VERSIONS[runtimes]}
          for version in VERSIONS["ALL"]}
DRIVER_ROWS = re.findall(r'X\((\w+), \w+, "(.*?)", \d+\)', (ROOT / "shim/hooks/driver_calls.h").read_text())
FOLDED_IN_DRIVER = dict(DRIVER_ROWS)
LETTERS = {r"^CUdevice \w+$": "d", r"^CUdevice \*": "r", r"^CUcontext \w": "x", "MEMCPY3D_PEER": "X",
           r"^int \w*[dD]ev\w*$": "d", r"device_arr": "V", r"cudaMemLocation \w+$": "l", r"\*prefetchLocs": "B",
           r"cudaMemLocation \*": "L", r"cudaMemAccessDesc": "A", r"cudaMemPoolProps": "P",
           r"const cudaMemAllocationProp": "M", "cudaMemAllocationProp": "m",
           r"cudaMemAllocNodeParams \*params_out": "g", r"^CUgraphNodeParams": "N",
           r"cudaMemcpy3DPeerParms": "C", r"cudaMemAllocNodeParams \*nodeParams": "G",
           r"cudaMemcpyAttributes \*attrs": "H", r"cudaMemcpyAttributes": "h", r"BatchOp \*opList": "O", "BatchOp": "o"}
# The driver's names for the same structures.
DRIVER_TYPES = {"CUmem": "cudaMem", "CUDA_MEMCPY3D_BATCH_OP": "BatchOp",
                "CUDA_MEM_ALLOC_NODE_PARAMS": "cudaMemAllocNodeParams"}


def letter(parameter):
    parameter = " ".join(re.sub(r"__dv\(.*?\)", "", parameter).replace("* ", " *").split())
    return next((letter for pattern, letter in LETTERS.items() if re.search(pattern, parameter)), "-")


def declared(header):
    """The letters of each function in it that takes a device."""
    text = re.sub(r"/\*.*?\*/", "", header.read_text(errors="replace"), flags=re.S)
    for drivers, runtimes in DRIVER_TYPES.items():
        text = text.replace(drivers, runtimes)
    calls = {name: "".join(map(letter, parameters.split(","))).rstrip("-")
             for name, parameters in re.findall(r"CUDA(?:RT)?API\s+(\w+)\s*\((.*?)\);", text, re.S)}
    return {name: letters for name, letters in calls.items() if letters}
