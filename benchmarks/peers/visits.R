# Rscript visits.R DATA FORMULA ID VISIT OUT.csv: writes one of mmrm's own data sets to OUT.csv, then prints for each
# structure its name, the CPU seconds of the default fit with its coefficient table, and the log-likelihood.
suppressPackageStartupMessages(library(mmrm))
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.data.frame(get(arguments[1]))
table$place <- as.integer(table[[arguments[4]]])
write.csv(table, arguments[5], row.names = FALSE)

for (structure in c("us", "cs", "csh", "ar1", "ar1h", "toep", "toeph", "ad", "adh", "sp_exp")) {
  time <- if (structure == "sp_exp") "place" else arguments[4]
  model <- as.formula(sprintf("%s + %s(%s | %s)", arguments[2], structure, time, arguments[3]))
  seconds <- c()
  while (length(seconds) < 4 && sum(seconds) < 1) {
    seconds <- c(seconds, system.time(summary(fitted <- mmrm(model, data = table)))[["user.self"]])
  }
  cat(structure, min(seconds), format(as.numeric(logLik(fitted)), digits = 12), "\n")
}
