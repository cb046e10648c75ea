# Rscript layers.R lavaan|mmrm TABLE.csv: CPU seconds and log-likelihood of an ML fit with standard errors.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2])
outcomes <- names(table)[startsWith(names(table), "y")]
suppressPackageStartupMessages(library(arguments[1], character.only = TRUE))

fit <- if (arguments[1] == "lavaan") {
  model <- paste(paste(outcomes, collapse = " + "), "~ genotype + age + sex")
  function() sem(model, data = table, missing = "ml", h1 = FALSE, baseline = FALSE, test = "none")
} else {
  long <- data.frame(table[c("genotype", "age", "sex")], id = factor(seq_len(nrow(table))), stack(table[outcomes]))
  function() mmrm(values ~ ind * (genotype + age + sex) + us(ind | id), data = long, reml = FALSE)
}
seconds <- c()
while (length(seconds) < 4 && sum(seconds) < 10) seconds <- c(seconds, system.time(fitted <- fit())[["user.self"]])
cat(min(seconds), format(as.numeric(logLik(fitted)), digits = 12), "\n")
