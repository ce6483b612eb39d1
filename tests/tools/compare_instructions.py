"""usage: compare_instructions.py LIST_INSTRUCTIONS OBJDUMP FILE

Checks the size, kind and target of each instruction that the recorder reads against objdump's.
"""

import re
import subprocess
import sys

PREFIXES = re.compile(r"^((bnd|notrack|repz|rep|data16|addr32|rex\S*|[cd]s) +)*")
KINDS = {
    "return": r"ret|retw|reta[ab]",
    "trap": r"ud[012]|int3|hlt|brk|udf|ebreak|unimp",
    "call": r"call|bl|blr|blra[ab]z?|jal|jalr",
    "jump": r"jmp|b|j",
    "computed": r"br|bra[ab]z?|jr",
    "branch": r"j\w+(,p[nt])?|loop\w*|xbegin|b\.\w+|[ct]bn?z|b(eq|ne|lt|ge|gt|le)[uz]?",
}


def expected(text):
    name, _, operands = PREFIXES.sub("", text.replace("\t", " ")).partition(" ")
    kind = next((kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, name)), "next")
    if operands.lstrip().startswith("*") and kind in ("jump", "call"):
        return "computed" if kind == "jump" else kind, "0"
    if name == "jalr" and operands.startswith("t1,"):
        return "computed", "0"
    target = re.search(r"\b([0-9a-f]+) <", operands) or re.fullmatch(r" *0x([0-9a-f]+)", operands)
    if kind in ("next", "trap") or not target:
        return kind, "0"
    return "jump" if kind == "computed" else kind, target[1]


def main(lister, objdump, path):
    listing = subprocess.check_output([objdump, "-dw", "-j", ".text", path], text=True)
    wanted = [
        (f"{address} {len(code.replace(' ', '')) // 2} {' '.join(expected(text))}", text)
        for address, code, text in re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)", listing, re.MULTILINE)
        if not re.match(r"\.|.*\(bad\)", text) and not code.startswith("9b ")  # objdump joins fwait to the next
    ]
    addresses = "".join(line.split()[0] + "\n" for line, _ in wanted)
    found = subprocess.check_output([lister, path], input=addresses, text=True).splitlines()
    wrong = [f"{text}: expected {line}, got {got}" for (line, text), got in zip(wanted, found) if line != got]
    print(*wrong[:20], f"{path}: {len(wrong)} of {len(wanted)} differ", sep="\n")
    return bool(wrong) or len(found) != len(wanted) or not wanted


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
