"""Installation from conda-forge and Maven Central, and Java compilation."""

import os
from collections.abc import Iterable
from pathlib import Path

from .process import run_command

# Many JVMs share few cores, so each gets one collector thread and the cheap compiler only.
JVM_OPTIONS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Djava.net.preferIPv4Stack=true",
    "-Duser.timezone=UTC",
)


def install_conda_packages(prefix: Path, *packages: str, with_dependencies: bool = True) -> None:
    if not any((prefix / "conda-meta").glob("*.json")):
        flags = () if with_dependencies else ("--no-deps",)
        run_command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *flags, *packages)


def install_maven_dependencies(pom_file: Path, jar_directory: Path) -> None:
    """Copies the runtime dependencies of `pom_file` into `jar_directory`."""
    marker = jar_directory / ".installed"
    if not marker.exists() or marker.read_text() != pom_file.read_text():
        for jar in jar_directory.glob("*.jar"):
            jar.unlink()
        options = ("-DincludeScope=runtime", f"-DoutputDirectory={jar_directory}")
        run_command("mvn", "-q", "-B", "-f", pom_file, "dependency:copy-dependencies", *options)
        marker.write_text(pom_file.read_text())


def build_jar(source_directory: Path, class_path: Iterable[Path], jar_file: Path, java_release: int = 25) -> None:
    """Compiles the Java files of `source_directory`, and adds its META-INF. An engine may need an older release."""
    inputs = [path for path in source_directory.rglob("*") if path.is_file()]
    if jar_file.exists() and jar_file.stat().st_mtime > max(path.stat().st_mtime for path in inputs):
        return
    classes = jar_file.with_suffix(".classes")
    sources = [path for path in inputs if path.suffix == ".java"]
    options = ("--release", str(java_release), "-proc:none", "-Xlint:all,-path,-classfile,-options", "-Werror")
    run_command("javac", *options, "-cp", os.pathsep.join(map(str, class_path)), "-d", classes, *sources)
    metadata = ("-C", str(source_directory), "META-INF") if (source_directory / "META-INF").is_dir() else ()
    run_command("jar", "--create", "--file", jar_file, "-C", classes, ".", *metadata)
