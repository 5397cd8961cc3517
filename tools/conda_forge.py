"""Installs packages from conda-forge, with no conda program. tools/install runs it."""

import argparse
import asyncio
import shutil
from pathlib import Path

import rattler


async def install(
    channel: str, specs: list[str], prefix: Path, cache: Path, platform: str
) -> None:
    # The C library is the host's, or for another platform the oldest that we serve.
    machine = rattler.VirtualPackageOverrides()
    if platform != str(rattler.Platform.current()):
        machine.libc = rattler.Override.string("2.28")
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[rattler.Platform(platform), rattler.Platform("noarch")],
        virtual_packages=rattler.VirtualPackage.detect(machine),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        platform=rattler.Platform(platform),
        execute_link_scripts=True,
        show_progress=False,
    )


def keep_licences(prefix: Path) -> None:
    """For tools/notices. Only the cache has them, and that may be cleaned."""
    for path in prefix.glob("conda-meta/*.json"):
        record = rattler.PrefixRecord.from_path(path)
        licences = Path(record.extracted_package_dir) / "info/licenses"
        if licences.is_dir():
            kept = prefix / "share/licenses" / record.name.normalized
            shutil.copytree(licences, kept, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channel", required=True)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--platform", default=str(rattler.Platform.current()))
    parser.add_argument("specs", nargs="+")
    options = parser.parse_args()
    asyncio.run(install(**vars(options)))
    keep_licences(options.prefix)


if __name__ == "__main__":
    main()
