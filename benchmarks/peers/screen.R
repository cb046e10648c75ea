# Rscript screen.R lavaan|limma FOLDER: CPU seconds for one feature by lavaan, or for the first layer by limma.
arguments <- commandArgs(trailingOnly = TRUE)
if (!suppressWarnings(suppressPackageStartupMessages(require(arguments[1], character.only = TRUE, quietly = TRUE)))) quit()
samples <- read.csv(file.path(arguments[2], "samples.csv"))
samples$group <- as.numeric(samples$group == "treated")
layer <- function(name, rows = -1) {
  as.matrix(read.csv(file.path(arguments[2], paste0(name, ".csv")), row.names = 1, nrows = rows))
}

if (arguments[1] == "lavaan") {
  layers <- lapply(c(rna = "rna", protein = "protein", methylation = "methylation"), layer, rows = 50)
  seconds <- system.time(for (feature in 1:50) {
    table <- data.frame(samples, lapply(layers, function(values) values[feature, ]))
    sem("rna + protein + methylation ~ group + age", table, missing = "ml", h1 = FALSE, baseline = FALSE, test = "none")
  })[["user.self"]]
  cat(seconds / 50, "\n")
} else {
  y <- layer("rna")
  design <- model.matrix(~ group + age, samples)
  cat(min(replicate(2, system.time(eBayes(lmFit(y, design)))[["user.self"]])), "\n")
}
