# Rscript survreg.R TABLE.csv LIMIT: CPU seconds and log-likelihood of a left-censored regression of y1.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
limit <- as.numeric(arguments[2])
suppressPackageStartupMessages(library(survival))
fit <- function() {
  survreg(Surv(pmax(y1, limit), y1 > limit, type = "left") ~ genotype + age + sex, data = table, dist = "gaussian")
}
seconds <- c()
while (length(seconds) < 4) seconds <- c(seconds, system.time(fitted <- fit())[["user.self"]])
cat(min(seconds), format(fitted$loglik[2], digits = 12), "\n")
