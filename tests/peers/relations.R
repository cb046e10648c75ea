# Simulates relations.csv, and writes relations_expected.csv: what lavaan and base R give on it. Run it in this folder.
suppressPackageStartupMessages(library(lavaan))
set.seed(22)
n <- 150
case <- rep(0:1, each = n / 2)
age <- rnorm(n)
bmi <- 0.4 * case + rnorm(n)
skewed <- function() (rchisq(n, 6) - 6) / sqrt(12)
rna <- 0.8 * case + 0.3 * age + 0.3 * bmi + skewed()
mirna <- -0.4 * case + 0.3 * rna + rnorm(n)
protein <- 0.3 * case + (0.7 - 0.4 * case) * rna - 0.3 * mirna + 0.3 * bmi + (1 + case / 2) * skewed()
crp <- 0.6 * protein + rnorm(n)
lose <- function(values, chance) round(ifelse(runif(n) < chance, NA, values), 3)
d <- data.frame(
  group = ifelse(case, "case", "control"), age = round(age, 3), site = sample(c("a", "b", "c"), n, TRUE),
  family = sample(rep(1:50, 3)), bmi = lose(bmi, 0.15), crp = round(crp, 3), rna = round(rna, 3),
  mirna = lose(mirna, 0.2), protein = lose(protein, plogis(-0.5 - rna)), later_rna = lose(0.6 * rna + rnorm(n), 0.2)
)
d$later_protein <- lose(0.5 * protein + 0.5 * ifelse(is.na(d$later_rna), 0, d$later_rna) + rnorm(n), 0.25)
write.csv(d, "relations.csv", row.names = FALSE, na = "")
d$case <- case

rows <- list()
keep <- function(case, outcome, term, estimate, se = NA, ci_low = NA, ci_high = NA, p_value = NA) {
  rows[[length(rows) + 1]] <<- data.frame(case, outcome, term, estimate, se, ci_low, ci_high, p_value)
}
keep_defined <- function(case, model, terms, ...) {
  table <- parameterEstimates(sem(model, d, missing = "ml", information = "observed", ...))
  for (name in names(terms)) {
    row <- table[table$label == name, ][1, ]
    keep(case, "protein", terms[[name]], row$est, row$se)
  }
}

# Each model is fitted twice: as correlated residuals, and as protein's regression on the two mediators.
both <- function(case, given = "age", further = "", ...) {
  correlated <- sprintf(
    "rna + mirna + protein ~ case + %s
     rna ~~ v1 * rna + mirna + c13 * protein
     mirna ~~ v2 * mirna + c23 * protein
     protein ~~ v3 * protein
     r13 := c13 / sqrt(v1 * v3)
     r23 := c23 / sqrt(v2 * v3)
     %s", given, further)
  keep_defined(case, correlated, c(r13 = "correlation[rna]", r23 = "correlation[mirna]"), ...)
  regressed <- sprintf(
    "rna ~ a1 * case + %1$s
     mirna ~ a2 * case + %1$s
     rna ~~ mirna
     protein ~ b1 * rna + b2 * mirna + direct * case + %1$s
     indirect := a1 * b1 + a2 * b2
     %2$s", given, further)
  terms <- c(b1 = "slope[rna]", b2 = "slope[mirna]", direct = "group[case] direct", indirect = "group[case] indirect")
  keep_defined(case, regressed, terms, ...)
}
both("plain")
both("incomplete_predictor", "age + bmi", "bmi ~ case + age")
both("auxiliary", further = "crp ~ case + age + rna + mirna + protein")
both("sandwich", se = "robust.huber.white")

# Everyone's covariance is the average of the two groups', which are of one size.
keep_defined("by_group", "
  rna ~~ c(u1, u2) * rna + c(c1, c2) * protein
  protein ~~ c(v1, v2) * protein
  rna ~ c(m1, m2) * 1
  protein ~ c(n1, n2) * 1
  first := c1 / sqrt(u1 * v1)
  second := c2 / sqrt(u2 * v2)
  difference := second - first
  pooled := (c1 + c2) / sqrt((u1 + u2) * (v1 + v2))
  slope := (c1 + c2) / (u1 + u2)
  indirect := (m2 - m1) * slope
  direct := n2 - n1 - indirect",
  c(first = "correlation[rna] in group[control]", second = "correlation[rna] in group[case]",
    difference = "correlation[rna]:group[case]", pooled = "correlation[rna]", slope = "slope[rna]",
    indirect = "group[case] indirect", direct = "group[case] direct"),
  group = "group")

keep_defined("change", "
  rna + later_rna + protein + later_protein ~ case + age
  rna ~~ a11 * rna + a12 * later_rna + c11 * protein + c12 * later_protein
  later_rna ~~ a22 * later_rna + c21 * protein + c22 * later_protein
  protein ~~ b11 * protein + b12 * later_protein
  later_protein ~~ b22 * later_protein
  r := (c11 + c22 - c12 - c21) / sqrt((a11 + a22 - 2 * a12) * (b11 + b22 - 2 * b12))", c(r = "correlation[rna]"))

test <- cor.test(d$rna, d$protein)
keep("cor.test", "protein", "correlation[rna]", test$estimate, NA, test$conf.int[1], test$conf.int[2], test$p.value)

keep_lm <- function(case, fit, terms) {
  for (name in names(terms)) {
    row <- coef(summary(fit))[name, ]
    keep(case, "protein", terms[[name]], row[1], row[2], confint(fit)[name, 1], confint(fit)[name, 2], row[4])
  }
}
keep_lm("lm_path", lm(protein ~ case + age + rna + mirna, d),
        c(rna = "slope[rna]", mirna = "slope[mirna]", case = "group[case] direct"))
keep_lm("lm_subgroups", lm(protein ~ age + site * case, d),
        c(case = "group[case] in site[a]", "siteb:case" = "group[case]:site[b]", "sitec:case" = "group[case]:site[c]"))
keep_lm("lm_subgroups", lm(protein ~ age + site / case, d), c("sitec:case" = "group[case] in site[c]"))
test <- anova(lm(protein ~ age + site + case, d), lm(protein ~ age + site * case, d))
keep("anova", "protein", "group[case]", test$F[2], p_value = test$`Pr(>F)`[2])

outcomes <- c("rna", "mirna", "protein", "crp")
p <- sapply(outcomes, function(name) coef(summary(lm(d[[name]] ~ case + age, d)))["case", 4])
keep("holm", outcomes, "group[case]", p.adjust(p, "holm"))

write.csv(do.call(rbind, rows), "relations_expected.csv", row.names = FALSE, na = "")
