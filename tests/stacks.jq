# Filters on one sample of `unspool unwind -f jsonl`.

def user_frames: [.frames[]? | select(.method != "kernel")];

# The innermost user function.
def leaf: user_frames[0].function;

# The names of the user frames, outermost first.
def call_path: user_frames | map(.function // "?") | reverse | join(";");

# The innermost frame with this name.
def frame($name): first(.frames[] | select(.function == $name));
