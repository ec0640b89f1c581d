"""Hadoop's jars, its JVM, and the options with which its processes start."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...packages import JVM_OPTIONS, build_jar, install_conda_packages, install_maven_dependencies
from ...process import run_command

JOB_DIRECTORY = Path(__file__).resolve().parents[3] / "jobs/yarn"
HADOOP_VERSION = "3.5.0"  # as in pom.xml
JAVA_RELEASE = 17  # the only one that Hadoop 3.5's servers support
IDLE_OPTIONS = ("-XX:GuaranteedSafepointInterval=0", "-XX:AsyncDeflationInterval=0")  # no periodic wake-ups
OPENED_PACKAGES = ("java.io", "java.lang", "java.lang.reflect", "java.net", "java.util", "java.util.concurrent")
TASK_JAR_PATTERN = re.compile(
    r"hadoop-(auth|common|hdfs-client|mapreduce-client-(app|common|core)|shaded|yarn-(api|common))-|job\.jar"
    r"|hadoop-yarn-server-nodemanager|avro|commons-|dnsjava|jackson-(annotations|core|databind)|re2j|reload4j|slf4j|stax2|woodstox"
)


@dataclass(frozen=True)
class JvmProfile:
    """A class path with its class-data archive. Tasks have a short one, since their start dominates the CPU use."""

    name: str
    jars: list[Path]
    options: tuple[str, ...]
    archive: Path

    def format_options(self, class_list_directory: Path, *resource_directories: Path) -> str:
        """Returns the text of an argument file. Until the archive exists, each JVM lists the classes that it loads."""
        sharing = (
            f"-XX:SharedArchiveFile={self.archive}"
            if self.archive.exists()
            else f"-XX:DumpLoadedClassList={class_list_directory / self.name}.%p.classes"
        )
        class_path = ":".join(map(str, (*self.jars, *resource_directories)))
        options = (*JVM_OPTIONS, *IDLE_OPTIONS, *self.options, sharing, "-cp", class_path)
        return "".join(f'"{option}"\n' for option in options)


class Installation:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._job_jar = directory / "job.jar"
        self.java_home = directory / "jdk/lib/jvm"
        self.java = self.java_home / "bin/java"

    def _list_hadoop_jars(self) -> list[Path]:
        return sorted((self._directory / "jars").glob("*.jar"), key=lambda jar: ("hadoop" not in jar.name, jar.name))

    def install_packages(self) -> None:
        install_conda_packages(self._directory / "jdk", f"openjdk={JAVA_RELEASE}", with_dependencies=False)
        install_maven_dependencies(JOB_DIRECTORY / "pom.xml", self._directory / "jars")
        build_jar(JOB_DIRECTORY, self._list_hadoop_jars(), self._job_jar, JAVA_RELEASE)
        for archive in self._directory.glob("*.jsa"):
            if archive.stat().st_mtime < self._job_jar.stat().st_mtime:
                archive.unlink()

    def list_profiles(self) -> list[JvmProfile]:
        jars = [self._job_jar, *self._list_hadoop_jars()]
        task_jars = [jar for jar in jars if TASK_JAR_PATTERN.match(jar.name)]
        opens = tuple(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES)
        return [
            JvmProfile("server", jars, opens, self._directory / "server.jsa"),
            JvmProfile("task", task_jars, (), self._directory / "task.jsa"),
        ]

    def has_archives(self) -> bool:
        return all(profile.archive.exists() for profile in self.list_profiles())

    def create_archives(self, class_list_directory: Path) -> None:
        for profile in self.list_profiles():
            if profile.archive.exists():
                continue
            files = class_list_directory.glob(f"{profile.name}.*.classes")
            # The last line of a running process's list may be incomplete.
            lines = dict.fromkeys(line for file in files for line in file.read_text().splitlines()[:-1])
            class_list = class_list_directory / f"{profile.name}.classes"
            class_list.write_text("\n".join(lines) + "\n")
            files_options = (f"-XX:SharedClassListFile={class_list}", f"-XX:SharedArchiveFile={profile.archive}")
            run_command(self.java, "-Xshare:dump", *files_options, "-cp", ":".join(map(str, profile.jars)))
