"""Bayesian and bias-reduced inference for small, sparse or separated yes/no and count data."""

from typing import Any

from bayeff import datasets
from bayeff.errors import ConvergenceError, DataError, ImproperPosteriorError, InferenceWarning
from bayeff.models.base import BayesianModel
from bayeff.models.binomial import Binomial
from bayeff.models.bradley_terry import BradleyTerry
from bayeff.models.glm import LogisticGLM, PoissonGLM
from bayeff.models.own import DistributionModel, EfficiencyModel
from bayeff.models.sigmoid import Sigmoid
from bayeff.priors.base import Prior
from bayeff.priors.beta import BayesLaplacePrior, BetaPrior, HaldanePrior
from bayeff.priors.derived import BRPrior, FlatPrior, JeffreysPrior
from bayeff.priors.gradient import GradientPrior
from bayeff.priors.ignorance import IgnorancePrior
from bayeff.priors.independent import LogisticPrior, NormalPrior
from bayeff.reporting.summary import Summary
from bayeff.results import saving as _saving
from bayeff.results.base import BayesianResults
from bayeff.results.binomial import BinomialResults
from bayeff.results.comparison import Comparison, compare
from bayeff.results.distribution import DistributionResults
from bayeff.results.efficiency import EfficiencyResults
from bayeff.results.glm import GLMResults, LogisticResults
from bayeff.results.hypotheses import TestResult
from bayeff.results.margins import MarginalEffects
from bayeff.results.posterior import Posterior
from bayeff.results.prediction import Prediction
from bayeff.results.ranking import BradleyTerryResults
from bayeff.results.saving import load
from bayeff.results.sigmoid import SigmoidResults
from bayeff.studies.bias import BiasStudy, bias_study
from bayeff.studies.groups import GroupResults, fit_groups
from bayeff.studies.many import ManyFits

__version__ = "0.1.0"

__all__ = [
    "BRPrior",
    "BayesLaplacePrior",
    "BayesianModel",
    "BayesianResults",
    "BetaPrior",
    "BiasStudy",
    "Binomial",
    "BinomialResults",
    "BradleyTerry",
    "BradleyTerryResults",
    "Comparison",
    "ConvergenceError",
    "DataError",
    "DistributionModel",
    "DistributionResults",
    "EfficiencyModel",
    "EfficiencyResults",
    "FlatPrior",
    "GLMResults",
    "GradientPrior",
    "GroupResults",
    "HaldanePrior",
    "IgnorancePrior",
    "ImproperPosteriorError",
    "InferenceWarning",
    "JeffreysPrior",
    "LogisticGLM",
    "LogisticPrior",
    "LogisticResults",
    "ManyFits",
    "MarginalEffects",
    "NormalPrior",
    "PoissonGLM",
    "Posterior",
    "Prediction",
    "Prior",
    "Sigmoid",
    "SigmoidResults",
    "Summary",
    "TestResult",
    "bias_study",
    "compare",
    "datasets",
    "fit_groups",
    "load",
]

# A saved subclass names its base, so these names must not depend on the package's inner layout.
Prior.__module__ = EfficiencyModel.__module__ = DistributionModel.__module__ = __name__


def _from_state(state: dict[str, Any]) -> Any:
    # Pickles name this function, so it must stay here whatever moves inside the package.
    return _saving.from_state(state)
