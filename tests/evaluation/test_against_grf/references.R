# Writes the reference figures beside this script: grf's own estimators, applied to the stored scores.
#
#   Rscript references.R scores.csv OUT
#
# scores.csv is simulated. Its `priority` has no ties and its `tied` has many.

library(grf)

arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])

# A forest that only carries the stored predictions to grf's summaries.
carrier <- function(predictions, weights, clusters) {
  forest <- causal_forest(
    as.matrix(d["x1"]), d$y, d$w,
    Y.hat = d$outcome_mean, W.hat = d$propensity,
    sample.weights = weights, clusters = clusters, num.trees = 20
  )
  forest$predictions <- predictions
  forest
}

reference <- function(weights, clusters) {
  w <- if (is.null(weights)) rep(1, nrow(d)) else weights
  forest <- carrier(d$effect, weights, clusters)
  scores <- get_scores(forest)
  fold_mean <- ave(w * d$priority, d$fold) / ave(w, d$fold)
  calibration <- test_calibration(carrier(1 + d$priority - fold_mean, weights, clusters))
  projection <- best_linear_projection(forest, d[c("x1", "x2")])

  by_fold <- function(priority, target) {
    parts <- sapply(split(order(w), d$fold[order(w)]), function(rows) {
      rate <- rank_average_treatment_effect.fit(
        scores[rows], priority[rows], target,
        q = c(0.25, 0.5, 1), R = 1, sample.weights = w[rows]
      )
      c(rate$estimate, rate$TOC$estimate[1:2]) * sum(w[rows]) / sum(w)
    })
    rowSums(parts)
  }
  rates <- sapply(d[c("priority", "tied")], function(p) c(by_fold(p, "QINI")[1], by_fold(p, "AUTOC")))
  unname(c(scores[1:3], average_treatment_effect(forest), calibration[2, 1:2], projection[, 1:2], rates))
}

cases <- list(
  plain = reference(NULL, NULL),
  weights = reference(d$weight, NULL),
  clusters = reference(NULL, d$cluster),
  weights_clusters = reference(d$weight, d$cluster)
)
for (name in names(cases)) {
  lines <- sprintf("%d,%.17g", seq_along(cases[[name]]) - 1, cases[[name]])
  writeLines(c(",figure", lines), file.path(arguments[2], paste0(name, ".csv")))
}
