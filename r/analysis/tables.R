# The evaluation of a ranking. Standard errors are clustered, and treat the folds as independent, as the paper
# does. They take no credit for stratification.

# A fold's predictions are negatively correlated with its own effects, so people are ranked within their fold.
# This returns a function that gives each person's chance of treatment when a share of every fold is treated.
# People who are tied at the cutoff split what is left of the budget.
allocation <- function(rows, priority) {
  ahead <- tied <- numeric(nrow(rows))
  for (members in split(seq_len(nrow(rows)), rows$fold)) {
    level <- match(priority[members], sort(unique(priority[members]), decreasing = TRUE))
    mass <- c(rowsum(rows$weight[members], level)) / sum(rows$weight[members])
    ahead[members] <- (cumsum(mass) - mass)[level]
    tied[members] <- mass[level]
  }
  function(share) pmin(pmax((share - ahead) / tied, 0), 1)
}

clustered <- function(fit, cluster, type = "HC0") {
  data.frame(
    estimate = unname(coef(fit)),
    std_error = unname(sqrt(diag(sandwich::vcovCL(fit, cluster = cluster, type = type))))
  )
}

# The weighted mean of one number a person, with its standard error.
clustered_mean <- function(values, rows) {
  estimate <- weighted.mean(values, rows$weight)
  totals <- rowsum(rows$weight * (values - estimate), rows$cluster) / sum(rows$weight)
  data.frame(estimate = estimate, std_error = sqrt(sum(totals^2) * length(totals) / (length(totals) - 1)))
}

inverse_propensity <- function(rows) {
  rows$weight / ifelse(rows$treated == 1, rows$propensity, 1 - rows$propensity)
}

average_effect <- function(rows) {
  difference <- lm(outcome ~ treated, rows, weights = inverse_propensity(rows))
  estimates <- rbind(clustered(difference, rows$cluster)[2, ], clustered_mean(rows$score, rows))
  cbind(method = c("ipw", "aipw"), estimates)
}

# The slope of actual on predicted effects (table 1), as in grf's test_calibration, but centred within fold.
calibration <- function(rows, priority, direction) {
  predicted <- direction * priority
  fold_mean <- ave(rows$weight * predicted, rows$fold) / ave(rows$weight, rows$fold)
  if (max(abs(predicted - fold_mean)) <= 1e-9 * max(abs(predicted))) {
    return(data.frame(estimate = NA, std_error = NA)) # the predictions do not vary
  }
  rows$average <- rows$treated - rows$propensity
  rows$differential <- rows$average * (predicted - fold_mean)
  fit <- lm(outcome - outcome_mean ~ 0 + average + differential, rows, weights = rows$weight)
  clustered(fit, rows$cluster, type = "HC3")[2, ]
}

# Average effects by quartile of priority (figure 3); group 4 is treated first. Someone at a cutoff belongs
# in part to both groups.
gates <- function(rows, priority) {
  chance <- allocation(rows, priority)
  do.call(rbind, lapply(1:4, function(group) {
    rows$weight <- rows$weight * (chance((5 - group) / 4) - chance((4 - group) / 4))
    members <- rows[rows$weight > 1e-12 * max(rows$weight), ]
    difference <- lm(outcome ~ treated, members, weights = inverse_propensity(members))
    estimates <- rbind(clustered_mean(members$score, members), clustered(difference, members$cluster)[2, ])
    cbind(group = group, method = c("aipw", "mean_difference"), estimates)
  }))
}

# The gain over treating the same share at random, and the mean outcome (figure 5 and appendix B).
policy_curve <- function(rows, priority, direction) {
  chance <- allocation(rows, priority)
  untreated <- weighted.mean(rows$outcome, inverse_propensity(rows) * (rows$treated == 0))
  average <- weighted.mean(rows$score, rows$weight)
  do.call(rbind, lapply(0:20 / 20, function(share) {
    gain <- clustered_mean((chance(share) - share) * direction * rows$score, rows)
    cbind(share = share, gain, value = untreated + share * average + direction * gain$estimate)
  }))
}

# grf's AUTOC, QINI and TOC curve on each fold, averaged over the folds (table 6 and figure 10).
rate <- function(rows, priority, direction, bootstrap) {
  rows$priority <- rank(priority) # grf itself would tie priorities that agree to 15 digits
  rows <- rows[order(rows$weight), ] # among tied rows of unequal weight, grf's areas depend on the order
  shares <- 1:20 / 20
  by_fold <- lapply(split(rows, rows$fold), function(fold) {
    fits <- lapply(c(autoc = "AUTOC", qini = "QINI"), function(target) {
      grf::rank_average_treatment_effect.fit(
        direction * fold$score, fold$priority, target,
        q = shares, R = bootstrap, sample.weights = fold$weight, clusters = fold$cluster
      )
    })
    collect <- function(part) c(fits$autoc[[part]], fits$qini[[part]], fits$autoc$TOC[[part]])
    size <- sum(fold$weight) / sum(rows$weight)
    cbind(estimate = size * collect("estimate"), variance = (size * collect("std.err"))^2)
  })
  total <- unname(Reduce(`+`, by_fold))
  data.frame(
    target = c("AUTOC", "QINI", rep("TOC", length(shares))), share = c(NA, NA, shares),
    estimate = total[, 1], std_error = sqrt(total[, 2])
  )
}
