"""Rank the teams of the 2009-10 NCAA Division I men's ice hockey season, with home advantage.

Writes icehockey.png.
"""

import numpy as np

import bayeff as bf


def main():
    games = bf.datasets.icehockey()
    # Covariates act on the first team, so put the host first. On neutral ice home_ice is false.
    games["host_result"] = 1 - games["result"]
    result = bf.BradleyTerry.from_formula(
        "host_result ~ pair(opponent, visitor) + home_ice", games
    ).fit()

    ranking = result.ranking()
    print(ranking.head(10).round(2).to_string(), end="\n\n")
    home = "home_ice[T.True]"
    odds, (lower, upper) = np.exp(result.params[home]), np.exp(result.conf_int().loc[home])
    print(f"Home ice multiplies the odds by {odds:.2f} (95% interval {lower:.2f} to {upper:.2f}).")
    for rival in ranking.index[[1, 9, -1]]:
        chance = result.win_probability(ranking.index[0], rival)
        print(f"On neutral ice {ranking.index[0]} beats {rival} with probability {chance:.2f}.")
    print("", *result.notes, sep="\n")

    result.plot_ranking(top=20).savefig("icehockey.png", dpi=200)
    print("\nWrote icehockey.png")


if __name__ == "__main__":
    main()
