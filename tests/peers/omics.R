# Simulates two small tables, and writes the peers' results for them. Run it in this folder: Rscript omics.R
suppressMessages({ library(edgeR); library(lmerTest); library(survival) })
set.seed(1)

# Counts of 400 genes in 8 samples. A tenth rise eightfold, so that TMM matters.
group <- factor(rep(c("a", "b"), each = 4))
means <- outer(exp(rnorm(400, 4, 2)), runif(8, 0.4, 2.5))
means[1:40, group == "b"] <- 8 * means[1:40, group == "b"]
counts <- matrix(rnbinom(3200, mu = means, size = 12), 400, dimnames = list(paste0("G", 1:400), paste0("S", 1:8)))
design <- model.matrix(~group)
kept <- calcNormFactors(DGEList(counts[filterByExpr(counts, design), ]))
fit <- eBayes(lmFit(voom(kept, design), design))
genes <- data.frame(gene = rownames(counts), counts)
genes[rownames(fit), c("estimate", "t")] <- signif(cbind(fit$coefficients[, 2], fit$t[, 2]), 7)
logs <- log2(ifelse(counts > 3, counts, NA))
genes$quantile_S1 <- signif(normalizeQuantiles(logs)[, 1], 7)
write.csv(genes, "counts.csv", row.names = FALSE, quote = FALSE)

# Four features in 10 uneven blocks, with holes. `arm` varies within blocks, and `site` between them.
block <- rep(1:10, c(2, 2, 3, 3, 2, 4, 1, 3, 2, 2))
people <- data.frame(block, arm = rep(c("a", "b"), 12), site = block %% 2, weight = round(runif(24, 0.5, 3), 1))
rows <- NULL
for (name in paste0("F", 1:4)) {
  y <- round(10 + rnorm(24) + c(F1 = 0, F2 = 0.7, F3 = 1.5, F4 = 4)[name] * rnorm(10)[block], 2)
  people[[name]] <- y <- replace(y, sample(24, 3), NA)
  for (peer in c("lmer", "weighted")) {
    weights <- if (peer == "lmer") rep(1, 24) else people$weight
    own <- coef(summary(suppressMessages(lmer(y ~ arm + site + (1 | block), people, weights = weights))))[2:3, 1:3]
    rows <- rbind(rows, data.frame(peer, feature = name, term = c("arm[b]", "site"), unname(own)))
  }
  inside <- pmin(pmax(y, 9.5), 11.5)
  beyond <- Surv(ifelse(y <= 9.5, -Inf, inside), ifelse(y >= 11.5, Inf, inside), type = "interval2")
  own <- summary(survreg(beyond ~ arm + site, people, dist = "gaussian"))$table[2:3, 1:2]
  rows <- rbind(rows, data.frame(peer = "survreg", feature = name, term = c("arm[b]", "site"), unname(cbind(own, Inf))))
}
names(rows)[4:6] <- c("estimate", "se", "df")
rows[4:6] <- signif(rows[4:6], 7)
write.csv(people, "blocks.csv", row.names = FALSE, quote = FALSE)
write.csv(rows, "blocks_expected.csv", row.names = FALSE, quote = FALSE)
