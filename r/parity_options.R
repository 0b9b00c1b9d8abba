# The arguments and tools of grf that the grid in parity.R does not reach, with no Python involved.
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "parity_data.R"))

x <- as.matrix(data[c("x1", "x2", "count")])
new <- x[1:40, ]
grow <- function(kind, ..., covariates = x) kind(covariates, ..., num.trees = 80, seed = 7)
save <- write_doubles

causal <- grow(causal_forest, data$y, data$w, Y.hat = data$y2, W.hat = 0.5, stabilize.splits = FALSE)
save("given_nuisances", predict(causal, estimate.variance = TRUE))
save("linear_causal", predict(causal, new, linear.correction.variables = 1:2))
save("tmle", average_treatment_effect(causal, "treated", method = "TMLE"))
save("debiased", average_treatment_effect(causal, debiasing.weights = data$dose, subset = 101:400))
save("frequencies", split_frequencies(causal, 3))
save("weights_oob", get_forest_weights(causal))
save("weights_new", get_forest_weights(causal, new))
saveRDS(causal, file.path(folder, "causal.rds"))

dose <- grow(causal_forest, data$y, data$dose, imbalance.penalty = 0.1, ci.group.size = 4)
save("dose", average_treatment_effect(dose, num.trees.for.weights = 60))
save("dose_nuisances", c(dose$Y.hat, dose$W.hat))

iv <- grow(instrumental_forest, data$y, data$w, data$z, Z.hat = 0.5, reduced.form.weight = 0.3)
save("compliance", get_scores(iv, compliance.score = data$weight))

arm <- factor(data$arm, levels = c(2, 0, 1))
arms <- grow(multi_arm_causal_forest, cbind(data$y, data$y2), arm, W.hat = c(0.3, 0.33, 0.37))
save("arms", predict(arms, new))
save("arms_average", unlist(average_treatment_effect(arms)[1:2]))
saveRDS(arms, file.path(folder, "arms.rds"))

slopes <- grow(lm_forest, data$y, cbind(data$w, data$dose), gradient.weights = c(1, 0))
save("slopes", predict(slopes, new, estimate.variance = TRUE))

quantile <- grow(quantile_forest, data$y, quantiles = c(0.2, 0.7), regression.splitting = TRUE)
save("quantiles", predict(quantile, new, quantiles = c(0.3, 0.4, 0.95)))

survival <- grow(survival_forest, data$time, data$event, failure.times = 0:9 / 4, fast.logrank = TRUE)
save("curves", predict(survival, new, failure.times = c(0.5, 1), prediction.type = "Nelson-Aalen"))
save("own_times", predict(survival, new, failure.times = data$time[1:40], prediction.times = "time"))
lasting <- grow(
  causal_survival_forest, data$time, data$w, data$event, target = "survival.probability", horizon = 1
)
save("lasting", predict(lasting))

linear <- grow(ll_regression_forest, data$y, enable.ll.split = TRUE, ll.split.variables = 1:2)
corrected <- predict(linear, new, linear.correction.variables = 1, ll.lambda = 0.2, ll.weight.penalty = TRUE)
save("linear", corrected)
boosted <- grow(boosted_regression_forest, data$y, boost.steps = 3)
save("boosted", predict(boosted, new, boost.predict.steps = 2))
saveRDS(boosted, file.path(folder, "boosted.rds"))

with_gaps <- x
with_gaps[data$gap == 1, "x1"] <- NA
regression <- grow(regression_forest, data$y, covariates = as.data.frame(with_gaps))
saveRDS(regression, file.path(folder, "regression.rds"))
save("regression", predict(regression, with_gaps[1:40, ]))
trees <- lapply(1:10, function(index) get_tree(regression, index))
save("leaves", sapply(trees, get_leaf_node, with_gaps))
save("drawn", trees[[1]]$drawn_samples)
save("leaf_samples", unlist(lapply(trees[[1]]$nodes, function(node) node$samples)))
save("leaf_means", unlist(lapply(trees[[1]]$nodes, function(node) node$leaf_stats)))

set.seed(5)
rate <- rank_average_treatment_effect.fit(
  data$y, data$count, R = 20, sample.weights = data$weight, clusters = data$cluster
)
save("rate_fit", c(rate$estimate, rate$std.err, rate$TOC$estimate, rate$TOC$std.err))

for (dgp in eval(formals(generate_causal_data)$dgp)) {
  set.seed(3)
  save(dgp, generate_causal_data(30, 6, sigma.tau = 0.5, dgp = dgp)[1:6])
}
for (dgp in eval(formals(generate_causal_survival_data)$dgp)) {
  set.seed(3)
  save(dgp, generate_causal_survival_data(30, 5, rho = 0.2, n.mc = 50, dgp = dgp)[-8])
}
