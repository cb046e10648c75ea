# Writes trend.csv, a simulated cohort, and trend_expected.csv, what lmerTest, pbkrtest and nlme make of it.
# Run it in this folder: Rscript trend.R. The stored values are from lmerTest 3.2.1, lme4 2.0.6 and nlme 3.1.170.
suppressMessages({library(lmerTest); library(splines)})
set.seed(21)
n <- 60
people <- data.frame(id = 1:n, arm = rep(c("a", "b", "c"), n / 3), age = round(rnorm(n, 60, 8)), site = sample(8, n, TRUE))
u <- matrix(rnorm(4 * n), n) %*% chol(0.4 + 0.6 * diag(4))
d <- merge(people, data.frame(visit = 0:6))
d <- d[order(d$id, d$visit), ]
d$years <- round(d$visit + (d$visit > 0) * runif(nrow(d), -0.3, 0.3), 2)
spread <- ifelse(d$arm == "b", 1.6, 1)
line <- function(k) spread * (u[d$id, k] + 0.3 * u[d$id, k + 1] * d$years)
d$y <- round(5 + 0.02 * d$age + (0.2 + 0.2 * (d$arm == "b")) * d$years + line(1) + 0.6 * rnorm(nrow(d)) + rnorm(8)[d$site], 3)
d$w <- round(sqrt(d$years) + line(3) + 0.8 * rnorm(nrow(d)), 3)
leaves <- ave(runif(nrow(d)) < plogis(d$y - 9.5), d$id, FUN = function(x) c(0, head(cumsum(x), -1)))
d <- d[leaves == 0, ]
d$w[runif(nrow(d)) < 0.2] <- NA
noise <- rnorm(nrow(d))  # with most of each participant's own line taken out of it, the fit is singular
d$flat <- round(u[d$id, 1] * (1 + 0.1 * d$years) + noise - 0.7 * fitted(lm(noise ~ factor(id) * years, d)), 3)
write.csv(d, "trend.csv", row.names = FALSE, na = "")

exact <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
found <- list()
keep <- function(case, what, estimate, se = NA, df = NA) found[[length(found) + 1]] <<- data.frame(case, what, estimate, se, df)
record <- function(case, fit, ddf = "Satterthwaite") {
  table <- coef(summary(fit, ddf = ddf))
  for (term in c("armb", "armb:years", "age:years")) if (term %in% rownames(table)) keep(case, term, table[term, 1], table[term, 2], table[term, 3])
  f <- anova(fit, ddf = ddf)["arm:years", ]
  keep(case, "F", f[["F value"]], NA, f$DenDF)
  keep(case, "loglik", as.numeric(logLik(fit)))
}
slopes <- lmer(y ~ (arm + age) * years + (years | id), d, control = exact)
record("reml", slopes)
record("kenward_roger", slopes, "Kenward-Roger")
record("ml", update(slopes, REML = FALSE))
record("intercept", lmer(y ~ (arm + age) * years + (1 | id), d, control = exact))
record("formula", lmer(y ~ arm * years + age + (years | id), d, control = exact))
singular <- lmer(flat ~ (arm + age) * years + (years | id), d, control = exact)
stopifnot(isSingular(singular))
record("singular", singular)
sites <- lmer(y ~ (arm + age) * years + (years | id) + (1 | site), d, control = exact)
record("block", sites)
record("block_ml", update(sites, REML = FALSE))
record("block_kenward_roger", sites, "Kenward-Roger")

basis <- ns(d$years[!is.na(d$w)], df = 3)
curved <- lmer(w ~ arm * basis + (years | id), d[!is.na(d$w), ], control = exact)
weights <- numeric(length(fixef(curved)))
weights[grep("^armb:", names(fixef(curved)))] <- predict(basis, 5) - predict(basis, 0)
change <- contest1D(curved, weights)
keep("spline", "armb:change", change$Estimate, change[["Std. Error"]], change$df)

# lme4 has one error variance, so separate arms are separate fits, and two outcomes are fitted by nlme.
each <- lapply(c("a", "b"), function(level) coef(summary(lmer(y ~ years + (years | id), d[d$arm == level, ], control = exact)))["years", ])
parts <- sapply(each, function(row) row[[2]]^2)
keep("by_arm", "armb:years", each[[2]][[1]] - each[[1]][[1]], sqrt(sum(parts)), sum(parts)^2 / sum(parts^2 / sapply(each, `[[`, 3)))
long <- na.omit(rbind(transform(d, outcome = "y", value = y), transform(d, outcome = "w", value = w))[c("id", "arm", "years", "outcome", "value")])
both <- nlme::lme(value ~ 0 + outcome + outcome:(arm * years), long, ~ 0 + outcome + outcome:years | id, weights = nlme::varIdent(form = ~ 1 | outcome),
                  control = nlme::lmeControl(msMaxIter = 500, msMaxEval = 2000, niterEM = 200))
table <- summary(both)$tTable
keep("joint", "armb:years", table["outcomew:armb:years", 1], table["outcomew:armb:years", 2])
keep("joint", "loglik", as.numeric(logLik(both)))
write.csv(do.call(rbind, found), "trend_expected.csv", row.names = FALSE, na = "")
