"""The works that a methods paragraph may cite, by the words that cite them."""

REFERENCES = {
    "Ahlmann-Eltze and Anders 2019": (
        "Ahlmann-Eltze C, Anders S (2019). proDA: probabilistic dropout analysis for identifying differentially"
        " abundant proteins in label-free mass spectrometry. bioRxiv 661496."
    ),
    "Belloni and others 2014": (
        "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment effects after selection among"
        " high-dimensional controls. Review of Economic Studies 81, 608-650."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to"
        " multiple testing. Journal of the Royal Statistical Society B 57, 289-300."
    ),
    "Anderson 1957": (
        "Anderson TW (1957). Maximum likelihood estimates for a multivariate normal distribution when some observations"
        " are missing. Journal of the American Statistical Association 52, 200-203."
    ),
    "Bolstad and others 2003": (
        "Bolstad BM, Irizarry RA, Åstrand M, Speed TP (2003). A comparison of normalization methods for high density"
        " oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193."
    ),
    "Liu and others 2007": (
        "Liu D, Lin X, Ghosh D (2007). Semiparametric regression of multidimensional genetic pathway data:"
        " least-squares kernel machines and linear mixed models. Biometrics 63, 1079-1088."
    ),
    "Law and others 2014": (
        "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model analysis tools for RNA-seq"
        " read counts. Genome Biology 15, R29."
    ),
    "Robinson and Oshlack 2010": (
        "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression analysis of RNA-seq"
        " data. Genome Biology 11, R25."
    ),
    "Smyth 2004": (
        "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in microarray"
        " experiments. Statistical Applications in Genetics and Molecular Biology 3, article 3."
    ),
    "Anderson and others 1983": (
        "Anderson JR, Cain KC, Gelber RD (1983). Analysis of survival by tumor response. Journal of Clinical Oncology"
        " 1, 710-719."
    ),
    "MacKinnon and White 1985": (
        "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent covariance matrix estimators with improved"
        " finite sample properties. Journal of Econometrics 29, 305-325."
    ),
    "Lin and Wei 1989": (
        "Lin DY, Wei LJ (1989). The robust inference for the Cox proportional hazards model. Journal of the American"
        " Statistical Association 84, 1074-1078."
    ),
    "Bang and Robins 2005": (
        "Bang H, Robins JM (2005). Doubly robust estimation in missing data and causal inference models. Biometrics 61,"
        " 962-973."
    ),
    "Diggle and Kenward 1994": (
        "Diggle P, Kenward MG (1994). Informative drop-out in longitudinal data analysis. Applied Statistics 43, 49-93."
    ),
    "Genz 1992": (
        "Genz A (1992). Numerical computation of multivariate normal probabilities. Journal of Computational and"
        " Graphical Statistics 1, 141-149."
    ),
    "Robins and others 1995": (
        "Robins JM, Rotnitzky A, Zhao LP (1995). Analysis of semiparametric regression models for repeated outcomes in"
        " the presence of missing data. Journal of the American Statistical Association 90, 106-121."
    ),
    "Tobin 1958": (
        "Tobin J (1958). Estimation of relationships for limited dependent variables. Econometrica 26, 24-36."
    ),
    "Barnard and Rubin 1999": (
        "Barnard J, Rubin DB (1999). Small-sample degrees of freedom with multiple imputation. Biometrika 86, 948-955."
    ),
    "Carpenter et al. 2013": (
        "Carpenter JR, Roger JH, Kenward MG (2013). Analysis of longitudinal trials with protocol deviation: a "
        "framework for relevant, accessible assumptions, and inference via multiple imputation. Journal of "
        "Biopharmaceutical Statistics 23, 1352-1371."
    ),
    "Graham 2003": (
        "Graham JW (2003). Adding missing-data-relevant variables to FIML-based structural equation models. "
        "Structural Equation Modeling 10, 80-100."
    ),
    "Cheung 2007": (
        "Cheung MWL (2007). Comparison of approaches to constructing confidence intervals for mediating effects using "
        "structural equation models. Structural Equation Modeling 14, 227-246."
    ),
    "Holm 1979": (
        "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6, "
        "65-70."
    ),
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley.",
    "Rubin 1987": "Rubin DB (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.",
    "Bartlett et al. 2015": (
        "Bartlett JW, Seaman SR, White IR, Carpenter JR (2015). Multiple imputation of covariates by fully conditional "
        "specification: accommodating the substantive model. Statistical Methods in Medical Research 24, 462-487."
    ),
    "Wolbers et al. 2022": (
        "Wolbers M, Noci A, Delmar P, Gower-Page C, Yiu S, Bartlett JW (2022). Standard and reference-based "
        "conditional mean imputation. Pharmaceutical Statistics 21, 1246-1257."
    ),
    "von Hippel 2020": (
        "von Hippel PT (2020). How many imputations do you need? A two-stage calculation using a quadratic rule. "
        "Sociological Methods and Research 49, 699-718."
    ),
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
    "Agresti and Caffo 2000": (
        "Agresti A, Caffo B (2000). Simple and effective confidence intervals for proportions and differences of "
        "proportions result from adding two successes and two failures. The American Statistician 54, 280-288."
    ),
    "Korn and Graubard 1998": (
        "Korn EL, Graubard BI (1998). Confidence intervals for proportions with small expected number of positive "
        "counts estimated from survey data. Survey Methodology 24, 193-201."
    ),
    "Laird and Ware 1982": (
        "Laird NM, Ware JH (1982). Random-effects models for longitudinal data. Biometrics 38, 963-974."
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
