"""Fit a sigmoid to counts: the share of Warsaw girls who had reached menarche, by age.

The data are from Milicer and Szczotka (1966). Writes menarche.png.
"""

import matplotlib.pyplot as plt

import bayeff as bf


def fit(link):
    data = bf.datasets.menarche()
    return bf.Sigmoid.from_formula(
        "Menarche ~ Age", data, trials="Total", scale="linear", link=link
    ).fit()


def main():
    results = {link: fit(link) for link in ["logit", "probit"]}
    for link, result in results.items():
        print(f"{link}: AIC {result.aic:.1f}, fit p = {result.goodness_of_fit().pvalue:.2f}")
    result = min(results.values(), key=lambda result: result.aic)
    print("", result.summary(), sep="\n")
    print("\nAge by which 10%, 50% and 90% have reached menarche:")
    print(result.threshold([0.1, 0.5, 0.9]).round(2))

    figure, (curve, contours) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    result.plot_efficiency(ax=curve, bins=25)
    curve.set(xlabel="Age (years)", ylabel="Share who have reached menarche")
    result.plot_posterior(ax=contours)
    figure.savefig("menarche.png", dpi=200)
    print("\nWrote menarche.png")


if __name__ == "__main__":
    main()
