"""For gdb: prints the layout of each unspool_ type in a program's debug information."""

import re

import gdb

for kind, name in re.findall(r"(struct|enum) (unspool_\w+);", gdb.execute("info types", True, True)):
    fields = gdb.lookup_type(f"{kind} {name}").fields()
    for field in fields:
        if kind == "enum":
            print(field.name, field.enumval)
        else:
            print(f"{name}.{field.name}", field.bitpos // 8, field.type.sizeof)
    if fields[0].name != "size" or fields[0].type.sizeof == 1:
        print(name, gdb.lookup_type(f"{kind} {name}").sizeof)
