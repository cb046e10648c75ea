# Rscript imputation.R TABLE.csv: the CPU seconds of mice for 20 imputations, one regression and its pooling, then
# that regression's genotype effect and standard error. Numbers get "norm", and factors "logreg" or "polyreg".
suppressMessages(library(mice))
table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
formula <- reformulate(grep("^y[0-9]+$", names(table), value = TRUE, invert = TRUE), "y2")
seconds <- system.time({
  imputed <- mice(table, m = 20, defaultMethod = c("norm", "logreg", "polyreg", "polr"), printFlag = FALSE, seed = 1)
  pooled <- summary(pool(lapply(complete(imputed, "all"), function(one) lm(formula, one))))
})[["user.self"]]
cat(seconds, unlist(pooled[pooled$term == "genotype", c("estimate", "std.error")]))
