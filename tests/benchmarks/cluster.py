"""What the cluster costs for each task, and what more workers gain. Run: python -m tests.benchmarks.cluster

Needs the cluster and test extras, and `temporal` on PATH. Everything runs on this machine, over loopback.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tests.harness.model import FakeModel, done, write
from tests.harness.project import Project, task
from tests.navigator.cluster.rig import Cluster, Temporal


def measure(folder, temporal, workers, tasks, latency, verify=None):
    """Seconds from the first task's start to the last one's end. With no workers, the local executor does it."""
    folder, model = Path(tempfile.mkdtemp(dir=folder)), FakeModel()

    def reply(heard):
        time.sleep(latency)
        return write(heard.task) if len(heard.body["messages"]) == 2 else done()

    model.on("*", reply)
    with closing(Project(folder, model.url)) as project, closing(Cluster(folder, temporal, model)) as cluster:
        for number in range(100):
            project.write(f"source/{number}.py", f"NUMBER = {number}\n")
        project.commit()
        project.queue(*(task(f"t{number}", verify=verify) for number in range(tasks)), path="../queue.jsonl")
        for worker in [cluster.worker("--commands=allow") for _ in range(workers)]:
            worker.ready()
        flags = [*cluster.flags, f"--jobs={workers}"] if workers else ["--commands=allow"]
        ended = project.start("batch", "../queue.jsonl", "--json", "--proof=off", *flags).wait(timeout=3600)
        assert len(project.landed()) == tasks
    model.stop()
    events = [event for event in ended.events if event["event_type"] in ("TASK_STARTED", "TASK_DONE")]
    first, last = (datetime.fromisoformat(event["timestamp"]) for event in (events[0], events[-1]))
    return (last - first).total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=12)
    parser.add_argument("--latency", type=float, default=2, help="seconds for one model call")
    parser.add_argument("--repeats", type=int, default=3, help="of the overhead runs; the median is shown")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        temporal = Temporal(Path(folder))
        try:
            print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; {options.tasks} tasks of two model calls")
            print("Time for one task, with an instant model and one job:")
            for label, verify in (("no check", None), ("one check", "true")):
                pairs = [
                    [measure(folder, temporal, workers, options.tasks, 0, verify) for workers in (0, 1)]
                    for _ in range(options.repeats)
                ]
                local, remote = (1000 * statistics.median(runs) / options.tasks for runs in zip(*pairs, strict=True))
                print(f"  {label}: local {local:.0f} ms, cluster {remote:.0f} ms, overhead {remote - local:.0f} ms")
            print(f"Time for all, at {options.latency:g} s a call, with one job for each worker:")
            times = {}
            for workers in (1, 2, 4):
                times[workers] = measure(folder, temporal, workers, options.tasks, options.latency)
                print(f"  {workers} worker(s): {times[workers]:.1f} s, speed-up {times[1] / times[workers]:.2f}")
            print(f"Load at the end: {os.getloadavg()[0]:.1f}")
        finally:
            temporal.kill()


if __name__ == "__main__":
    main()
