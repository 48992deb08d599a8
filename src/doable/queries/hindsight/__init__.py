"""Questions about units that have already happened: counterfactuals, blame and fixes."""
