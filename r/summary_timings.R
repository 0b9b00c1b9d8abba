# Times grf's RATE and its clustered projection on stored scores, as peers for benchmarks/speed.py.
#
#   Rscript summary_timings.R FILE
#
# FILE holds a matrix of doubles with the columns below. The two times are printed in seconds.

library(grf)

d <- matrix(readBin(commandArgs(trailingOnly = TRUE)[1], "double", 1e7), ncol = 6)
colnames(d) <- c("score", "priority", "y", "w", "x", "cluster")
forest <- causal_forest(
  d[, "x", drop = FALSE], d[, "y"], d[, "w"],
  Y.hat = 0, W.hat = 0.5, clusters = d[, "cluster"], num.trees = 40
)
seconds <- function(expression) system.time(expression)[["elapsed"]]
cat(
  seconds(for (target in c("AUTOC", "QINI")) {
    rank_average_treatment_effect.fit(d[, "score"], d[, "priority"], target, q = 1:20 / 20)
  }),
  seconds(best_linear_projection(forest, d[, "x"]))
)
