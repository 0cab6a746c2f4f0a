"""The table of offsets, against its source and against the headers that Ruby 2.7 to 3.2 install."""

import functools
import importlib.util
import subprocess

import pytest
from support import debian_guest, needs, rubies
from support.cli import ROOT

pytestmark = pytest.mark.slow

FOLDER = ROOT / "src/runtime/ruby"
_spec = importlib.util.spec_from_file_location("ruby_offsets", FOLDER / "offsets.py")
offsets = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(offsets)

# What walk/ takes for granted, by the names that it and the headers have for it.
ALWAYS = [
    "RUBY_T_CLASS == 2 && RUBY_T_MODULE == 3 && RUBY_T_STRING == 5 && RUBY_T_ARRAY == 7",
    "RUBY_T_IMEMO == 0x1a && RUBY_T_MASK == 0x1f && RUBY_FL_USHIFT == 12 && THREAD_KILLED == 3",
    "RSTRING_NOEMBED == 1 << 13 && RARRAY_EMBED_FLAG == 1 << 13 && RARRAY_EMBED_LEN_SHIFT == 15",
    "VM_ENV_DATA_INDEX_ME_CREF == -2 && VM_ENV_DATA_INDEX_SPECVAL == -1 && VM_ENV_FLAG_LOCAL == 2",
    "VM_FRAME_MAGIC_MASK == 0x7fff0001 && VM_FRAME_MAGIC_METHOD == 0x11110001",
    "VM_FRAME_MAGIC_BLOCK == 0x22220001 && VM_FRAME_MAGIC_CLASS == 0x33330001",
    "VM_FRAME_MAGIC_TOP == 0x44440001 && VM_FRAME_MAGIC_CFUNC == 0x55550001",
    "VM_FRAME_MAGIC_IFUNC == 0x66660001 && VM_FRAME_MAGIC_EVAL == 0x77770001",
    "VM_FRAME_MAGIC_RESCUE == 0x78880001 && VM_FRAME_FLAG_FINISH == 0x20",
    "RUBY_ID_SCOPE_SHIFT == 4 && RUBY_EVENT_LINE == 1 && offsetof(rb_thread_t, self) == 16",
]
WITH_TABLES = [
    "RSTRING_EMBED_LEN_MASK == 31 << 14 && RARRAY_EMBED_LEN_MASK == 3 << 15",
    "offsetof(struct RClass, ptr) == RUBY_CLASS_EXTENSION",
    "offsetof(rb_classext_t, iv_tbl) == RUBY_EXTENSION_TABLE",
    "offsetof(st_table, entries_bound) == RUBY_TABLE_COUNT",
    "offsetof(st_table, entries) == RUBY_TABLE_ENTRIES",
]
WITH_SHAPES = [
    "offsetof(struct RString, as.embed.ary) == 24 && RARRAY_EMBED_LEN_MASK == 127 << 15",
    "sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr) == RUBY_CLASS_VARIABLES",
    "sizeof(rb_shape_t) == RUBY_SHAPE_SIZE && SHAPE_FLAG_SHIFT == 32",
    "offsetof(rb_shape_t, edge_name) == RUBY_SHAPE_KEY",
    "offsetof(rb_shape_t, next_iv_index) == RUBY_SHAPE_COUNT",
    "offsetof(rb_shape_t, parent_id) == RUBY_SHAPE_PARENT",
]


@functools.cache
def layouts():
    return offsets.layouts(rubies.bindings())


def test_the_table_is_current_and_has_every_release():
    assert offsets.table(layouts()) == (FOLDER / "offsets_table.c").read_text()
    for major, minor, patch in layouts():
        assert not patch or (major, minor, patch - 1) in layouts()


def claims_of(release, words):
    """That the table has what a C compiler finds."""
    numbers = release.split(".")
    source = rubies.bindings() / f"src/ruby_{'_'.join(numbers)}.rs"
    bindings, layout = (
        offsets.Bindings(source.read_text(), words),
        layouts()[tuple(map(int, numbers))],
    )
    layout = {field: value.replace("~", " ") for field, value in layout.items()}
    for field, paths in offsets.MEMBERS.items():
        for path in [path for path in paths.split() if bindings.offset(path) is not None][:1]:
            name, _, member = path.partition(".")
            yield f"offsetof(struct {name}, {member}) == {layout.get(field, 0)}"
    for field, name in offsets.SIZES.items():
        yield f"sizeof(struct {name}) == {layout[field]}"
    for field, name in offsets.CONSTANTS.items():
        yield f"{name} == {layout[field]}"


def check_header(header, release, is_arm64=False):
    own = (FOLDER / "walk/classes.h").read_text()
    own = own[own.index("enum {") : own.index("};") + 2]
    claims = [*claims_of(release, offsets.ARM64_WORDS if is_arm64 else {}), *ALWAYS]
    claims += WITH_SHAPES if release >= "3.2" else WITH_TABLES
    choice = f"#define BY_PROCESSOR(x86, arm64) {'arm64' if is_arm64 else 'x86'}"
    lines = [choice, f'#include "{header}"', own, *(f'_Static_assert({c}, "{c}");' for c in claims)]
    command = [
        needs.tool("aarch64-linux-gnu-" * is_arm64 + "gcc"),
        "-w",
        "-fsyntax-only",
        "-x",
        "c",
        "-",
    ]
    result = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("release", ["2.7.2", "3.2.2", *[rubies.DEBIAN] * (rubies.DEBIAN < "3.3")])
def test_the_offsets_are_those_of_the_installed_header(release):
    [header] = (rubies.prefix(release) / "include").glob(f"*/*/rb_mjit_min_header-{release}.h")
    check_header(header, release)


def test_those_for_arm64_are_too():
    root = debian_guest.unpacked("arm64-ruby", "arm64", "ruby-dev", release="bookworm")
    [header] = root.glob("usr/include/*/*/rb_mjit_min_header-3.1.2.h")
    check_header(header, "3.1.2", is_arm64=True)
