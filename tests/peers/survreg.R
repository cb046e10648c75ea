# Rscript survreg.R: prints the figures in tests/analysis/test_censored.py, for the table that it makes in the same way.
library(survival)
i <- 1:60
x <- cos(i)
y <- round(1 + 0.8 * x + qnorm((i * 37) %% 61 / 61), 3)
outcome <- Surv(ifelse(y <= 0.5, NA, pmin(y, 2.2)), ifelse(y >= 2.2, NA, pmax(y, 0.5)), type = "interval2")
for (robust in c(FALSE, TRUE)) {
  fit <- survreg(outcome ~ x, dist = "gaussian", robust = robust)
  print(c(coef(fit), sqrt(diag(vcov(fit)))[1:2], fit$loglik[2]), digits = 9)
}
