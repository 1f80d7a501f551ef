"""Compares commitbench's p99 with that of a simulated queue. scripts/latency runs this."""

import csv
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SIMULATED_RECORDS = 2_000_000
# The producer's, the broker's and the client's own time, at the p99, in ms.
OVERHEAD = 3.0


@dataclass(frozen=True)
class Workload:
    """Times are in ms."""

    utilisation: float
    consumers: int
    handler: float
    slow_share: float
    slow: float
    rtt: int

    @property
    def rate(self) -> int:
        mean = self.handler * (1 - self.slow_share) + self.slow * self.slow_share
        return round(1000 * self.utilisation * self.consumers / mean)

    def flags(self) -> list[str]:
        tail = [f"--handler-tail={self.slow_share}:{self.slow}ms"] if self.slow_share else []
        return [
            f"--consumers={self.consumers}",
            f"--throughput={self.rate}",
            f"--handler-time={self.handler}ms",
            f"--rtt={self.rtt}ms",
            *tail,
        ]


WORKLOADS = [
    Workload(0.20, 1, 5, 0, 0, 2),
    Workload(0.50, 2, 4, 0, 0, 10),
    Workload(0.70, 1, 2, 0, 0, 2),
    Workload(0.80, 4, 10, 0, 0, 5),
    Workload(0.90, 3, 3, 0, 0, 2),
    Workload(0.95, 2, 5, 0, 0, 2),
    Workload(0.20, 2, 2, 0.03, 40, 2),
    Workload(0.40, 4, 4, 0.02, 100, 20),
    Workload(0.60, 3, 2, 0.05, 20, 5),
    Workload(0.75, 6, 3, 0.01, 50, 15),
    Workload(0.87, 6, 3, 0.01, 50, 15),
    Workload(0.95, 4, 3, 0.02, 30, 5),
]


def simulated_p99(workload: Workload) -> float:
    """Of one consumer with Poisson arrivals, by Lindley's recursion."""
    draw = random.Random(1)
    per_ms = workload.rate / workload.consumers / 1000
    wait, latencies = 0.0, []
    for _ in range(SIMULATED_RECORDS):
        work = workload.slow if draw.random() < workload.slow_share else workload.handler
        latencies.append(wait + work)
        wait = max(0.0, wait + work - draw.expovariate(per_ms))
    return sorted(latencies)[SIMULATED_RECORDS * 99 // 100]


def commitbench(*words: str) -> int:
    done = subprocess.run([os.environ["COMMITBENCH"], *words], capture_output=True, check=False)
    if done.returncode == 2:
        sys.exit(done.stderr.decode())
    return done.returncode


def check(workload: Workload, flags: list[str], out: Path) -> tuple[bool, bool]:
    """Prints a row. Says whether the two agree, and whether a limit was wrongly met."""
    simulated = simulated_p99(workload)
    # A record travels half a round trip, and may first wait a whole one for the next fetch.
    least, most = simulated + workload.rtt / 2, simulated + 1.5 * workload.rtt + OVERHEAD
    run = ["run", "--strategy=async", "--scenario=paced", f"--out={out}"]
    commitbench(*run, *workload.flags(), *flags)
    with (out / "summary.csv").open() as file:
        row = next(csv.DictReader(file))
    p99, low, high = (
        float(row[f"end_to_end_p99{part}_ns"] or "inf") / 1e6
        for part in ["", "_ci95_low", "_ci95_high"]
    )
    agrees = low <= most and high >= least
    passes = commitbench("report", str(out), f"--max-p99={round(990 * least)}us") == 0
    slow = f"{workload.slow_share:.0%} at {workload.slow} ms" if workload.slow_share else "none"
    measured = f"over {low:.1f}" if high == float("inf") else f"{p99:.1f} ({low:.1f}–{high:.1f})"
    print(
        f"| {workload.utilisation:.0%} | {workload.consumers} | {workload.handler} | {slow} "
        f"| {workload.rtt} | {least:.1f}–{most:.1f} | {measured} "
        f"| {'yes' if agrees else 'NO'}{', and a lower limit was MET' if passes else ''} |",
        flush=True,
    )
    return agrees, passes


def main() -> None:
    print("| Load | Consumers | Handler | Slow records | RTT | Simulated | Measured | Agree |")
    print("|--:|--:|--:|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as work:
        rows = [check(w, sys.argv[1:], Path(work, str(i))) for i, w in enumerate(WORKLOADS)]
    agreed = sum(agrees for agrees, _ in rows)
    sys.exit(agreed < 0.9 * len(rows) or any(passes for _, passes in rows))


if __name__ == "__main__":
    main()
