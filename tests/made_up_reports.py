"""Reports of jobs too large to run, made from the lines of one real node."""
import json


def of_many_nodes(reports, nodes, job="1.0"):
    """Yields the lines of a job in which every node reports as this one did."""
    size = len({report["local_rank"] for report in reports})
    for number in range(nodes):
        for report in reports:
            yield json.dumps({
                **report, "host": f"gpu{number + 1:03}", "job": job, "world_size": nodes * size,
                "rank": number * size + report["local_rank"],
                **{name: [{**gpu, "uuid": f"{gpu['uuid'][:-8]}{number:08x}"} for gpu in report[name]]
                   for name in ("gpus", "usage") if name in report}},
                separators=(",", ":")) + "\n"
