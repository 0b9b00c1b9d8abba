# Every forest and summary of grf, in every setting of the parity grid, with no Python involved.
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "parity_data.R"))

region <- factor(data$region)
complete <- cbind(as.matrix(data[c("x1", "x2", "count", "flag")]), model.matrix(~ region - 1))
with_gaps <- complete
with_gaps[data$gap == 1, "x2"] <- NA
new_rows <- 1:40
subset <- data$x1 > -0.8

outcomes <- cbind(y = data$y, y2 = data$y2)
arm <- factor(data$arm)
forests <- list(
  causal_forest = list(Y = data$y, W = data$w),
  multi_arm_causal_forest = list(Y = data$y, W = arm),
  instrumental_forest = list(Y = data$y, W = data$w, Z = data$z),
  causal_survival_forest = list(Y = data$time, W = data$w, D = data$event, horizon = 1.5),
  lm_forest = list(Y = outcomes, W = cbind(w = data$w, dose = data$dose)),
  regression_forest = list(Y = data$y),
  multi_regression_forest = list(Y = outcomes),
  probability_forest = list(Y = arm),
  quantile_forest = list(Y = data$y),
  survival_forest = list(Y = data$time, D = data$event),
  ll_regression_forest = list(Y = data$y),
  boosted_regression_forest = list(Y = data$y)
)
settings <- list(
  plain = list(),
  weights = list(sample.weights = data$weight),
  clusters = list(clusters = data$cluster),
  equalized = list(clusters = data$cluster, equalize.cluster.weights = TRUE, min.node.size = 3),
  missing = list(X = with_gaps),
  together = list(X = with_gaps, sample.weights = data$weight, clusters = data$cluster),
  shaped = list(
    sample.fraction = 0.45, mtry = 3, min.node.size = 3, honesty.fraction = 0.6,
    honesty.prune.leaves = FALSE, alpha = 0.1
  ),
  dishonest = list(honesty = FALSE),
  tuned = list(
    tune.parameters = c("mtry", "min.node.size"), tune.num.trees = 20, tune.num.reps = 12,
    tune.num.draws = 50, Y.hat = 0.5, Z.hat = 0.5
  )
)

write_summaries <- function(name, forest) {
  kind <- class(forest)[1]
  save <- function(part, value) write_doubles(paste0(name, ".", part), value)
  average <- function(...) unlist(average_treatment_effect(forest, ...)[c("estimate", "std.err")])
  rate <- function(...) {
    set.seed(5)
    found <- rank_average_treatment_effect(forest, ..., R = 10)
    c(found$estimate, found$std.err, found$TOC$estimate, found$TOC$std.err)
  }
  few <- 60
  if (kind != "boosted_regression_forest") save("importance", variable_importance(forest))
  if (kind %in% c("causal_forest", "regression_forest")) save("calibration", test_calibration(forest)[, ])
  if (kind %in% names(forests)[1:4]) {
    save("scores", get_scores(forest, num.trees.for.weights = few))
    save("average", average(num.trees.for.weights = few))
    save("average_subset", average(subset = subset, num.trees.for.weights = few))
  }
  if (kind %in% names(forests)[c(1, 3, 4)]) {
    projection <- best_linear_projection(
      forest, data.frame(x1 = data$x1, region), subset = subset, num.trees.for.weights = few
    )
    save("projection", cbind(projection[, ], confint(projection)))
    save("rate", rate(cbind(data$x1, data$count), subset = subset, num.trees.for.weights = few))
  }
  if (kind == "causal_forest") {
    for (sample in c("treated", "control", "overlap")) save(sample, average(target.sample = sample))
    save("qini", rate(data$x1, target = "QINI", q = c(0.25, 0.5, 1)))
    save("overlap_projection", best_linear_projection(forest, target.sample = "overlap", vcov.type = "HC1"))
  }
}

for (case in strsplit(readLines(file.path(folder, "cases.txt")), " ")) {
  kind <- case[1]
  arguments <- c(list(X = complete, num.trees = 80, seed = 7), forests[[kind]])
  arguments <- modifyList(arguments, settings[[case[2]]])
  forest <- suppressWarnings(do.call(kind, arguments[names(arguments) %in% names(formals(kind))]))
  name <- paste(case[1:2], collapse = ".")
  write_doubles(paste0(name, ".oob"), predict(forest))
  on_new_rows <- predict(forest, arguments$X[new_rows, ], estimate.variance = case[3] == 1)
  write_doubles(paste0(name, ".new"), on_new_rows)
  suppressWarnings(write_summaries(name, forest))
}
