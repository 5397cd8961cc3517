"""The environment variables that turn gemops on, in workers and ranks too."""

import os
import sys

ENABLE = "GEMOPS_ENABLE"
REPORT = "GEMOPS_REPORT"
REPORT_PAGE = "GEMOPS_REPORT_PAGE"
VERIFY = "GEMOPS_VERIFY"


def setting(name: str) -> bool | None:
    """Returns None for a variable that is unset or empty."""
    value = os.environ.get(name, "")
    if value not in ("", "0", "1"):
        raise ValueError(f"{name} must be 0 or 1, not {value!r}")
    return value == "1" if value else None


def is_off() -> bool:
    return setting(ENABLE) is False


def reports() -> bool:
    return bool(setting(VERIFY) or setting(REPORT) or os.environ.get(REPORT_PAGE))


def on_torch_import() -> None:
    """The entry point that `import torch` calls last. An exception would fail that."""
    try:
        if is_off():
            return
        if reports():
            from gemops._torch import report

            report.start(verifies=bool(setting(VERIFY)))
        if setting(ENABLE):
            from gemops._torch import takeover

            takeover.enable()
    except Exception as error:
        print(f"gemops stays off: {error}", file=sys.stderr)
