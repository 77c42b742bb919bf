"""The compiled parts: the Cython modules, the launcher, and the libraries that it preloads."""

import os
import shlex
import shutil
import sys
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HEADERS = sorted(glob("abstat/native/*.h"))
# Each library that is loaded into measured programs, by its source. Some lie beside their user.
PRELOADED = {
    source: f"abstat/_{Path(source).stem}.so" for source in glob("abstat/native/preload/*.c")
}
PRELOADED |= {
    source: str(Path(source).with_name(f"_{Path(source).stem}.so"))
    for source in (*glob("abstat/tools/*/*.c"), "abstat/workers/node/fork.c")
}
# For compiling and for linking, where a library must do without the C library.
FLAGS = {"addresses": (["-ffreestanding", "-fno-stack-protector"], ["-nostdlib"])}
# Only Linux can measure. Other systems get what reads files.
CAN_MEASURE = sys.platform == "linux"
MODULES = ["formats.table._scan", *(["_chain", "workers._cloop"] if CAN_MEASURE else [])]


class BuildWithLauncher(build_ext):
    def run(self):
        compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
        if not shutil.which(compiler):
            raise SystemExit(
                f"abstat needs a C compiler to build, and '{compiler}' was not found. "
                "Install one (apt install gcc, dnf install gcc) or set CC."
            )
        super().run()

    def build_extensions(self):
        super().build_extensions()
        objects = self.compiler.compile(
            sorted(glob("abstat/native/*.c")), output_dir=self.build_temp, extra_postargs=["-O2"]
        )
        package = str(Path(self.build_lib, "abstat"))
        self.compiler.link_executable(objects, "_launcher", package)
        for source, library in PRELOADED.items():
            compiling, linking = FLAGS.get(Path(source).stem, ([], ["-ldl"]))
            objects = self.compiler.compile(
                [source], self.build_temp, extra_postargs=["-O2", *compiling]
            )
            self.compiler.link_shared_object(
                objects, library, self.build_lib, extra_postargs=linking
            )

    def copy_extensions_to_source(self):
        super().copy_extensions_to_source()
        for name in ("abstat/_launcher", *PRELOADED.values()):
            self.copy_file(str(Path(self.build_lib, name)), name)


setup(
    cmdclass={"build_ext": BuildWithLauncher} if CAN_MEASURE else {},
    ext_modules=cythonize(
        [
            Extension(
                f"abstat.{name}",
                [f"abstat/{name.replace('.', '/')}.pyx"],
                include_dirs=["abstat/native"],
                depends=HEADERS,
                extra_compile_args=["-O2"],
            )
            for name in MODULES
        ],
        build_dir="build",
        language_level=3,
    ),
)
