"""Builds the programs of tests/programs/dotnet with conda-forge's SDKs, and packs them as `dotnet publish` would."""
import functools
import hashlib
import json
import os
import random
import shutil
import struct
import subprocess

import tools
from harness import PROGRAMS

VERSIONS = [10, 9, 8] if tools.ALL_VERSIONS else [10]
SCENES = PROGRAMS / "dotnet/Scenes.cs"
# No diagnostics socket is opened, and ICU is not needed.
ENVIRONMENT = {**os.environ, "DOTNET_EnableDiagnostics_IPC": "0", "DOTNET_EnableDiagnostics_Debugger": "0",
               "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}


def call_graph():
    """From each generated method's number to those that it calls."""
    chance = random.Random(1)
    return {number: chance.sample(range(number + 1, 40), min(2, 39 - number)) for number in range(40)}


def chains_source():
    """Methods with the frames that a JIT makes: none, large, with stackalloc, with funclets, behind stubs."""
    bodies = ["{calls}",
              "Span<long> room = stackalloc long[(int)(x & 7) + 1]; room[0] = x; {calls} x += room[0];",
              "try {{ x++; }} finally {{ {calls} }}",
              "long a = x * 3, b = x * 5, c = x * 7, d = x ^ 9; {calls} x += a * b + c * d;",
              "Large large = default; large.Last = x; Touch(ref large); {calls} x += large.Last;",
              "kept[x & 7] = kept; x = steps[x & 3].Step(x); {calls}"]
    methods = "\n".join(
        f"[MethodImpl(MethodImplOptions.NoInlining)] static long M{number}(long x) {{ "
        + bodies[number % len(bodies)].format(calls=" ".join(f"x = M{callee}(x) + 1;" for callee in callees))
        + " return x; }" for number, callees in call_graph().items())
    steps = "\n".join(f"class S{number} : IStep {{ public long Step(long x) => x + {number}; }}" for number in range(4))
    return f"""using System; using System.Runtime.CompilerServices; using System.Runtime.InteropServices;
        namespace Scenes;
        public static class Chains {{
            interface IStep {{ long Step(long x); }}
            {steps}
            [StructLayout(LayoutKind.Explicit)] struct Large {{ [FieldOffset(600)] public long Last; }}
            static IStep[] steps = {{ new S0(), new S1(), new S2(), new S3() }};
            static object[] kept = new object[8];
            [MethodImpl(MethodImplOptions.NoInlining)] static void Touch(ref Large large) => large.Last++;
            {methods}
            static void Loop() {{ for (long x = 0; ;) x = M0(x); }}
            public static void Begin() => Program.Work(Loop);
        }}"""


class Sdk:
    def __init__(self, version):
        self.version = version
        self.root = tools.conda(f"dotnet-{version}", f"dotnet-sdk={version}") / "lib/dotnet"
        self.dotnet = self.root / "dotnet"
        self.framework = self.find("shared/Microsoft.NETCore.App/*")

    def find(self, pattern):
        return max(self.root.glob(pattern))

    def compiler(self, output, *arguments):
        references = self.find("packs/Microsoft.NETCore.App.Ref/*/ref/net*").glob("*.dll")
        return [self.dotnet, self.find("sdk/*/Roslyn/bincore/csc.dll"), "-nologo", "-optimize+", "-unsafe",
                f"-define:NET{self.version}", f"-out:{output}", *(f"-r:{path}" for path in references), *arguments]

    def scenes(self, debug="portable"):
        """Scenes.dll, in a folder that any user can read."""
        key = hashlib.sha1(SCENES.read_bytes() + chains_source().encode()).hexdigest()[:12]
        with tools.cached_folder(f"dotnet-scenes-{self.framework.name}-{debug}-{key}") as (folder, is_new):
            if is_new:
                folder.mkdir()
                (folder / "Chains.cs").write_text(chains_source())
                subprocess.run(self.compiler(folder / "Scenes.dll", f"-debug:{debug}", SCENES, folder / "Chains.cs"),
                               check=True, timeout=600, env=ENVIRONMENT)
                (folder / "Scenes.runtimeconfig.json").write_text(self.configuration("framework"))
        return folder / "Scenes.dll"

    def configuration(self, key):
        framework = {"name": "Microsoft.NETCore.App", "version": self.framework.name}
        return json.dumps({"runtimeOptions": {key: framework if key == "framework" else [framework]}})

    def host(self, name):
        """A host program that has been told its assembly's name."""
        placeholder = hashlib.sha256(b"foobar").hexdigest().encode()
        image = self.find(f"packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/{name}").read_bytes()
        return bytearray(image.replace(placeholder, b"Scenes.dll".ljust(len(placeholder), b"\0")))

    def publish(self, folder, image):
        for name in ("Scenes.dll", "Scenes.pdb"):
            shutil.copy(self.scenes().with_name(name), folder)
        (folder / "Scenes").write_bytes(image)
        (folder / "Scenes").chmod(0o755)
        return folder / "Scenes"

    def self_contained(self, folder):
        for path in [*self.framework.glob("*.dll"), *self.framework.glob("*.so"), self.find("host/fxr/*/*.so")]:
            shutil.copy(path, folder)
        (folder / "Scenes.runtimeconfig.json").write_text(self.configuration("includedFrameworks"))
        return self.publish(folder, self.host("apphost"))

    def single_file(self, folder):
        """The host, the files, and a manifest of version 6 whose offset goes before a mark in the host."""
        def string(text):
            return bytes([len(text)]) + text.encode()

        assembly, configuration = 1, 4
        image = self.host("singlefilehost")
        files = [(path.name, assembly, path.read_bytes()) for path in [self.scenes(), *self.framework.glob("*.dll")]]
        files.append(("Scenes.runtimeconfig.json", configuration, self.configuration("includedFrameworks").encode()))
        entries = b""
        for name, kind, content in files:
            image += bytes(-len(image) % 4096)
            place = (len(image), len(content))
            entries += struct.pack("<qqqB", *place, 0, kind) + string(name)
            image += content
        struct.pack_into("<q", image, image.index(bytes.fromhex("8b1202b96a612038727b930214d7a032")) - 8, len(image))
        image += struct.pack("<IIi", 6, 0, len(files)) + string("scenes") + struct.pack("<5q", 0, 0, *place, 0)
        return self.publish(folder, image + entries)


sdk_of = functools.lru_cache(Sdk)
