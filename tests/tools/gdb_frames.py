"""Runs inside gdb, with a core loaded: prints each thread's ID and the pc of its real frames."""

import gdb

# These have no place on the stack: gdb infers them from the debug information.
INFERRED = (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME)


def real_frames() -> list[str]:
    found = []
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in INFERRED:
            found.append(hex(frame.pc()))
        try:
            frame = frame.older()
        except gdb.error:  # gdb 13 on riscv64, in the vDSO and at a thread's first frame
            return [*found, "..."]
    return found


gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    print("frames:", thread.ptid[1], *real_frames())
