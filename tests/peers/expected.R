# Writes expected.csv: what mmrm and lavaan give on visits.csv, which is simulated. Run it in this folder.
suppressPackageStartupMessages({library(mmrm); library(lavaan)})
long <- read.csv("visits.csv", stringsAsFactors = TRUE)
long$visit <- factor(long$week)
rows <- list()
keep <- function(...) rows[[length(rows) + 1]] <<- data.frame(...)

repeated <- function(case, covariance, mean = "arm * visit + age", ...) {
  fit <- mmrm(as.formula(paste("y ~", mean, "+", covariance)), long, ...)
  weights <- as.numeric(names(coef(fit)) %in% c("armdrug", "armdrug:visit12"))
  effect <- df_1d(fit, weights)
  joint <- df_md(fit, diag(length(weights))[grep("armdrug:", names(coef(fit))), ])
  keep(case, estimate = effect$est, se = effect$se, df = effect$df, loglik = as.numeric(logLik(fit)),
       f = joint$f_stat, f_df = joint$denom_df)
}
for (name in c("us", "cs", "csh", "ar1", "ar1h", "toep", "toeph", "ad", "adh")) repeated(name, paste0(name, "(visit | id)"))
repeated("sp_exp", "sp_exp(week | id)")
repeated("ml", "us(visit | id)", reml = FALSE)
repeated("us_by_arm", "us(visit | arm / id)")
repeated("ar1_by_arm", "ar1(visit | arm / id)")
repeated("kenward_roger", "us(visit | id)", method = "Kenward-Roger", vcov = "Kenward-Roger-Linear")
repeated("time_varying", "us(visit | id)", "arm * visit + dose")

wide <- reshape(long[c("id", "arm", "age", "site", "week", "y")], direction = "wide", idvar = c("id", "arm", "age", "site"), timevar = "week")
wide$drug <- as.numeric(wide$arm == "drug")
for (estimator in c("ML", "MLR")) {
  fit <- sem("y.0 + y.2 + y.6 + y.12 ~ drug + age", wide, missing = "ml", estimator = estimator)
  effect <- subset(parameterEstimates(fit), lhs == "y.12" & rhs == "drug")
  keep(case = paste0("lavaan_", estimator), estimate = effect$est, se = effect$se, df = Inf,
       loglik = as.numeric(logLik(fit)), f = NA, f_df = NA)
}
versions <- sprintf("# mmrm %s, lavaan %s", packageVersion("mmrm"), packageVersion("lavaan"))
writeLines(c(versions, capture.output(write.csv(do.call(rbind, rows), row.names = FALSE, quote = FALSE))), "expected.csv")
