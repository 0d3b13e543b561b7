"""Times the scan of awkward files at two sizes. Ten times the bytes should take ten times as long.

Run: python -m tests.benchmarks.scan
"""

import random
import time

from skillkit.bundle import BundleFile, from_files
from skillkit.bundle.files.limits import MAX_FILE_BYTES
from skillkit.bundle.scan import scan

UNITS = {
    "prose": b"Some ordinary words, on a line of their own.\n",
    "random bytes": random.Random(0).randbytes(1 << 20),
    "unfinished commands": b"curl sk-eyJ://a:",
    "placeholders": b"ghp_" + b"x" * 36 + b" ",
    "emoji": "\U0001f468\u200d\U0001f469 ".encode(),
    "one hidden message": "\U000e0041".encode(),
    "named URLs": b'curl $a; doc="https://a.io" # b\n',
    "pipes": b"curl a | sudo -a |",
    "local URLs": b"curl http://localhost ",
}


def seconds(unit, size):
    bundle = from_files([BundleFile.from_bytes("a.sh", (unit * (size // len(unit) + 1))[:size])])
    start = time.process_time()
    scan(bundle)
    return time.process_time() - start


if __name__ == "__main__":
    seconds(b"warm up", 100)
    for name, unit in UNITS.items():
        small, large = (seconds(unit, size) for size in (MAX_FILE_BYTES // 10, MAX_FILE_BYTES))
        print(f"{name:20} 25 MB: {large:5.1f} s, {large / small:4.1f} times 2.5 MB", flush=True)
