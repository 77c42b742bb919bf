"""Real projects to measure, from their source packages, and git repositories of them."""

import io
import re
import subprocess
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path

GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
INDEX = "https://pypi.org/simple"
DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _unpack(archive: tarfile.TarFile, folder: Path) -> None:
    archive.extractall(filter="data")
    Path(archive.getnames()[0].partition("/")[0]).rename(folder)


def debian_source(package: str, folder: Path) -> None:
    """apt needs its deb-src entries."""
    subprocess.run(
        ["apt-get", "source", "--download-only", package], check=True, capture_output=True
    )
    with tarfile.open(next(Path().glob(f"{package}_*.orig.tar.*"))) as archive:
        _unpack(archive, folder)


def pypi_source(package: str, version: str, folder: Path) -> None:
    page = f"{INDEX}/{package}/"
    listing = urllib.request.urlopen(page).read().decode()
    link = re.search(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', listing)[1]
    data = urllib.request.urlopen(urllib.parse.urljoin(page, link)).read()
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        _unpack(archive, folder)


def git(folder: Path, *arguments: str) -> None:
    subprocess.run([*GIT, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder: Path) -> None:
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--allow-empty", "-m", "change")


def debian_packages(release: str, packages: list[str], folder: Path) -> None:
    """Unpack packages of another Debian release, with all that they need. Nothing is installed."""
    state = Path(f"apt-{release}").resolve()
    for part in ("lists/partial", "cache/archives/partial", "parts"):
        (state / part).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(
        f"deb [signed-by={DEBIAN_KEYS}] {_debian_mirror()} {release} main\n"
    )
    places = {
        "Dir::Etc::sourcelist": "sources.list",
        "Dir::Etc::sourceparts": "parts",
        "Dir::State::lists": "lists",
        "Dir::State::status": "status",
        "Dir::Cache": "cache",
    }
    apt = ["apt-get", *(f"-o{option}={state / name}" for option, name in places.items())]
    subprocess.run([*apt, "update"], check=True, capture_output=True)
    download = ["install", "--download-only", "--yes", "--no-install-recommends"]
    subprocess.run([*apt, *download, *packages], check=True, capture_output=True)
    for package in state.glob("cache/archives/*.deb"):
        subprocess.run(["dpkg", "--extract", package, folder], check=True)


def _debian_mirror() -> str:
    """The one that this machine's apt uses."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[0]


def npm_source(package: str, version: str, folder: Path) -> None:
    subprocess.run(["npm", "pack", f"{package}@{version}"], check=True, capture_output=True)
    with tarfile.open(f"{package}-{version}.tgz") as archive:
        _unpack(archive, folder)
