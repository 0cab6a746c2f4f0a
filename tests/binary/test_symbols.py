"""Names from symbol tables: ranges, aliases, demangling, stubs and the kernel's."""

import re
from pathlib import Path

import pytest
from support import needs
from support.symbols import SOURCES, ask, functions, lookup, names, run


def assemble(text, *flags):
    Path("code.s").write_text(".text\n" + text + '\n.section .note.GNU-stack,"",@progbits\n')
    run("gcc", "-shared", "-nostdlib", "-o", "code.so", "code.s", *flags)
    rows = re.findall(r"^(\w+) \w (.*)$", run("nm", "code.so"), re.MULTILINE)
    return {name: int(address, 16) for address, name in rows}


def function(name, size=16, binding=".globl", inside=""):
    name = f'"{name}"'
    body = f"{name}:\n{inside}\n.skip {size},0x90\n"
    return f"{binding} {name}\n.type {name},@function\n{body}.size {name},.-{name}\n"


def test_a_symbol_names_only_its_own_range():
    inner = ".skip 4\n" + function("inner", 4, ".local")
    at = assemble(function("outer", 8, inside=inner) + ".skip 8\n" + function("last"))["outer"]
    expected = [None, *["outer"] * 4, *["inner"] * 4, *["outer"] * 8, *[None] * 8, *["last"] * 16]
    assert names("code.so", range(at - 1, at + 41)) == [*expected, None]


def test_of_aliases_the_public_one_wins():
    aliases = {"__GI___libc_grab": ".local", "__grab": ".globl", "grab": ".weak", "g": ".local"}
    text = "".join(
        f"{binding} {name}\n.type {name},@function\n.size {name},8\n{name}:\n"
        for name, binding in aliases.items()
    )
    assert names("code.so", [assemble(text + ".skip 8")["grab"] + 3]) == ["grab"]


def test_a_label_reaches_only_as_far_as_is_certain():
    framed = ".cfi_startproc\n.skip 8\n.cfi_endproc\n"
    text = function("helper", binding=".local")
    text += f".globl framed\nframed:\n{framed}.skip 4\n{framed}.globl bare\nbare:\n.skip 8\n"
    at = assemble(text, "-Wl,--eh-frame-hdr")
    asked = [at["framed"] + 7, at["framed"] + 8, at["framed"] + 12, at["bare"] + 7, at["bare"] + 8]
    assert names("code.so", asked) == ["framed", None, None, "bare", None]
    # Now a local function could be anywhere after `bare`.
    run("strip", "code.so")
    assert names("code.so", [*asked, at["bare"]]) == ["framed", None, None, None, None, "bare"]


