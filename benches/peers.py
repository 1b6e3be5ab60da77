"""Prints the median seconds that some code takes in this Python (`native`), or in a new pyeryx sandbox (`eryx`)."""

import statistics
import sys
import timeit

way, code = sys.argv[1:]
if way == "eryx":
    import eryx

    times = timeit.repeat(lambda: eryx.Sandbox().execute(code), number=1, repeat=200)
else:
    times = timeit.repeat(code, number=1, repeat=11)
print(statistics.median(times))
