"""The programs that are recorded, each for a second or two, and their inputs."""

import random
import shutil
from pathlib import Path

from .tools import ROOT, Command, execute

CXX_SOURCE = """
#include <algorithm>
#include <map>
#include <regex>
#include <string>
int count(const std::string &text) {
    std::map<std::string, int> seen;
    std::regex word("[a-z]+");
    std::for_each(std::sregex_iterator(text.begin(), text.end(), word), std::sregex_iterator(),
                  [&](const std::smatch &match) { seen[match.str()]++; });
    return seen.size();
}
"""

PYTHON_SOURCE = """
import json, re
def tree(depth):
    return {"name": str(depth), "children": [tree(depth - 1) for _ in range(3 if depth else 0)]}
for _ in range(25):
    text = json.dumps(tree(8))
    json.loads(text)
    sorted(re.findall("[a-z]+", text), key=lambda word: word[::-1])
"""

GO_FUNCTION = """
func sum(values []int) (total int) {
\tfor _, value := range values {
\t\ttotal += value
\t}
\treturn
}
"""

RUST_SOURCE = """
use std::collections::{BTreeMap, HashMap};
pub fn count(text: &str) -> BTreeMap<String, usize> {
    let mut seen = HashMap::new();
    for word in text.split_whitespace() {
        *seen.entry(word.to_lowercase()).or_insert(0) += 1;
    }
    seen.into_iter().collect()
}
"""

JS_SOURCE = """
const tree = depth => ({name: `${depth}`, children: depth ? [1, 2, 3].map(() => tree(depth - 1)) : []});
for (let i = 0; i < 60; i++) {
    const text = JSON.stringify(tree(8));
    JSON.parse(text);
    text.match(/[a-z]+/g).sort((a, b) => a.length - b.length);
}
"""

JAVA_SOURCE = """
class Words {
    long count(java.util.List<String> lines) {
        return lines.stream().flatMap(line -> java.util.Arrays.stream(line.split(" "))).count();
    }
}
"""

SQL = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 400000)
    SELECT i, hex(i * 2654435761 % 1000003) AS word FROM n;
CREATE INDEX by_word ON t(word);
SELECT count(*) FROM t a JOIN t b USING (word) GROUP BY a.i % 10;
"""


class Workloads:
    def __init__(self, folder: Path) -> None:
        (folder / "words.cc").write_text(CXX_SOURCE)
        (folder / "trees.py").write_text(PYTHON_SOURCE)
        (folder / "long.go").write_text("package long\n" + GO_FUNCTION * 10000)
        (folder / "maps.rs").write_text(RUST_SOURCE)
        (folder / "trees.js").write_text(JS_SOURCE)
        (folder / "Words.java").write_text(JAVA_SOURCE)
        (folder / "join.sql").write_text(SQL)
        (folder / "numbers").write_text(random.Random(1).randbytes(1_200_000).hex(" ", 2))
        for name in ("deep", "hole"):
            source = ROOT / "testdata/programs" / f"{name}.c"
            execute(["gcc", "-O2", "-pthread", "-DROUNDS=1000000000", "-o", folder / name, source])
        self.commands: dict[str, Command] = {
            "g++": ["g++", "-O1", "-c", "words.cc"],
            "clang": ["clang", "-O0", "-c", "words.cc"],
            "python3": ["python3", "trees.py"],
            "node": ["node", "trees.js"],
            "javac": ["javac", "-J-XX:+PreserveFramePointer", "Words.java"],
            "sqlite3": ["sqlite3", ":memory:", ".read join.sql"],
            "xz -T2": ["xz", "-T2", "--block-size=1MiB", "-c", "numbers"],
            "openssl": ["openssl", "speed", "-seconds", "1", "-bytes", "8192", "sha256", "rsa2048"],
            "gofmt": ["gofmt", "-l", *["long.go"] * 4],
            "rustc": ["rustc", "-O", "--crate-type=lib", "--emit=obj", "maps.rs"],
            "sh loop": ["sh", "-c", "for i in $(seq 400); do ls /usr | sort | wc; done"],
            "170 KiB": [folder / "deep"],
            "40 KB gap": [folder / "hole"],
        }

    def select(self, *names: str) -> dict[str, Command]:
        """The named workloads, or all of them, less those that aren't installed."""
        found = {}
        for name in names or self.commands:
            if shutil.which(self.commands[name][0]):
                found[name] = self.commands[name]
            else:
                print(f"\n{name} is not installed: skipped")
        return found
