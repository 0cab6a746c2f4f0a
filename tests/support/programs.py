"""Real programs, each with a generated input that keeps it busy for a second or two."""

import random
import shutil
from pathlib import Path

from support import needs
from support.readers import go
from support.replay import LIFETIME_S, sampled
from support.unwind import output


def words(count):
    rng = random.Random(1)
    vocabulary = [
        "".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(5000)
    ]
    lines = (" ".join(rng.choices(vocabulary, k=12)) for _ in range(count // 12))
    return "\n".join(lines) + "\n"


def write(path, template, count, head=""):
    path.write_text(head + "".join(template.replace("@", str(n + 1)) for n in range(count)))
    return path


C_FUNCTION = """
double f@(double *a, int n, unsigned long k) {
    double sum = @.125e-3 * __builtin_sin(@.0);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i % (@ + 3); j++) sum += a[i * @ + j] * (k / (@ + 7));
        switch (k++ % 5) { case 0: sum *= 1.@; break; case 3: a[i] = sum; break; default: k ^= @; }
    }
    return sum;
}
"""

CPP_FUNCTION = """
struct T@ { std::string name; int rank; };
int f@(std::vector<T@> &items) {
    std::sort(items.begin(), items.end(), [](auto &a, auto &b) { return a.rank < b.rank; });
    std::map<std::string, T@> named;
    for (auto &item : items) named[item.name + std::to_string(@)] = item;
    return named.size();
}
"""

SQL = """
create table t(id integer primary key, kind, name);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000)
insert into t select i, i * 7919 % 1000, printf('name %d', i * 104729 % 100003) from n;
create index by_name on t(name);
select count(*) from (select kind, count(distinct name) from t group by kind order by 2);
select count(*) from t a join t b on a.name = b.name where a.kind < 300;
"""

PYTHON = """
import ast, inspect, json, re, zlib, argparse, decimal
source = inspect.getsource(argparse)
for _ in range(20):
    dump = ast.dump(ast.parse(source))
    names = json.loads(json.dumps(sorted(re.findall(r"\\w+", dump), key=str.lower)))
    zlib.compress(dump.encode())
    sum(decimal.Decimal(len(name)).sqrt() for name in names[:3000])
"""

TYPESCRIPT = """
export interface Item@<T> { id: number; value: T; tags: Record<string, T[]> }
export function group@<T extends { k@: string }>(items: Item@<T>[]): Map<string, Item@<T>[]> {
    const groups = new Map<string, Item@<T>[]>();
    items.filter(i => i.id > @).forEach(i => groups.set(i.value.k@, [...items, i]));
    return groups;
}
"""

GO_FUNCTION = """
// F@ does little.
func F@(items map[string][]int) (total int) {
for name,list:=range items { if len(name)>@ { for _,n:=range list { total+=n*@ } } else {
switch { case name=="a@": total-- ; default: total=func(x int) int { return x<<1 }(total) } } }
return }
"""


def cc1(folder):
    compiler = output(needs.tool("gcc"), "-print-prog-name=cc1").strip()
    source = write(folder / "input.c", C_FUNCTION, 150)
    return [compiler, "-quiet", "-O2", source, "-o", folder / "input.s"]


def clang(folder, functions=6):
    head = "".join(f"#include <{name}>\n" for name in ("algorithm", "map", "string", "vector"))
    source = write(folder / "input.cpp", CPP_FUNCTION, functions, head)
    return [needs.tool("clang++"), "-O2", "-c", source, "-o", folder / "input.o"]


def sqlite3(folder):
    return [needs.tool("sqlite3"), ":memory:", SQL]


def python3(folder):
    return [needs.tool("/usr/bin/python3"), "-c", PYTHON]


def tsc(folder):
    compiler = needs.npm("typescript", "typescript@5.4.5") / "typescript/lib/tsc.js"
    source = write(folder / "input.ts", TYPESCRIPT, 50)
    return [needs.node(), compiler, "--strict", "--target", "es2020", source]


def gofmt(folder):
    formatter = Path(output(go(), "env", "GOROOT").strip()) / "bin/gofmt"
    sources = [write(folder / f"input{n}.go", GO_FUNCTION, 1000, "package p\n") for n in range(24)]
    return [formatter if formatter.exists() else shutil.which("gofmt"), *sources]


def ripgrep(folder):
    (folder / "words.txt").write_text(words(600_000))
    pattern = r"(?i)\b(\w+e) (\w{3,5}) (\w+[tn])\b"
    return [needs.tool("rg"), "-j2", "-or", "$2", pattern, *[folder / "words.txt"] * 70]


def xz(folder):
    (folder / "words.txt").write_text(words(500_000))
    return [needs.tool("xz"), "-T4", "--block-size=512KiB", "-c", folder / "words.txt"]


# Each writes its input into a folder, and returns its command.
PROGRAMS = {f.__name__: f for f in (cc1, clang, sqlite3, python3, tsc, gofmt, ripgrep, xz)}


def repeated(*command):
    """A command that runs this one again and again, until its input closes."""
    once = '"$@" </dev/null >/dev/null || exit'
    loop = f"until read -t 0 || ((SECONDS > {LIFETIME_S})); do {once}; done"
    return ["bash", "-c", loop, "bash", *command]


def record_program(name, folder, samples, rate=1999, until=bool):
    """A recording of whole runs, with at least that many samples, of which `until` is true."""
    line = "-r", rate, "--", *repeated(*PROGRAMS[name](folder))

    def is_enough(recorded):
        return recorded.info["samples"] >= samples and until(recorded)

    return sampled(*line, until=is_enough, output=folder / "program.sl")
