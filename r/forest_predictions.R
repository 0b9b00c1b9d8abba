# grf's own predictions, against which the package's compiled trees are tested.
#
#   Rscript forest_predictions.R FOLDER
#
# FOLDER/data.bin holds a matrix of doubles with the columns below; predictions are written beside it.

library(grf)

folder <- commandArgs(trailingOnly = TRUE)[1]
d <- matrix(readBin(file.path(folder, "data.bin"), "double", 1e6), ncol = 7)
colnames(d) <- c("x1", "x2", "x3", "y", "w", "weight", "cluster")
covariates <- d[, 1:3]
shared <- list(
  X = covariates, Y = d[, "y"], sample.weights = d[, "weight"], clusters = d[, "cluster"],
  num.trees = 60, ci.group.size = 1, seed = 7
)
forests <- list(
  regression = do.call(regression_forest, shared),
  causal = do.call(causal_forest, c(shared, list(W = d[, "w"], Y.hat = 0.1, W.hat = 0.4))),
  unpruned = do.call(regression_forest, c(shared, honesty.prune.leaves = FALSE))
)
for (name in names(forests)) {
  forest <- forests[[name]]
  values <- c(predict(forest)$predictions, predict(forest, covariates[, 3:1])$predictions)
  writeBin(c(values, split_frequencies(forest)), file.path(folder, name))
}
