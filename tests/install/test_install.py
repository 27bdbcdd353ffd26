"""Each way of installing gives a program that does its main job, with no checkout behind it."""
import os
import pathlib
import re
import shutil
import subprocess

import pytest
from harness import ROOT, UNSPOOL, Folded, build, unspool


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def does_its_job(folder, program):
    subject = build(ROOT / "tests/macos/programs/subject.c")
    recording, page = folder / "run.unspool", folder / "run.html"
    unspool("record", "-o", recording, "--", subject, 1, program=program, status=7, cwd=folder)
    profile = Folded(unspool("report", recording, program=program, cwd=folder).stdout)
    assert profile.share(lambda stack: {"_start", "main", "compare"} <= set(stack)) > 0.5, profile
    unspool("report", "-o", page, recording, program=program, cwd=folder)
    assert "sort_for" in page.read_text()
    assert page.read_text() == unspool("report", "-f", "html", recording, cwd=folder).stdout


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    """Clones this tree, makes everything from the clone, and then removes it."""
    folder = tmp_path_factory.mktemp("products")
    origin, clone = folder / "origin", folder / "a clone"
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}"]
    run("git", "init", "-q", "--bare", origin)
    run(*git, "add", "-A")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-qm", "The working tree")
    run("git", "clone", "-q", origin.as_uri(), clone)
    assert run(clone / "cmd/run", "--version") == unspool("--version").stdout

    run("cmake", "--build", clone / "build", "--target", "package")
    run("cmake", "--install", clone / "build", "--prefix", folder / "prefix")
    shutil.move(*(clone / "build").glob("*.deb"), folder / "unspool.deb")
    run("dpkg-deb", "-x", folder / "unspool.deb", folder / "deb")
    run("cmake", "-DUNSPOOL_STATIC=ON", clone / "build")
    run("cmake", "--build", clone / "build", "--target", "unspool", "-j", os.cpu_count())
    shutil.move(clone / "build/unspool", folder / "static")
    shutil.rmtree(clone)
    return folder


@pytest.mark.parametrize("program", ["prefix/bin/unspool", "deb/usr/bin/unspool", "static"])
def test_it_profiles_and_writes_html(products, tmp_path, program):
    does_its_job(tmp_path, products / program)


@pytest.mark.parametrize("top, zsh", [("prefix", "site-functions"), ("deb/usr", "vendor-completions")])
def test_what_is_installed(products, top, zsh):
    files = {str(path.relative_to(products / top)) for path in (products / top).rglob("*") if path.is_file()}
    assert {name for name in files if not name.startswith("share/doc/")} == {
        "bin/unspool", "share/man/man1/unspool.1", "share/bash-completion/completions/unspool",
        f"share/zsh/{zsh}/_unspool"}
    assert {"share/doc/unspool/copyright", "share/doc/unspool/docs/install.md"} <= files


def test_the_deb_depends_on_exactly_the_libraries_that_it_loads(products):
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "-f", products / "unspool.deb", "Depends"))
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", products / "deb/usr/bin/unspool"))
    files = run("dpkg", "-S", *(f"*/{name}" for name in needed))
    owners = [set(re.findall(rf"^([^: ]+):.*/{re.escape(name)}$", files, re.M)) for name in needed]
    assert len(needed) > 5 and all(owner & set(depends) for owner in owners)
    assert set(depends) <= set().union(*owners)
    assert not re.search("R(UN)?PATH", run("readelf", "-d", products / "deb/usr/bin/unspool"))


def test_the_static_binary_loads_no_library(products):
    assert not re.search("INTERP|DYNAMIC", run("readelf", "-l", products / "static"))
    assert b"libdebuginfod.so" not in (products / "static").read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
def test_the_static_binary_works_alone_in_an_empty_root(products, tmp_path):
    shutil.copy(products / "static", tmp_path / "unspool")
    shutil.copy(build(ROOT / "tests/macos/programs/subject.c", "-static"), tmp_path)
    (tmp_path / "proc").mkdir()
    prefix = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", f"--root={tmp_path}"]
    unspool("record", "-o", "/run.html", "--", "/subject", 1, program="/unspool", prefix=prefix, status=7)
    assert "sort_for" in (tmp_path / "run.html").read_text()


def helps():
    """Each command's options, as --help lists them."""
    commands = re.findall(r"^  ([a-z-]+)  ", unspool("--help").stdout.split("Examples")[0], re.M)
    assert {"record", "mono-stats"} <= set(commands)
    return {name: re.findall(r"^  (?:-., |    )(--[a-z-]+)", unspool(name, "--help").stdout, re.M)
            for name in commands}


def test_the_man_page_has_every_option_of_every_command(products):
    page = products / "prefix/share/man/man1/unspool.1"
    result = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True,
                            text=True)
    assert not result.stderr
    sections = dict(re.findall(r"^   unspool (\S+)\n(.*?)(?=^ {0,3}\S)", result.stdout, re.M | re.S))
    assert {name: re.findall(r"\n\n {7}(?:-., )?(--[a-z-]+)", text)
            for name, text in sections.items()} == helps()


def complete_in_bash(line, folder):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                $(complete -p unspool | cut -d' ' -f3) "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    words = [UNSPOOL, *line.replace("=", " = ").split(" ")]
    return set(run("bash", "-c", script, "-", ROOT / "cmd/install/unspool.bash", *words, cwd=folder).split())


def complete_in_zsh(line, folder):
    shutil.copy(ROOT / "cmd/install/unspool.zsh", folder / "_unspool")
    path = f"{pathlib.Path(UNSPOOL).parent}:{os.environ['PATH']}"
    text = run("zsh", "-f", ROOT / "tests/install/complete.zsh", f"unspool {line}", cwd=folder,
               env={**os.environ, "PATH": path})
    return set(re.findall(r"<match>(.*?)</match>", text))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completions_offer_what_the_program_takes(tmp_path, complete):
    (tmp_path / "some.folded").write_text("a;b 1\n")
    (tmp_path / "symbols").mkdir()
    commands = helps()
    assert complete("", tmp_path) == {*commands, "--help", "--version"}
    for name, options in commands.items():
        assert complete(f"{name} --", tmp_path) == set(options)
    assert complete("record -m ", tmp_path) == {"cpu", "wall"}
    assert complete("record --unwind=d", tmp_path) == {"dwarf"}
    assert complete("record --symbols s", tmp_path) == {"symbols"}
    assert complete("report so", tmp_path) == complete("record -o so", tmp_path) == {"some.folded"}
    assert "sha256sum" in complete("record -- sha256", tmp_path)
    formats = complete("report -f ", tmp_path)
    refusal = unspool("report", "-f", "nonsense", tmp_path / "some.folded", status=2).stderr
    assert len(formats) >= 8 and formats <= set(re.findall(r"\w+", refusal))
