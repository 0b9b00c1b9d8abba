# The forests of the first stage.

# Grows one of grf's forests on `rows`. Each tree draws whole clusters. No variance estimates are needed, so
# trees are not grown in groups.
grow <- function(kind, rows, x, weights, settings, ..., options = list()) {
  design <- list(
    X = x,
    clusters = if (anyDuplicated(rows$cluster)) rows$cluster,
    sample.weights = if (any(weights != weights[1])) weights,
    ci.group.size = 1,
    num.threads = settings$threads
  )
  # An option that only causal forests have is not passed to the others.
  do.call(kind, c(design, list(...), options[names(options) %in% names(formals(kind))]))
}

# Predictions for the rows of `x`, or without it the out-of-bag predictions for the training rows.
predictions <- function(forest, x = NULL) {
  values <- predict(forest, x, num.threads = forest$num.threads)$predictions
  if (anyNA(values)) stop("A forest left some rows without a prediction. Grow more trees.", call. = FALSE)
  values
}

# The out-of-bag chance of treatment. Scores divide by it, so the nodes are large, the more so for a rare arm.
estimate_propensity <- function(rows, settings) {
  node_size <- max(5, ceiling(nrow(rows)^1.5 / (4 * min(table(rows$treated)))))
  predictions(grow(
    grf::regression_forest, rows, rows$adjusters, rows$weight, settings,
    Y = rows$treated, min.node.size = node_size,
    num.trees = settings$propensity_trees, seed = settings$propensity_seed
  ))
}

# Adds the predicted `baseline` and `effect` to both sets of rows, and E[Y | X] to those held out. No training
# row is predicted by a tree that drew its cluster, so that the second stages do not learn from overfitting.
first_stage <- function(training, held_out, seeds, settings) {
  mean_forest <- grow(
    grf::regression_forest, training, training$adjusters, training$weight, settings,
    Y = if (settings$stratified) net_of_treatment(training) else training$outcome,
    num.trees = settings$centring_trees, seed = seeds$outcome_mean
  )
  held_out$outcome_mean <- predictions(mean_forest, held_out$adjusters)

  effect_forest <- grow(
    grf::causal_forest, training, training$covariates, training$weight, settings,
    Y = training$outcome, W = training$treated, Y.hat = predictions(mean_forest), W.hat = training$propensity,
    num.trees = settings$num_trees, seed = seeds$effect, options = settings$forest_options
  )
  training$effect <- predictions(effect_forest)
  held_out$effect <- predictions(effect_forest, held_out$covariates)
  rm(mean_forest, effect_forest) # they are large

  # The baseline, E[Y(0) | X], is learned from the controls, weighted to resemble everyone.
  is_control <- training$treated == 0
  controls <- training[is_control, ]
  baseline_forest <- grow(
    grf::regression_forest, controls, controls$covariates, controls$weight / (1 - controls$propensity),
    settings,
    Y = controls$outcome, num.trees = settings$num_trees, seed = seeds$baseline,
    options = settings$forest_options
  )
  training$baseline[is_control] <- predictions(baseline_forest)
  training$baseline[!is_control] <- predict_for_treated(baseline_forest, controls, training[!is_control, ])
  held_out$baseline <- predictions(baseline_forest, held_out$covariates)

  list(training = training, held_out = held_out)
}

# A stratum's count of treated units is fixed, so a treated row has fewer treated peers than a control has. A
# forest that learned the stratum's level from raw outcomes would inherit that and bias the average effect.
net_of_treatment <- function(rows) {
  deviation <- rows$treated - rows$propensity
  centred <- rows$outcome - weighted.mean(rows$outcome, rows$weight)
  effect <- sum(rows$weight * deviation * centred) / sum(rows$weight * deviation^2)
  # Rounded to single precision: a change in the last bit of an outcome can change a tree.
  rows$outcome - readBin(writeBin(effect, raw(), size = 4), "double", size = 4) * deviation
}

# The baseline forest never saw a treated row, but it may have seen controls from the same cluster.
predict_for_treated <- function(forest, controls, treated) {
  if (!any(treated$cluster %in% controls$cluster)) {
    return(predictions(forest, treated$covariates))
  }
  # Out-of-bag prediction skips the trees that drew a row. So the treated take the place of the training
  # rows, and count as drawn (from 0) by each tree that drew their cluster.
  forest[["_drawn_samples"]] <- lapply(forest[["_drawn_samples"]], function(drawn) {
    which(treated$cluster %in% controls$cluster[drawn + 1]) - 1
  })
  forest$X.orig <- treated$covariates
  forest$Y.orig <- treated$outcome
  forest$predictions <- NULL
  predictions(forest)
}
