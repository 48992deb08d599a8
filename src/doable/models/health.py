"""Whether a node's draws can be trusted."""

from dataclasses import dataclass

CHAINS = 4
MAX_RHAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True)
class Health:
    rows: int
    """The rows that the node was fitted on."""
    imputed_rows: int
    """How many of those lacked the node or a parent."""
    min_ess: float
    """The least bulk or tail effective sample size of any parameter."""
    max_rhat: float
    divergences: int
    rounds: int
    """How many times the sampler ran before the draws passed."""
    caveat: str = ""

    @property
    def faults(self) -> list[str]:
        checks = {
            f"R-hat is {self.max_rhat:.3f} (at most {MAX_RHAT} passes)": self.max_rhat <= MAX_RHAT,
            f"the effective sample size is {self.min_ess:.0f} (at least {MIN_ESS} passes)": self.min_ess
            >= MIN_ESS,
            f"{self.divergences} transitions diverged": not self.divergences,
        }
        return [fault for fault, passed in checks.items() if not passed]
