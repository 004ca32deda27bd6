"""The pip package: the command and the Python API, without ROS. CMakeLists.txt builds the nodes."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup


def requirements(name):
    return [line.partition("  #")[0] for line in Path("requirements", f"{name}.txt").read_text().splitlines()]


package = ElementTree.parse("package.xml")
setup(
    name="cascade_cp_ros",
    version=package.findtext("version"),
    description=package.findtext("description"),
    license=package.findtext("license"),
    python_requires=">=3.10",
    packages=[*find_packages(include=["cascade_cp_ros*"]), "cascade_cp_ros.offline.msg"],
    package_dir={"cascade_cp_ros.offline.msg": "msg"},
    package_data={"": ["py.typed", "*.html", "*.msg", "*.zip", "weights/*"]},
    install_requires=requirements("runtime"),
    extras_require={
        "cpu": ["onnxruntime>=1.23.2"],
        "gpu": ["onnxruntime-gpu>=1.23.2"],
        "tensorrt": ["onnxruntime-gpu[cuda,cudnn]>=1.32", "tensorrt-cu13>=10.13,<11"],
        "export": requirements("export"),
        "simulation": requirements("export") + requirements("simulation"),
        "train": requirements("export") + requirements("simulation") + requirements("train"),
    },
    entry_points={"console_scripts": ["cascade-cp = cascade_cp_ros.cli.app:main"]},
)
