"""Times `--data` beside `sqlite-utils insert` on the same files.

The peer is at its fastest: it is told not to detect types, which `--data` does.
Run: python -m tests.benchmarks.data
"""

import json
import random
import sys
import tempfile
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import fastest, report, run

LOAD = """
import pathlib, sys
from skillkit.inputs import stage_inputs
with stage_inputs([], [pathlib.Path(sys.argv[1])]) as inputs:
    print(inputs.tables[0].rows)
"""


def narrow(number, chance):
    return {"id": number, "kind": chance.choice("abc"), "amount": chance.randrange(10**7) / 100}


def sale(number, chance):
    return {
        "id": number,
        "day": str(date(2020, 1, 1) + timedelta(days=chance.randrange(1800))),
        "customer": f"Customer {chance.randrange(50_000)}",
        "units": chance.randrange(100),
        "price": f"${chance.randrange(10**5) / 100:.2f}",
    }


def wide(_, chance):
    return {f"x{at}": round(chance.gauss(0, 100), 3) for at in range(100)}


FILES = {
    "narrow.csv": (narrow, 20, "--csv"),
    "sales.tsv": (sale, 5, "--tsv"),
    "wide.csv": (wide, 5, "--csv"),
    "narrow.jsonl": (narrow, 5, "--nl"),
}


def write(path, make_record, megabytes):
    """Fill the file with records, and return how many."""
    chance = random.Random(0)
    delimiter = {".csv": ",", ".tsv": "\t"}.get(path.suffix)
    with path.open("w") as file:
        size = file.write(delimiter.join(make_record(0, chance)) + "\n") if delimiter else 0
        rows = 0
        while size < megabytes * 1e6:
            rows += 1
            record = make_record(rows, chance)
            line = delimiter.join(map(str, record.values())) if delimiter else json.dumps(record)
            size += file.write(line + "\n")
    return rows


def insert(path, flag):
    database = path.with_suffix(".db")
    database.unlink(missing_ok=True)
    arguments = ["insert", database, "t", path, flag, "--no-detect-types"]
    return run(sys.executable, "-m", "sqlite_utils", *arguments)


def compare(path, make_record, megabytes, flag):
    rows = write(path, make_record, megabytes)
    ours, peer = fastest(
        2, partial(run, sys.executable, "-c", LOAD, path), partial(insert, path, flag)
    )
    assert int(ours.output) == rows
    print(
        f"{path.name}, {rows:,} rows: {ours.seconds:.1f} s and {ours.megabytes:.0f} MB; "
        f"sqlite-utils: {peer.seconds:.1f} s and {peer.megabytes:.0f} MB"
    )
    ratio = ours.seconds / peer.seconds
    return report(f"{path.name} beside `sqlite-utils insert`", ratio, "times", at_most=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(Path(folder, name), *recipe) for name, recipe in FILES.items()]
    sys.exit(not all(met))
