"""The works that a methods paragraph may cite, by the words that cite them."""

REFERENCES = {
    "Bell and McCaffrey 2002": (
        "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression "
        "with multi-stage samples. Survey Methodology 28, 169-181."
    ),
    "Kenward and Molenberghs 1998": (
        "Kenward MG, Molenberghs G (1998). Likelihood based frequentist inference when "
        "data are missing at random. Statistical Science 13, 236-247."
    ),
    "Kenward and Roger 1997": (
        "Kenward MG, Roger JH (1997). Small sample inference for fixed effects from restricted "
        "maximum likelihood. Biometrics 53, 983-997."
    ),
    "Little 1988": (
        "Little RJA (1988). A test of missing completely at random for multivariate data with missing "
        "values. Journal of the American Statistical Association 83, 1198-1202."
    ),
    "Little and Rubin 2019": "Little RJA, Rubin DB (2019). Statistical Analysis with Missing Data, 3rd edition. Wiley.",
    "Satterthwaite 1946": (
        "Satterthwaite FE (1946). An approximate distribution of estimates of variance components. "
        "Biometrics Bulletin 2, 110-114."
    ),
    "Schafer 1997": "Schafer JL (1997). Analysis of Incomplete Multivariate Data. Chapman and Hall.",
    "White 1982": "White H (1982). Maximum likelihood estimation of misspecified models. Econometrica 50, 1-25.",
}
