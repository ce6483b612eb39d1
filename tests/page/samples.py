"""Made-up samples, as tests/tools/make_page.c reads them."""

SECOND = 10**9
MS = 10**6
UNITS = {"cpu": 1, "offcpu": 2, "runqueue": 3, "alloc": 4}


def sample(*frames, time=0, tid=1, comm="app", event="cpu", weight=MS, stop=0):
    """The frames go from the outermost."""
    fields = time, tid, comm, event, UNITS.get(event, 0), weight, stop, *reversed(frames), "", ""
    return "\0".join(map(str, fields)).encode(errors="surrogateescape")


MIXED = (sample("nmain", "nparse", "nparse", "ilex", time=SECOND) * 4
         + sample("nmain", "nsave", "kwrite", time=50 * SECOND, tid=2) * 3
         + sample("nmain", "jscript", time=100 * SECOND) * 2
         + sample("nlost", time=100 * SECOND, stop=1)
         + sample("nmain", "nwait", time=SECOND, event="offcpu", weight=1_500_000))

# Thread 1 runs for 100 ms, sleeps for 800 and is then runnable for 100. Thread 2 runs for the last 500.
LIVES = (b"".join(sample("nmain", "nwork", time=SECOND + ms * MS) for ms in range(100))
         + b"".join(sample("nstart", "nspin", time=SECOND + ms * MS, tid=2) for ms in range(500, 1000))
         + sample("nmain", "nsleep", time=SECOND + 900 * MS, event="offcpu", weight=800 * MS)
         + sample("nmain", "nsleep", time=2 * SECOND, event="runqueue", weight=100 * MS))
