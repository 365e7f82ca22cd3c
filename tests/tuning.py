"""Jobs for `gpuaffinity tune` that print a speed which follows from what their ranks really got."""
import json

METRIC = ["--metric", "Performance: +([0-9.]+)"]
# The step of a probe that prints it. More ranks gain under MPS, and lose without.
PRINT_SPEED = "0:system=./speed"
SPEED = """ranks=${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-$SLURM_NTASKS}}
case $CUDA_MPS_PIPE_DIRECTORY in
*gpuaffinity-mps-*) echo "Performance: $((100 + 10 * ranks)) ns/day" ;;
*) echo "Performance: $((200 / ranks)) ns/day" ;;
esac"""


def ways_in(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def best_of(ways):
    best, = (way for way in ways if way["best"])
    return best["ranks"], best["settings"]


def line_to_paste(text):
    return text.split("\n\n    ")[1].split("\n\nIn place of")[0]
