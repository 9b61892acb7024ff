"""The verdict on the host that each case of Debian's suites is held to. Run it to renew them."""

from pathlib import Path

from .case import judge
from .engines import Host
from .suites import debian_cases

PATH = Path(__file__).with_suffix(".txt")


def read():
    return dict(line.split() for line in PATH.read_text().splitlines())


def renew():
    """Cases that only another release has keep theirs."""
    held = read()
    with Host() as host:
        for case, outcome in host.run(debian_cases(bool)):
            held[case.name], _ = judge(case, outcome)
    PATH.write_text("".join(f"{name} {held[name]}\n" for name in sorted(held)))


if __name__ == "__main__":
    renew()
