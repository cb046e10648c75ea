# Rscript limma.R: simulates screen.csv, and writes limma's moderated tests of it to limma.csv (limma 3.54.1).
library(limma)
set.seed(4)
group <- rep(0:1, 4)
y <- round(10 + outer(c(rep(1.5, 8), rep(0, 32)), group) + matrix(rnorm(320), 40) * sqrt(1 / rchisq(40, 4)), 2)
y[runif(320) < 0.15] <- NA
y[39, -(1:2)] <- NA # one value in each group: the prior gives all of its df
y[40, group == 1] <- NA
rownames(y) <- paste0("G", 1:40)
write.csv(data.frame(group, t(y)), "screen.csv", row.names = FALSE, na = "")
fit <- suppressWarnings(eBayes(lmFit(y, cbind(1, group))))
p <- fit$p.value[, 2]
tests <- data.frame(estimate = fit$coefficients[, 2], se = fit$stdev.unscaled[, 2] * sqrt(fit$s2.post), df = fit$df.total)
write.csv(signif(cbind(tests, p_value = p, q_value = p.adjust(p, "BH")), 9), "limma.csv", na = "")
