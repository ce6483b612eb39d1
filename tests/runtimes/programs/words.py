"""Counts words for a second."""

import time


def count(seen):
    for i in range(50000):
        word = str(i * i % 10007)
        seen[word] = seen.get(word, 0) + 1


while time.process_time() < 1:
    count({})
