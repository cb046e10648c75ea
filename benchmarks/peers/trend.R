# Times lmer with lmerTest's summary, in CPU seconds. Usage: Rscript trend.R TABLE.csv
# The table has id, years and arm, then outcomes. Prints the seconds for each outcome, and the last one's estimate.
suppressMessages(library(lmerTest))
d <- read.csv(commandArgs(TRUE)[1])
outcomes <- setdiff(names(d), c("id", "years", "arm"))

job <- function() {
  for (name in outcomes) {
    fit <- suppressMessages(suppressWarnings(lmer(reformulate("arm * years + (years | id)", name), d)))
    estimate <<- coef(summary(fit))[4, "Estimate"]
  }
}
seconds <- min(replicate(3, system.time(job())[["user.self"]]))
cat(seconds / length(outcomes), format(estimate, digits = 10), "\n")
