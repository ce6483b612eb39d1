# Filters on one sample of `unspool unwind -f jsonl`.

def user_frames: [.frames[]? | select(.method != "kernel")];

# The innermost user function.
def leaf: user_frames[0].function;

# The names of the user frames, outermost first.
def call_path: user_frames | map(.function // "?") | reverse | join(";");

# The innermost frame with this name.
def frame($name): first(.frames[] | select(.function == $name));

# The interpreted frames, outermost first: their names, and then as programs/calls.py prints them.
def python_frames: [.frames[] | select(.runtime == "python")] | reverse;
def python_path: python_frames | map(.function) | join(";");
def python_lines: python_frames | map(select(.file) | "\(.function)@\(.file):\(.line)") | join(";");
