"""./dev fuzz [NAME] [SECONDS]: fuzzes one target or each, and stops at the first finding."""

import sys

from support.cli import ROOT

from fuzz import targets


def campaign(name, seconds):
    folder = ROOT / "build/fuzz" / name
    program = targets.build(name)
    targets.write_seeds(name, program, folder / "seeds")
    (folder / "corpus").mkdir(exist_ok=True)
    limits = f"-max_total_time={seconds}", "-timeout=20"
    if targets.run(program, folder, *limits, "corpus", "seeds").returncode:
        sys.exit(f"The input that failed is in {folder}. To repeat it, give it to {program}")


def main(arguments):
    seconds = int(arguments.pop()) if arguments and arguments[-1].isdigit() else 60
    if unknown := set(arguments) - set(targets.NAMES):
        sys.exit(f"dev: no target {', '.join(unknown)}; there are {', '.join(targets.NAMES)}")
    for name in arguments or targets.NAMES:
        campaign(name, seconds)


main(sys.argv[1:])
