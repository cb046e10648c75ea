# Rscript sensitivity.R TABLE.csv: prints the CPU seconds of one mmrm fit of a table with id, visit, arm, baseline, y.
suppressPackageStartupMessages(library(mmrm))
table <- read.csv(commandArgs(trailingOnly = TRUE)[1])
for (name in c("id", "visit", "arm")) table[[name]] <- factor(table[[name]])
seconds <- replicate(10, system.time(mmrm(y ~ (arm + baseline) * visit + us(visit | id), data = table))[["user.self"]])
cat(min(seconds), "\n")
