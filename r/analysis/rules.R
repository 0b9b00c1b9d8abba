# The targeting rules. Each learns from the training rows, and returns a priority for each row held out.

# A regression of the outcome on `formula`, and the effect that it implies for each row held out.
implied_effect <- function(formula, family, training, held_out) {
  # With unequal propensities the arms differ in kind. These weights make both resemble the whole sample.
  share <- weighted.mean(training$propensity, training$weight)
  e <- training$propensity
  arm_weight <- ifelse(training$treated == 1, share / e, (1 - share) / (1 - e))
  arguments <- list(weights = training$weight * arm_weight, control = list(epsilon = 1e-12, maxit = 100))
  fit <- do.call(glm, c(list(formula, family, training), arguments))
  outcome_if <- function(arm) {
    held_out$treated <- arm
    predict(fit, held_out, type = "response", rankdeficient = "non-estim")
  }
  unname(outcome_if(1) - outcome_if(0))
}

# The paper's logits. Their terms are f, the baseline in log-odds, and g, the forest's effect in log-odds.
logit_effect <- function(formula, training, held_out, settings) {
  # A forest's baseline, or baseline plus effect, can reach 0 or 1, where log-odds are infinite.
  rate <- weighted.mean(training$outcome, training$weight)
  log_odds <- function(p) qlogis(pmin(pmax(p, settings$clip * rate), 1 - settings$clip * (1 - rate)))
  with_terms <- function(rows) {
    rows$f <- log_odds(rows$baseline)
    rows$g <- log_odds(rows$baseline + rows$effect) - rows$f
    rows
  }
  # One observation's worth of shrinkage towards a half keeps coefficients finite if the outcome separates.
  training$outcome <- (training$outcome * nrow(training) + 0.5) / (nrow(training) + 1)
  implied_effect(formula, quasibinomial(), with_terms(training), with_terms(held_out))
}

# A causal forest with large leaves on a few `features` (section 5.4).
second_forest <- function(features, training, held_out, seeds, settings) {
  x <- function(rows) do.call(cbind, rows[features])
  e <- training$propensity
  # A causal forest weights each row by the variance of its treatment, which the weights here undo.
  forest <- grow(
    grf::causal_forest, training, x(training), training$weight / (e * (1 - e)), settings,
    Y = training$outcome, W = training$treated, Y.hat = training$baseline + e * training$effect, W.hat = e,
    min.node.size = max(5, (2 * min(table(training$treated))) %/% settings$rows_per_node),
    num.trees = settings$second_stage_trees, seed = seeds$second_stage, compute.oob.predictions = FALSE
  )
  predictions(forest, x(held_out))
}

targeting_rules <- list(
  cate = function(training, held_out, ...) held_out$effect,
  low_baseline = function(training, held_out, ...) -held_out$baseline,
  high_baseline = function(training, held_out, ...) held_out$baseline,

  # Equations 2 and 3 of the paper.
  logit_baseline = function(training, held_out, seeds, settings) {
    logit_effect(outcome ~ f + treated, training, held_out, settings)
  },
  hybrid_logit = function(training, held_out, seeds, settings) {
    logit_effect(outcome ~ (f + g) * treated, training, held_out, settings)
  },

  # The same ideas for an outcome that is not binary.
  linear_baseline = function(training, held_out, ...) {
    implied_effect(outcome ~ baseline * treated, gaussian(), training, held_out)
  },
  hybrid_linear = function(training, held_out, ...) {
    implied_effect(outcome ~ (baseline + effect) * treated, gaussian(), training, held_out)
  },
  cate_from_baseline = function(...) second_forest("baseline", ...),
  cate_from_baseline_and_cate = function(...) second_forest(c("baseline", "effect"), ...),
  cate_from_baseline_and_covariates = function(...) second_forest(c("baseline", "covariates"), ...)
)

predicts_effects <- function(rule) !rule %in% c("low_baseline", "high_baseline")