def base36(number):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return (base36(number // 36) if number >= 36 else "") + digits[number % 36]


def doubling(levels):
    """Template arguments of which each holds the one before it twice."""
    return "1AIiE" + "".join(f"S0_IS{base36(i)}_S{base36(i)}_E" for i in range(1, levels))


def nested_doubling(levels):
    """One such argument, which holds all the others."""
    return "1AI" + "S0_I" * levels + "iE" + "".join(f"S{base36(i)}_E" for i in range(1, levels + 1))


SPELLINGS = {
    "_ZN2ns3BoxIlE4areaEi": "ns::Box<long>::area",
    "_ZN2ns3BoxIlE4areaEi.isra.0.cold": "ns::Box<long>::area",
    "_ZZ4mainENKUliE_clEi": "main::{lambda(int)#1}::operator()",
    "_Z1fIJidEEvDpT_": "f<int, double>",
    "_ZN4long4tailE" + "PKc" * 600: "long::tail",
    "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
    "_ZN1a1b28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.7": "a::b::{{closure}}",
    "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
    "parse.part.0.constprop.12": "parse",
    "parse.lto_priv.0": "parse",
    "main._omp_fn.0": "main._omp_fn.0",
    "is.colder": "is.colder",
    "_Znot_mangled": "_Znot_mangled",
    "_Z1f" + "I1f" * 300: "_Z1f" + "I1f" * 300,
}


def test_names_are_spelled_as_in_the_source():
    at = assemble("".join(map(function, SPELLINGS)))
    assert names("code.so", [at[symbol] for symbol in SPELLINGS]) == list(SPELLINGS.values())


def test_a_name_that_doubles_sixty_times_is_bounded():
    printed, searched = f"_Z1fI{doubling(60)}Ev", f"_Z1fIDp{nested_doubling(60)}Ev"
    at = assemble(function(printed) + function(searched))
    cut, kept = names("code.so", [at[printed], at[searched]])
    assert cut.startswith("f<A<int>, A<A<int>, A<int> >, ")
    assert cut.endswith("...")
    assert len(cut) < 5000
    assert kept == searched


@pytest.mark.parametrize(
    "flags",
    [[], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-Wl,-z,now", "-no-pie"], ["-fuse-ld=gold"]],
    ids=["lazy", "ibt", "now", "gold"],
)
def test_plt_stubs_agree_with_objdump(flags):
    run("gcc", "-fno-builtin", "-s", *flags, "-o", "stubs", SOURCES / "stubs.c")
    truth, name = {}, None
    for line in run("objdump", "-d", "stubs").splitlines():
        if heading := re.fullmatch(r"\w+ <(.*)>:", line):
            name = heading[1] if heading[1].endswith("@plt") else None
        elif name and (instruction := re.match(r" +(\w+):", line)):
            truth[int(instruction[1], 16)] = name
    assert {"labs@plt", "atoi@plt"} <= set(truth.values())
    assert names("stubs", truth) == list(truth.values())


def test_a_stub_of_an_indirect_function_has_its_name():
    run("gcc", "-fno-builtin", "-static", "-o", "stubs", SOURCES / "stubs.c")
    main = run("objdump", "--disassemble=main", "stubs")
    stub = int(re.findall(r"call +(\w+)", main)[0], 16)
    assert names("stubs", [stub, stub + 5]) == ["strcmp@plt"] * 2


def test_the_vdso_names_the_code_that_its_exports_jump_to():
    jump = ".globl {0}\n.type {0},@function\n{0}: jmp {1}\n.size {0},.-{0}\n"
    body = "{0}:\n.cfi_startproc\n.skip 200\n.cfi_endproc\n"
    text = jump.format("gettime", "own") + jump.format("a", "shared") + jump.format("b", "shared")
    at = assemble(text + body.format("own") + body.format("shared"), "-Wl,--eh-frame-hdr")
    run("strip", "-o", "[vdso]", "code.so")
    assert names("[vdso]", [at["own"] + 199, at["shared"]]) == ["gettime", None]


KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 T __ia32_sys_getpid
ffffffff81000100 T __x64_sys_getpid
ffffffff81000200 T _etext
ffffffff82000000 D jiffies
ffffffffc0002000 t last\t[disk]
ffffffffc0000000 t first\t[disk]
ffffffffc0100000 t bpf_prog_0123456789abcdef_gone\t[bpf]
"""


def test_kernel_names_end_where_the_code_does():
    Path("kallsyms").write_text(KALLSYMS)
    expected = {
        0x81000010: ("startup_64", ""),
        0xC0001FFF: ("first", "disk"),
        0x810001FF: ("__x64_sys_getpid", ""),
        0xC0002010: ("last", "disk"),
        **dict.fromkeys([0x80000000, 0x81000200, 0x82000010, 0xC0003000, 0xC0100010]),
    }
    chains = lookup("kallsyms", [0xFFFFFFFF << 32 | low for low in expected])
    assert [chain[0][:2] if chain else None for chain in chains] == list(expected.values())


def test_hidden_kernel_addresses_are_explained():
    Path("kallsyms").write_text(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS))
    chains, problem = ask("kallsyms", [0xFFFFFFFF81000010])
    assert chains == [[]]
    assert "kptr_restrict" in problem


def test_the_running_kernel_has_names():
    needs.root()
    with Path("/proc/kallsyms").open() as lines:
        address = next(int(line[:16], 16) for line in lines if line.endswith(" T vfs_read\n"))
    assert names("/proc/kallsyms", [address + 9]) == ["vfs_read"]


def test_libc_functions_have_their_public_names():
    libc = "/usr/lib/x86_64-linux-gnu/libc.so.6"
    spans = functions(libc, "-D", "--without-symbol-versions")
    wanted = ["malloc", "free", "read", "write", "printf", "pthread_mutex_lock"]
    assert names(libc, [spans[name][-1] for name in wanted]) == wanted
