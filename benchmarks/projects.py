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
