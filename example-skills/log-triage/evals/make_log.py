"""Print a made-up log of 20,000 lines, in which one full disk starts a flood of timeouts."""

from datetime import datetime, timedelta

START = datetime.fromisoformat("2025-03-04 06:00:00")

for second in range(20_000):
    if second == 11_990:
        entry = "ERROR No space left on device while writing /var/lib/db/wal"
    elif second >= 12_000 and second % 10 == 0:
        entry = f"ERROR Query {second * 7} timed out after {3000 + second % 97} ms"
    elif second % 500 == 3:
        entry = f"ERROR Card declined for order {second}"
    else:
        entry = f"INFO Served request {second} in {second % 89} ms"
    print(f"{START + timedelta(seconds=second):%Y-%m-%d %H:%M:%S} {entry}")
