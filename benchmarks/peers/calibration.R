# Rscript calibration.R lavaan|mmrm TABLE.csv: for each study in the table (study, id, arm, y1...), the estimate, standard
# error and df of arm's effect on the last outcome, by the program's defaults. NaN where it gives no fit.
arguments <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(arguments[1], character.only = TRUE))
table <- read.csv(arguments[2])
outcomes <- names(table)[startsWith(names(table), "y")]
last <- tail(outcomes, 1)

by_lavaan <- function(study) {
  fit <- sem(paste(paste(outcomes, collapse = " + "), "~ arm"), data = study, missing = "ml")
  stopifnot(lavInspect(fit, "converged"))
  row <- subset(parameterEstimates(fit), lhs == last & op == "~")
  c(row$est, row$se, Inf)
}
by_mmrm <- function(study) {
  long <- data.frame(id = factor(study$id), arm = study$arm, stack(study[outcomes]))
  fit <- mmrm(values ~ 0 + ind + ind:arm + us(ind | id), data = long)
  summary(fit)$coefficients[paste0("ind", last, ":arm"), c("Estimate", "Std. Error", "df")]
}
for (study in split(table, table$study)) {
  found <- tryCatch(suppressWarnings(get(paste0("by_", arguments[1]))(study)), error = function(error) rep(NaN, 3))
  cat(format(found, digits = 12), "\n")
}
