"""Runs report, and reads its formats back."""
# packages: golang-go libdevel-nytprof-perl zstd
import collections
import json
import re
import subprocess
import xml.etree.ElementTree as ElementTree

from harness import unspool

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ['</script><img src=x onerror="alert(1)">', "a&b <T> ]]>", 'say "hi" \\ \'x\'', "größe 𝛑 漢字",
           "%s%n", "<!--", "worker 1", "\x1b[31mred", "bad\udcff", "semi;colon"]
READABLE = ["flat", "tree", "speedscope", "html", "pprof", "firefox", "trace"]
CAPPED = ["prlimit", f"--as={1 << 30}", "--cpu=30", f"--stack={256 << 10}"]


def report(*arguments, **options):
    return unspool("report", *arguments, **options).stdout


def refusal(*arguments, status=1, **options):
    result = unspool(*arguments, status=status, **options)
    assert not result.stdout and result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    return result.stderr


def pprof(*arguments):
    return subprocess.run(["go", "tool", "pprof", *map(str, arguments)], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=100).stdout


def flamegraph(text):
    result = subprocess.run(["perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"], input=text, check=True,
                            capture_output=True, encoding="utf-8", errors="replace")
    assert not result.stderr
    return result.stdout


def flat_rows(text):
    rows = re.findall(r"^ *(\d+) +[\d.]+% +(\d+) +[\d.]+%  (.*?)(?:  \(in.*\))?$", text, re.M)
    return {name: (int(self), int(total)) for self, total, name in rows}


def page_data(text):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text, re.S)[1])


def self_by_name(format, source, folder, *options):
    """Reads a format back: each leaf's samples."""
    counts = collections.Counter()
    if format == "pprof":
        report(source, *options, "-o", folder / "out.pb.gz")
        table = pprof("-top", "-sample_index=samples", "-nodefraction=0", folder / "out.pb.gz")
        row = r"^ *(\d+) +\S+% +\S+% +\d+ +\S+%  (.*?)(?: \(\S*inline\))?$"
        for self, name in re.findall(row, table, re.M):
            counts[name] += int(self)
        return +counts
    text = report(source, *options, "-f", format)
    if format == "flat":
        counts.update({name: self for name, (self, _) in flat_rows(text).items()})
    elif format == "tree":
        row = r"^ *\d+ +[\d.]+% +(\d+)  (?:[ +!:|] )*(.*?)(?:  \(in.*\))?$"
        for self, name in re.findall(row, text, re.M):
            counts[name] += int(self)
    elif format == "speedscope":
        data = json.loads(text)
        for profile in data["profiles"]:
            assert sum(profile["weights"]) == profile["endValue"]
            for stack, weight in zip(profile["samples"], profile["weights"]):
                counts[data["shared"]["frames"][stack[-1]]["name"]] += weight
    elif format == "html":
        data = page_data(text)
        for node, weight in zip(data["runs"][::5], data["runs"][1::5]):
            counts[data["strings"][data["nodes"][3 * node + 1]]] += weight
    elif format == "firefox":
        for thread in json.loads(text)["threads"]:
            for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
                function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
                counts[thread["stringArray"][thread["funcTable"]["name"][function]]] += weight
    elif format == "trace":
        counts = self_in_trace(json.loads(text))
    return +counts


def self_in_trace(trace):
    """The time in which each name was the innermost open slice, in samples."""
    rate = re.search(r"at (\d+) Hz", trace["otherData"]["description"])
    times, open_slices, last = collections.Counter(), collections.defaultdict(list), {}
    for event in (event for event in trace["traceEvents"] if event["ph"] in "BE"):
        names = open_slices[event["tid"]]
        assert event["ts"] >= last.get(event["tid"], 0)
        if names:
            times[names[-1]] += event["ts"] - last[event["tid"]]
        last[event["tid"]] = event["ts"]
        if event["ph"] == "B":
            names.append(event["name"])
        else:
            assert names.pop() == event["name"]
    assert not any(open_slices.values())
    samples_a_second = int(rate[1]) if rate else 1000
    return collections.Counter({name: time * samples_a_second / 1e6 for name, time in times.items()})


def svg_boxes(text):
    titles = "\n".join(title.text for title in ElementTree.fromstring(text).iter(SVG + "title"))
    return [(name, int(count)) for name, count in re.findall(r"^(.*) \((\d+) samples?,", titles, re.M)]
