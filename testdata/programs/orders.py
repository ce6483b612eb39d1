"""For the demonstration: Python that calls C, and C that calls Python back."""

import json
import re
import time
import zlib


def make_orders():
    return [{"id": number, "note": f"order {number * 7919 % 10007}"} for number in range(20000)]


def number_in(order):
    return int(re.search(r"\d+", order["note"])[0])


def archive(orders):
    return zlib.compress(json.dumps(orders).encode(), 9)


while time.process_time() < 1.5:
    archive(sorted(make_orders(), key=number_in))
