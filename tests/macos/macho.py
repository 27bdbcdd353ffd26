"""Builds Mach-O files with clang and lld, which needs no SDK for code that uses no library."""
import os
import pathlib
import shutil
import subprocess

from harness import ROOT

PROGRAMS = ROOT / "tests/macos/programs"
TOOLS = pathlib.Path(os.environ.get("MACOS_TEST_TOOLS", ROOT / "build/sanitized/tests/macos"))
ARCHITECTURES = ["x86_64", "arm64"]


def output(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def llvm(name, *arguments):
    """Debian puts only some of LLVM's tools in PATH."""
    folder = pathlib.Path(shutil.which("llvm-nm")).resolve().parent
    return output(folder / name, *arguments)


def clang(architecture, *arguments):
    return output("clang", f"--target={architecture}-apple-macos11", "-O2", "-ffreestanding",
                  "-fno-stack-protector", "-fno-stack-check", "-fasynchronous-unwind-tables", *arguments)


def link(path, source, *flags, architecture="x86_64", linker=("-dylib",)):
    """Keeps the object file, which dsymutil reads."""
    compiled = path.with_name(path.name + ".o")
    clang(architecture, "-Wno-unused-command-line-argument", "-c", "-o", compiled, source, *flags)
    llvm("ld64.lld", "-arch", architecture, "-platform_version", "macos", "11.0", "11.0", "-o", path,
         compiled, *linker)
    return path
