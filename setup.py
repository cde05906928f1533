"""Hand settings.ini to setuptools, and build the lessons and tables into the wheel."""

from configparser import ConfigParser, ExtendedInterpolation
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

SHIPPED = ["nbs/chapters/*.ipynb", "nbs/cases/*.ipynb", "data/*.parquet", "data/*.toml", "data/README.md"]

settings = ConfigParser(interpolation=ExtendedInterpolation())
settings.read("settings.ini", encoding="utf-8")


def lines(value: str) -> list[str]:
    return [line for line in value.splitlines() if line]


class BuildWithCourse(build_py):
    """Copy the shipped files to tabcourse/shipped, where `tabcourse.resources` looks first."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        for pattern in SHIPPED:
            for source in Path().glob(pattern):
                target = Path(self.build_lib, "tabcourse", "shipped", source)
                self.mkpath(str(target.parent))
                self.copy_file(str(source), str(target))


setup(
    install_requires=lines(settings["core"]["requirements"]),
    extras_require={name: lines(value) for name, value in settings["extras"].items()},
    cmdclass={"build_py": BuildWithCourse},
)
