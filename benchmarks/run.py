"""Time each job beside its peer, check that the answers agree, and print the ratios.

python benchmarks/run.py [--seed N] [words that a job's name must contain]
"""

import argparse
import time

import numpy as np
from peers import JOBS


def measure(function, seconds=1.5):
    """Return the median time of a function after one warm-up call, and its result."""
    result, times = function(), []
    # Idle BLAS threads spin for a while, and would slow whichever side runs next.
    time.sleep(0.3)
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 4 * seconds):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def show(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def chosen(jobs, description):
    """Yield the name, the bar and the prepared job of those that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name, bar, make in jobs:
        if all(word in name for word in arguments.words):
            yield name, bar, make(np.random.default_rng(arguments.seed))


def main():
    print("| Job | bayeff | Fastest peer | Ratio | Bar |\n|:--|--:|:--|--:|:--|")
    disagreements = []
    for name, bar, job in chosen(JOBS, __doc__):
        times, answers = {}, {}
        for who, function in {"bayeff": job.ours, **job.peers}.items():
            times[who], answers[who] = measure(function)
            if job.effective_draws:
                answers[who], size = answers[who]
                times[who] *= 1000 / size
        ours = times.pop("bayeff")
        peer = min(times, key=times.get)
        gap = np.abs(np.asarray(answers["bayeff"]) - np.asarray(answers[peer])).max()
        if not gap <= job.tolerance:
            disagreements.append(f"{name}: the answers differ by {gap:.2g}")
        ratio = times[peer] / ours
        verdict = f"{bar}x" + ", missed" * bool(ratio < bar)
        print(
            f"| {name} | {show(ours)} | {peer}, {show(times[peer])} | {ratio:.1f}x | {verdict} |",
            flush=True,
        )
    if disagreements:
        raise SystemExit("\n".join(disagreements))


if __name__ == "__main__":
    main()
