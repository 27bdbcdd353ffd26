"""Each kernel function's total share by unspool, against that by a perf that watches the same run."""
import collections
import pathlib
import re
import socket
import subprocess
import tempfile
import time

from harness import record

SECONDS, RATE = 6, 1999
NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {}
http { access_log off; server { listen 127.0.0.1:%d; return 200 "hello"; } }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def nginx(folder, port):
    (folder / "nginx.conf").write_text(NGINX % port)
    return (["nginx", "-p", folder, "-c", "nginx.conf"],
            ["wrk", "-t1", "-c16", f"-d{SECONDS + 2}", f"http://127.0.0.1:{port}/"])


def redis(folder, port):
    # One program has both names.
    (folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    return ([folder / "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
            ["timeout", str(SECONDS + 2), "redis-benchmark", "-p", str(port), "-l", "-t", "get,set"])


def compare(name, pid, folder):
    data = folder / "perf.data"
    with subprocess.Popen(["perf", "record", "-q", "-ecpu-clock", f"-F{RATE + 14}", "-g", "--kernel-callchains", "-o",
                           data, "-p", str(pid), "--", "sleep", str(SECONDS)]):
        profile = record("--kernel", "--annotate", "-r", RATE, "-d", SECONDS, "-p", pid)
    text = subprocess.check_output(["perf", "script", "-i", data, "-Ftid,ip,sym", "--no-inline"], text=True)
    chains = [set(re.findall(r"ffff\w+ (\S+)", chain)) for chain in text.strip().split("\n\n")]
    theirs = collections.Counter(function for chain in chains for function in chain)
    worst = max(abs(profile.share(f"{function}_[k]") - count / len(chains)) for function, count in theirs.items())
    ours = profile.share(lambda stack: stack[-1].endswith("_[k]"))
    print(f"| {name} | {100 * ours:.1f} ({100 * sum(map(bool, chains)) / len(chains):.1f}) | {100 * worst:.1f} |",
          f"{100 * profile.whole_share():.1f} |", flush=True)


print("| server | % in the kernel (perf's) | largest gap for any kernel function, points | % whole |\n|" + " --- |" * 4)
for server in (nginx, redis):
    with tempfile.TemporaryDirectory() as scratch:
        command, load = server(pathlib.Path(scratch), free_port())
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL) as target:
            try:
                time.sleep(0.5)
                with subprocess.Popen(load, stdout=subprocess.DEVNULL):
                    time.sleep(0.5)
                    compare(server.__name__, target.pid, pathlib.Path(scratch))
            finally:
                target.kill()
