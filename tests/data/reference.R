# Writes reference.json. Needs brglm2, logistf, BradleyTerry2, qvcalc and jsonlite.
library(brglm2)
library(logistf)
library(BradleyTerry2)

endometrial <- read.csv("bayeff/datasets/endometrial.csv")
hockey <- read.csv("bayeff/datasets/icehockey.csv")
trial <- read.csv("tests/data/trial.csv")
insurance <- read.csv("tests/data/insurance.csv")

types <- c(mean = "AS_mean", median = "AS_median", jeffreys = "MPL_Jeffreys")
fits <- function(formula, family, data) {
  lapply(types, function(type) {
    fit <- glm(formula, family, data, method = "brglmFit", type = type, epsilon = 1e-10,
               maxit = 5000, slowit = 0.5)
    stopifnot(fit$converged)
    list(params = unname(coef(fit)), bse = unname(sqrt(diag(vcov(fit)))))
  })
}
by_link <- function(links, f) sapply(links, f, simplify = FALSE)

tight <- logistf.control(maxit = 1000, lconv = 1e-10, gconv = 1e-10, xconv = 1e-10)
firth <- function(formula, data) {
  fit <- logistf(formula, data, control = tight, plcontrol = logistpl.control(maxit = 1000))
  list(lower = unname(fit$ci.lower), upper = unname(fit$ci.upper), pvalues = unname(fit$prob))
}
trial_fit <- logistf(y ~ trt + age + site, trial, control = tight)

teams <- sort(unique(c(hockey$visitor, hockey$opponent)), method = "radix")
games <- data.frame(visitor = factor(hockey$visitor, teams),
                    opponent = factor(hockey$opponent, teams), result = hockey$result)
ranking <- suppressWarnings(BTm(result, visitor, opponent, data = games, epsilon = 1e-12))
quasi <- qvcalc::qvcalc(BTabilities(ranking))$qvframe

jsonlite::write_json(list(
  versions = by_link(c("brglm2", "logistf", "BradleyTerry2", "qvcalc"),
                     function(name) as.character(packageVersion(name))),
  endometrial = by_link(c("logit", "probit", "cloglog"),
                        function(link) fits(HG ~ NV + PI + EH, binomial(link), endometrial)),
  cauchit = fits(HG ~ PI + EH, binomial("cauchit"), endometrial),
  offset = fits(y ~ trt + age + offset(off), binomial("probit"), trial),
  claims = fits(Claims ~ factor(District) + offset(log(Holders)), poisson(), insurance),
  sqrt = fits(Claims ~ sqrt(Holders), poisson("sqrt"), insurance),
  corrected = unname(coef(glm(HG ~ PI + EH, binomial("probit"), endometrial, method = "brglmFit",
                              type = "correction", epsilon = 1e-12))),
  profile = list(endometrial = firth(HG ~ NV + PI + EH, endometrial),
                 trial = firth(y ~ trt + age + site, trial)),
  site = unname(-2 * diff(logistftest(trial_fit, ~ site - 1, control = tight)$loglik)),
  flic = unname(flic(trial_fit)$predict),
  flac = unname(flac(trial_fit, data = trial)$predict),
  hockey = list(strengths = quasi$estimate - mean(quasi$estimate), quasi_se = quasi$quasiSE)
), "tests/data/reference.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
