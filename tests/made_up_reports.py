"""Reports of jobs too large to run, made from the lines of one real node."""
import json


def of_many_nodes(reports, nodes, job="1.0"):
    """Yields the lines of a job in which every node reports as this one did."""
    for number in range(nodes):
        for report in reports:
            yield json.dumps({
                **report, "host": f"gpu{number + 1:03}", "job": job, "world_size": nodes * len(reports),
                "rank": number * len(reports) + report["local_rank"],
                "gpus": [{**gpu, "uuid": f"{gpu['uuid'][:-8]}{number:08x}"} for gpu in report["gpus"]]},
                separators=(",", ":")) + "\n"
