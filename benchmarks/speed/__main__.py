"""Times every feature through each interface, on fresh inputs, beside its baseline. Let nothing else run."""

import argparse
import secrets

from benchmarks.speed import fits, growth, questions, studies

SECTIONS = {
    "small-fits": fits.small,
    "fits": fits.usual,
    "families": fits.families,
    "million": growth.million,
    "growth": growth.tenfold,
    "questions": questions.main,
    "studies": studies.main,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", choices=list(SECTIONS), help="by default all, which takes hours"
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    given = parser.parse_args()
    for section in given.sections or SECTIONS:
        print(f"\n{section}, seed {given.seed}", flush=True)
        SECTIONS[section](given.seed)
