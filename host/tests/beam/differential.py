"""Runs seeded random pipelines on Cofferdam and on Apache Beam, and compares their rows, times and windows."""

import argparse
import sys
import traceback

from engines import Results, cofferdam_file, run_beam, run_cofferdam
from generate import FEATURES, generate

SEEDS = 16


def differences(ours: Results, beams: Results) -> list[str]:
    return [
        f"{name}: only {engine} has {row}"
        for name in beams
        for engine, rows in [("Cofferdam", ours[name] - beams[name]), ("Beam", beams[name] - ours[name])]
        for row in sorted(rows.elements())
    ]


def check(seed: int, binary: str) -> Results | None:
    """The rows that both engines give, or none after saying how they differ."""
    pipeline = generate(seed)
    flags = ["--threads", str(1 + seed % 3), "--batch-rows", "2" if seed % 2 else "4096"]
    try:
        ours = run_cofferdam(pipeline, [binary, "run", *flags])
        problems = differences(ours, run_beam(pipeline))
    except Exception:
        problems = [traceback.format_exc()]
    if not problems:
        return ours
    print(f"FAILED seed {seed}, with {' '.join(flags)}. Repeat it with --first {seed} --seeds 1")
    print(cofferdam_file(pipeline), *problems, "", sep="\n", flush=True)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the cofferdam binary")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many pipelines to run (default: %(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")

    outcomes, row_count, untested = [], 0, FEATURES
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        results = check(seed, arguments.binary)
        outcomes.append(results is not None)
        if results is not None:
            row_count += sum(rows.total() for rows in results.values())
            untested = untested.difference(*(rows.features for rows in generate(seed).compared if results[rows.name]))
    # A shorter run, such as the repeat of one seed, cannot be expected to cover everything.
    if arguments.seeds >= SEEDS:
        outcomes.append(not untested)
        if untested:
            print(f"FAILED coverage: no matching row came through {', '.join(sorted(untested))}")
    print(f"Cofferdam and Beam agree on {row_count} rows")
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
