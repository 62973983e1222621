"""`make fuzz`: feeds each parser input that is guided by coverage, under caps on memory and time."""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import atheris

NAMES = ("values", "expressions", "config", "manifests", "shapes", "backups")
FINDINGS = Path("build/fuzz")
CAPS = ("-rss_limit_mb=2048", "-timeout=20", "-max_len=16384")


def fuzz(name, seconds):
    """Never returns: libFuzzer ends the process."""
    with atheris.instrument_imports(include=["sweeper"]):
        target = getattr(import_module("tests.fuzz.targets"), name)
    (corpus := FINDINGS / name).mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(target.samples()):
        (corpus / f"sample-{number}").write_text(sample)
    flags = f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-verbosity=0", "-print_final_stats=1"
    atheris.Setup([sys.argv[0], str(corpus), *CAPS, *flags], target)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"An input that fails is saved in {FINDINGS}.")
    parser.add_argument("name", nargs="?", choices=NAMES, help="the default is all, one after another")
    parser.add_argument("--seconds", type=int, default=180, help="for each")
    options = parser.parse_args()
    if options.name:
        fuzz(options.name, options.seconds)
    command = sys.executable, "-m", "tests.fuzz", f"--seconds={options.seconds}"
    if failed := [name for name in NAMES if subprocess.run([*command, name]).returncode]:
        sys.exit(f"These failed: {', '.join(failed)}")


main()
