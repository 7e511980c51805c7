"""Builds the runtime and kernel instances with g++, into a cache keyed by their content."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

NATIVE = Path(__file__).parent / "native"

COMMON_FLAGS = ("-std=c++17", "-fPIC", "-fvisibility=hidden", "-fno-plt", "-fno-extern-tls-init")
RUNTIME_FLAGS = ("-O2", "-flto", "-fcf-protection=none", "-fno-semantic-interposition")
KERNEL_FLAGS = (
    "-O1",
    "-g1",
    "-w",
    "-fno-exceptions",
    "-fno-gnu-unique",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
)
CHECK_FLAGS = (
    # These passes would move or remove the very accesses that we check.
    "-fno-tree-loop-im",
    "-fno-tree-sink",
    "-fno-ipa-reference-addressable",
    "-fsanitize=thread,alignment,bounds-strict,shift-exponent,integer-divide-by-zero",
    "-fsanitize=signed-integer-overflow,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
)


class CompileError(Exception):
    """The compiler refused the source."""


@functools.cache
def runtime_library() -> Path:
    """The scheduler and the checks. EMULATOR_UCONTEXT=1 forces the portable fiber switch."""
    flags = [*COMMON_FLAGS, *RUNTIME_FLAGS]
    if os.environ.get("EMULATOR_UCONTEXT"):
        flags.append("-DEMULATOR_UCONTEXT")
    contents = [path.read_text() for path in sorted(NATIVE.iterdir())]

    def build(output):
        _run("g++", *flags, "-shared", *sorted(NATIVE.glob("*.cpp")), "-o", output)

    return _cached(_cache_path(_run("g++", "--version"), *flags, *contents), build)


def kernel_library(source: str, name: str, options: tuple[str, ...], checked: bool) -> Path:
    """One kernel instance. `options` are g++'s. Unless `checked`, no access is looked at."""
    runtime = runtime_library()
    flags = [
        *COMMON_FLAGS,
        *KERNEL_FLAGS,
        *(CHECK_FLAGS if checked else ["-fpermissive"]),
        *options,
    ]
    export = _export(source, name)
    library = _cache_path(runtime.name, *flags, source, export)

    def build(output):
        # The source stays beside the library, so that a fault can quote its line.
        source_file, object_file = library.with_suffix(".cu"), output.with_suffix(".o")
        source_file.write_text(f"{source}\n{export}")
        headers = ("-include", NATIVE / "cuda.h", "-include", NATIVE / "export.h")
        _run("g++", *flags, *headers, "-xc++", "-c", source_file, "-o", object_file)
        # A step of its own, since -fsanitize here would link the real sanitizers.
        link = ("-shared", "-nodefaultlibs", "-Wl,-z,defs", *["-Wl,--wrap=memcpy"] * checked)
        _run("g++", *link, object_file, runtime, "-lm", "-lc", "-lgcc", "-o", output)

    return _cached(library, build)


def plain_library(source: str) -> Path:
    """C++ that is no kernel."""
    library = _cache_path(source)

    def build(output):
        output.with_suffix(".cpp").write_text(source)
        _run("g++", "-O1", "-fPIC", "-shared", output.with_suffix(".cpp"), "-o", output)

    return _cached(library, build)


@functools.cache
def empty_headers(names: tuple[str, ...]) -> Path:
    """A folder to include from, in which these headers are empty."""
    folder = _cache_path(*names).with_suffix(".include")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def once(key: str, check: Callable[[], object]) -> None:
    """Run a slow check, unless it has passed with this key before."""

    def build(output):
        check()
        output.touch()

    _cached(_cache_path(key).with_suffix(".passed"), build)


def source_lines(library: Path, offset: int) -> list[str]:
    """The kernel's lines at a code offset, innermost first."""
    if shutil.which("addr2line") is None:
        return []
    lines = []
    for location in _run("addr2line", "--inlines", "-e", library, hex(offset)).splitlines():
        match = re.match(r"(.+):(\d+)", location)
        if match is None or Path(match[1]).parent == NATIVE:
            continue
        path, number = Path(match[1]), int(match[2])
        if path == library.with_suffix(".cu"):
            lines.append(f"line {number}: {path.read_text().splitlines()[number - 1].strip()}")
        else:
            lines.append(f"{path.name}:{number}")
    return lines


def _export(source, name):
    """The C++ that exports a kernel, with the thread limit from its __launch_bounds__."""
    function, bracket, template_arguments = name.partition("<")
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", source, flags=re.DOTALL)
    pattern = rf"__launch_bounds__\s*\((.*)\)[\s\w]*\b{re.escape(function.strip())}\s*\("
    for declaration in re.split(r"[;{}]", code):
        if bounds := re.search(pattern, declaration, re.DOTALL):
            # The limit may depend on template parameters, so its function takes the same ones.
            template = re.search(r"template\s*<.*>", declaration[: bounds.start()], re.DOTALL)
            return (
                f"{template[0] if template else ''} constexpr int emulator_max_threads() "
                f"{{ return EMULATOR_FIRST({bounds[1]}, 0); }}\n"
                f"EMULATOR_EXPORT((emulator_max_threads{bracket}{template_arguments}()), {name})\n"
            )
    return f"EMULATOR_EXPORT(1024, {name})\n"


def _cache_path(*parts):
    directory = Path(tempfile.gettempdir()) / f"gpueval-emulator-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.stat().st_uid != os.getuid():
        raise PermissionError(f"{directory} belongs to another user; set TMPDIR")
    digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]
    return directory / f"{digest}.so"


def _cached(library, build):
    """Build a missing library once, however many threads and processes want it."""
    if library.exists():
        return library
    import fcntl  # Windows lacks it, and there this module is imported but not used.

    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                output = Path(scratch) / library.name
                build(output)
                output.replace(library)
    return library


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise CompileError(result.stderr)
    return result.stdout
